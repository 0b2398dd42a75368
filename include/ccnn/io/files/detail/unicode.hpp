// The spellings of a name. The target ccnn::io defines CCNN_WITH_UTF8PROC if it links that library;
// without it, an accented letter is never matched with another spelling of it.
#pragma once

#include <cstdlib>
#include <memory>
#ifdef CCNN_WITH_UTF8PROC
#include <utf8proc.h>
#endif

#include "ccnn/io/files/detail/file.hpp"
#include "ccnn/io/files/detail/printable.hpp"

namespace ccnn::detail {

inline bool is_ascii(std::string const& text) {
  return std::all_of(text.begin(), text.end(), [](char letter) { return (letter & 0x80) == 0; });
}

inline bool is_utf8(std::string_view text) {
  while (!text.empty() && character_length(text) > 0) text.remove_prefix(character_length(text));
  return text.empty();
}

inline constexpr char const* not_utf8 =
    "it is not UTF-8, but perhaps Windows-1252; save the file as UTF-8";

/// Composed is Unicode's NFC, as people type. Decomposed is NFD, as macOS names files.
enum class NormalForm : std::uint8_t { composed, decomposed, caseless };

/// Text that is not UTF-8 keeps its bytes.
inline std::string normalised_name(std::string const& text, NormalForm spelling) {
#ifdef CCNN_WITH_UTF8PROC
  int const options = (spelling == NormalForm::decomposed ? UTF8PROC_DECOMPOSE : UTF8PROC_COMPOSE) |
                      (spelling == NormalForm::caseless ? UTF8PROC_CASEFOLD : 0) | UTF8PROC_STABLE;
  utf8proc_uint8_t* mapped = nullptr;
  if (!is_ascii(text)) {
    auto const length = utf8proc_map(reinterpret_cast<utf8proc_uint8_t const*>(text.data()),
                                     std::ssize(text), &mapped, utf8proc_option_t(options));
    std::unique_ptr<void, void (*)(void*)> const memory(mapped, std::free);
    if (length >= 0) return {mapped, mapped + length};
  }
#endif
  return spelling == NormalForm::caseless ? lower_case(text) : text;
}

inline bool are_same_name(std::string const& a, std::string const& b) {
  return a == b ||
         (!is_ascii(a) && !is_ascii(b) &&
          normalised_name(a, NormalForm::composed) == normalised_name(b, NormalForm::composed));
}

}  // namespace ccnn::detail
