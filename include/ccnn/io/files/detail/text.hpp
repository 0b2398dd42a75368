// Text files as people save them: any line ending, and UTF-8 or UTF-16 with a byte-order mark.
#pragma once

#include "ccnn/io/files/detail/file.hpp"
#include "ccnn/io/files/detail/unicode.hpp"

namespace ccnn::detail {

inline constexpr std::size_t most_line_bytes = 1 << 20;

/// UTF-8 without its byte-order mark.
inline std::string normalise_text(std::string text) {
  if (bool const little = text.starts_with("\xff\xfe"); little || text.starts_with("\xfe\xff")) {
    std::u16string units;
    for (std::size_t i = 0; i + 1 < text.size(); i += 2) {
      auto const byte = [&](bool second) {
        return static_cast<unsigned char>(text[i + (second ? 1 : 0)]);
      };
      units += static_cast<char16_t>(byte(little) << 8 | byte(!little));
    }
    text = std::filesystem::path(units).string();
  }
  std::string_view rest = text;
  while (rest.starts_with("\xef\xbb\xbf")) rest.remove_prefix(3);
  if (rest.ends_with('\x1a')) rest.remove_suffix(1);  // DOS's end-of-file mark.
  return std::string(rest);
}

/// Removes the first line from `rest`, and returns it without its LF, CR or both.
inline std::string_view take_line(std::string_view& rest) {
  auto const is_break = [](char letter) { return letter == '\n' || letter == '\r'; };
  std::string_view const line(rest.begin(), std::find_if(rest.begin(), rest.end(), is_break));
  rest.remove_prefix(line.size());
  rest.remove_prefix(rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1);
  return line;
}

/// Without the spaces, tabs and no-break spaces at either end.
inline std::string trimmed(std::string_view text) {
  for (std::size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    for (std::string_view const blank : {" ", "\t", "\xc2\xa0"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return std::string(text);
}

inline std::string read_text(std::filesystem::path const& path) {
  constexpr Index most_bytes = Index{1} << 28;
  std::string text;
  try {
    text = normalise_text(read_file(path, most_bytes));
  } catch (std::filesystem::filesystem_error const&) {
    require_of_file(false, path, "the file is marked as UTF-16 but is not; save it as UTF-8");
  }
  require_of_file(text.find('\0') == std::string::npos, path,
                  "this is not a text file; save it as plain text or CSV, in UTF-8");
  std::string_view rest = text;
  for (Index line = 1; !rest.empty(); ++line) {
    require_of_file(take_line(rest).size() <= most_line_bytes, path, "line ", line,
                    " passes the limit of 1 MiB");
  }
  return text;
}

struct Line {
  Index number;
  std::string text;
};

/// Those that are not blank, trimmed.
inline std::vector<Line> read_lines(std::filesystem::path const& path) {
  std::string const text = read_text(path);
  std::string_view rest = text;
  std::vector<Line> lines;
  for (Index number = 1; !rest.empty(); ++number) {
    if (auto line = trimmed(take_line(rest)); !line.empty())
      lines.push_back({number, std::move(line)});
  }
  return lines;
}

/// The lines of a text file that are not blank, trimmed. It may be UTF-8, or UTF-16 with a
/// byte-order mark, with any line ending.
[[nodiscard]] inline std::vector<std::string> read_labels(std::filesystem::path const& path) {
  std::vector<std::string> labels;
  for (auto& line : read_lines(path)) {
    require_of_file(is_utf8(line.text), path, "line ", line.number, ": ", not_utf8);
    labels.push_back(std::move(line.text));
  }
  return labels;
}

}  // namespace ccnn::detail
