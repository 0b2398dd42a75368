// A user's text, such as a path or a label, as a terminal, HTML and SVG take it.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace ccnn::detail {

/// The bytes in the text's first character, or 0 if that is not UTF-8.
inline std::size_t character_length(std::string_view text) {
  auto const byte = [&](std::size_t at) { return at < text.size() ? text[at] & 0xff : 0; };
  int const first = byte(0);
  if (first < 0x80) return 1;
  std::size_t const length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
  int code = first & 0x7f >> length;
  for (std::size_t at = 1; at < length; ++at) {
    if ((byte(at) & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte(at) & 0x3f);
  }
  constexpr int least[] = {0x80, 0x800, 0x10000};
  bool const is_surrogate = 0xd800 <= code && code < 0xe000;
  bool const is_valid =
      0xc0 <= first && first < 0xf8 && least[length - 2] <= code && code < 0x110000;
  return is_valid && !is_surrogate ? length : 0;
}

/// `\xNN`
inline std::string escaped_byte(char byte) {
  constexpr std::string_view digits = "0123456789abcdef";
  return {'\\', 'x', digits[byte >> 4 & 15], digits[byte & 15]};
}

/// A tab becomes `\t`, and line breaks `\n` and `\r`. Each byte of any other control character, and
/// each that is not UTF-8, becomes `\xNN`. So the text is UTF-8, and neither splits a line nor
/// commands a terminal.
[[nodiscard]] inline std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    std::size_t const length = character_length(text);
    std::string_view const one = text.substr(0, std::max<std::size_t>(length, 1));
    text.remove_prefix(one.size());
    // U+0080 to U+009F are controls too, and U+2028 and U+2029 break lines.
    bool const is_control = one < " " || ("\x7f" <= one && one < "\xc2\xa0") ||
                            one == "\xe2\x80\xa8" || one == "\xe2\x80\xa9";
    if (one == "\t" || one == "\n" || one == "\r") {
      shown += {'\\', one == "\t" ? 't' : one == "\n" ? 'n' : 'r'};
    } else if (length == 0 || is_control) {
      for (char const byte : one) shown += escaped_byte(byte);
    } else {
      shown += one;
    }
  }
  return shown;
}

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
