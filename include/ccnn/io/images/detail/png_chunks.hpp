// The chunks that a PNG file is made of.
#pragma once

#include "ccnn/io/files/detail/file.hpp"

namespace ccnn::detail {

inline constexpr std::string_view png_signature = "\x89PNG\r\n\x1a\n";

/// Calls visit(type, content) for each whole chunk before the last, which is IEND, and returns
/// where they end. A chunk is its length, its type, its content and a checksum.
inline std::size_t for_each_png_chunk(std::string_view file, auto const& visit) {
  std::size_t at = png_signature.size();
  for (std::size_t length = 0; at + 12 + (length = integer_at(file, at, 4)) <= file.size();
       at += 12 + length) {
    if (file.substr(at + 4, 4) == "IEND") break;
    visit(file.substr(at + 4, 4), file.substr(at + 8, length));
  }
  return at;
}

/// The whole file, if it lacks just its last chunk or a part of that, and otherwise nothing.
inline std::string png_with_end_restored(std::string_view file) {
  constexpr std::string_view last{"\0\0\0\0IEND\xae\x42\x60\x82", 12};
  std::size_t const end = for_each_png_chunk(file, [](auto /*type*/, auto /*content*/) {});
  if (file.size() - end >= last.size() || !last.starts_with(file.substr(end))) return {};
  return std::string(file.substr(0, end)).append(last);
}

}  // namespace ccnn::detail
