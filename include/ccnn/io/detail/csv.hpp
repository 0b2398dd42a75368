// Tables as spreadsheets and people save them: commas, semicolons, tabs or bars, quoted cells, any
// line ending, a byte-order mark, and title lines above the header.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ccnn/io/detail/text.hpp"

namespace ccnn::detail {

struct CsvRow {
  Index line = 0;
  std::vector<std::string> cells;

  [[nodiscard]] std::string cell(std::size_t column) const {
    return column < cells.size() ? cells[column] : "";
  }
};

/// Whether a spreadsheet would take the cell for a formula.
inline bool looks_like_formula(std::string_view cell) {
  return cell.find_first_of("=+-@") == 0 && cell.find_first_not_of("0123456789.", 1) != cell.npos;
}

/// Quoted, and with the apostrophe that keeps a formula text. The parser removes it again.
inline std::string csv_cell(std::string_view text) {
  std::string cell = looks_like_formula(text) ? "\"'" : "\"";
  for (char const letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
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
    bool const guarded = value.starts_with('\'') && looks_like_formula(value.substr(1));
    return trimmed(guarded ? value.substr(1) : value);
  }

  std::string_view rest_;
  char separator_;
  Index line_;
  bool unclosed_ = false;
};

struct CsvTable {
  std::vector<std::string> header;  ///< In lower case.
  std::vector<CsvRow> rows;         ///< None is blank or longer than the header.

  /// The header's size if there is no such column.
  [[nodiscard]] std::size_t column(std::filesystem::path const& path,
                                   std::string const& name) const {
    require_of_file(std::count(header.begin(), header.end(), name) <= 1, path,
                    "the header names the column \"", name, "\" twice");
    return static_cast<std::size_t>(std::find(header.begin(), header.end(), name) - header.begin());
  }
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
  constexpr Index most_title_lines = 50;
  std::string const text = read_text(path);
  std::string_view rest = text;
  for (Index line = 1; line <= most_title_lines && !rest.empty(); ++line) {
    std::string_view const candidate = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(candidate.size() + 1, rest.size()));
    for (char const separator : {',', ';', '\t', '|'}) {
      auto const header = as_header(CsvParser(candidate, separator, line).next());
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
