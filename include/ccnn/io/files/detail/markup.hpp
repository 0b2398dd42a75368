// Text and bytes as HTML and SVG take them.
#pragma once

#include <string>
#include <string_view>

#include "ccnn/io/files/detail/printable.hpp"

namespace ccnn::detail {

/// Stays text, within an element or a quoted attribute.
inline std::string escaped(std::string_view text) {
  std::string safe;
  for (char const letter : printable(text)) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
      safe += letter;
    } else {
      safe += "&#" + std::to_string(int{letter}) + ';';
    }
  }
  return safe;
}

inline std::string base64(std::string_view bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string coded;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    std::string_view const three = bytes.substr(at, 3);
    unsigned bits = 0;
    for (int shift = 24; char const byte : three)
      bits |= unsigned{static_cast<unsigned char>(byte)} << (shift -= 8);
    for (unsigned i = 0; i < 4; ++i)
      coded += i <= three.size() ? digits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return coded;
}

}  // namespace ccnn::detail
