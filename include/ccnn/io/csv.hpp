// Tables as spreadsheets and people save them: commas, semicolons, tabs or bars, quoted cells, any
// line ending, a byte-order mark, and title lines above the header.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ccnn/io/file.hpp"

namespace ccnn::detail {

struct CsvRow {
  Index line = 0;
  std::vector<std::string> cells;
};

/// UTF-8 without its byte-order mark, with \n for every line ending.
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
  std::string clean;
  for (char previous = 0; char const letter : rest) {
    if (letter != '\n' || previous != '\r') clean += letter == '\r' ? '\n' : letter;
    previous = letter;
  }
  return clean;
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

class CsvParser {
 public:
  CsvParser(std::string_view text, char separator, Index first_line)
      : rest_(text), separator_(separator), line_(first_line) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  /// Whether the text ended inside quotes.
  [[nodiscard]] bool unclosed() const { return unclosed_; }

  /// Empty cells at the end are dropped, so a blank row has none.
  CsvRow next() {
    CsvRow row{line_, {}};
    for (char end = separator_; end == separator_; end = take()) row.cells.push_back(cell());
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    return row;
  }

 private:
  char take() {
    if (done()) return '\n';
    char const letter = rest_.front();
    rest_.remove_prefix(1);
    if (letter == '\n') ++line_;
    return letter;
  }

  bool skip(char letter) { return rest_.starts_with(letter) && take() == letter; }

  std::string cell() {
    std::string value;
    while (skip(' ')) {
    }
    if (skip('"')) {
      while (!(unclosed_ = done()) && (!skip('"') || rest_.starts_with('"'))) value += take();
    }
    while (!done() && rest_.front() != separator_ && rest_.front() != '\n') value += take();
    return trimmed(value);
  }

  std::string_view rest_;
  char separator_;
  Index line_;
  bool unclosed_ = false;
};

struct CsvTable {
  std::vector<std::string> header;  ///< In lower case.
  std::vector<CsvRow> rows;         ///< None is blank or longer than the header.
};

inline std::vector<std::string> as_header(CsvRow row) {
  for (auto& cell : row.cells) cell = lower_case(cell);
  return std::move(row.cells);
}

inline std::vector<CsvRow> read_csv_rows(std::filesystem::path const& path, CsvParser parser,
                                         std::vector<std::string> const& header) {
  std::vector<CsvRow> rows;
  while (!parser.done()) {
    CsvRow row = parser.next();
    require_of_file(!parser.unclosed(), path, "line ", row.line,
                    " opens a quote that is never closed");
    if (row.cells.empty() || as_header(row) == header)
      continue;  // Files joined end to end repeat it.
    require_of_file(row.cells.size() <= header.size(), path, "line ", row.line, " has ",
                    row.cells.size(), " cells, but the header has ", header.size(),
                    "; quote a cell that holds the separator");
    rows.push_back(std::move(row));
  }
  return rows;
}

/// The header is the first line that names both columns, and it sets the separator.
inline CsvTable read_csv(std::filesystem::path const& path, std::string const& first,
                         std::string const& second) {
  constexpr Index most_bytes = Index{1} << 30;
  constexpr Index most_title_lines = 50;
  constexpr std::size_t most_header_bytes = 1 << 20;
  std::string text;
  try {
    text = normalise_text(read_file(path, most_bytes));
  } catch (std::filesystem::filesystem_error const&) {
    require_of_file(false, path, "the file is marked as UTF-16 but is not; save it as UTF-8");
  }
  require_of_file(text.find('\0') == std::string::npos, path,
                  "this is not a text file; save it as CSV in UTF-8");
  std::string_view rest = text;
  for (Index line = 1; line <= most_title_lines && !rest.empty(); ++line) {
    std::string_view const candidate = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(candidate.size() + 1, rest.size()));
    for (char const separator : {',', ';', '\t', '|'}) {
      auto const header =
          as_header(CsvParser(candidate.substr(0, most_header_bytes), separator, line).next());
      auto const names = [&](std::string const& name) {
        return std::count(header.begin(), header.end(), name) > 0;
      };
      if (names(first) && names(second))
        return {header, read_csv_rows(path, {rest, separator, line + 1}, header)};
    }
  }
  fail<FileError>(path.string(), ": no header names the columns \"", first, "\" and \"", second,
                  "\"; start the file with the line ", first, ",", second);
}

}  // namespace ccnn::detail
