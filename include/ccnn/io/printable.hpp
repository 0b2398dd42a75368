// A path or a label as one field of one line of text.
#pragma once

#include <string>
#include <string_view>

namespace ccnn {

/// A tab becomes `\t`, line breaks `\n` and `\r`, and each byte of any other control character
/// `\xNN`. So the text neither splits a line nor commands a terminal.
[[nodiscard]] inline std::string printable(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string shown;
  for (std::size_t at = 0, escaped_until = 0; at < text.size(); ++at) {
    auto const byte = static_cast<unsigned char>(text[at]);
    std::string_view const rest = text.substr(at);
    // U+0080 to U+009F are controls too, and U+2028 and U+2029 break lines.
    if (byte == 0xc2 && rest.size() > 1 && (rest[1] & 0xe0) == 0x80) escaped_until = at + 2;
    if (rest.starts_with("\xe2\x80\xa8") || rest.starts_with("\xe2\x80\xa9"))
      escaped_until = at + 3;
    if (byte == '\t' || byte == '\n' || byte == '\r') {
      shown += {'\\', byte == '\t' ? 't' : byte == '\n' ? 'n' : 'r'};
    } else if (byte < ' ' || byte == 0x7f || at < escaped_until) {
      shown += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    } else {
      shown += text[at];
    }
  }
  return shown;
}

}  // namespace ccnn
