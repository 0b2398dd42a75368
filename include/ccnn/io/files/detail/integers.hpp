// Integers in the bytes of a file.
#pragma once

#include <cstddef>
#include <string_view>

namespace ccnn::detail {

/// An unsigned integer, or 0 if it lies past the end.
inline std::size_t integer_at(std::string_view bytes, std::size_t at, std::size_t size,
                              bool little = false) {
  if (at > bytes.size() || size > bytes.size() - at) return 0;
  std::size_t value = 0;
  for (std::size_t i = 0; i < size; ++i)
    value = value << 8 | static_cast<unsigned char>(bytes[at + (little ? size - 1 - i : i)]);
  return value;
}

}  // namespace ccnn::detail
