// Tables as spreadsheets and people save them: commas, semicolons, tabs or bars, title lines above
// the header, and several names for one column.
#pragma once

#include <cmath>

#include "ccnn/io/files/detail/unicode.hpp"
#include "ccnn/io/listings/detail/csv.hpp"
#include "ccnn/io/listings/listing.hpp"

namespace ccnn::detail {

/// In lower case, and without the signs that people put between words.
inline std::string bare_name(std::string const& name) {
  std::string bare = normalised_name(name, NormalForm::caseless);
  std::erase_if(bare, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
  return bare;
}

/// Or −1. pandas may write 1 as 1.0, NumPy as 1.0e+00, and a spreadsheet as 1,0.
inline int whole_number_in(std::string word) {
  std::replace(word.begin(), word.end(), ',', '.');
  std::istringstream stream(word);
  stream.imbue(std::locale::classic());
  double value = -1;
  stream >> value;
  bool const fits =
      stream && stream.eof() && 0 <= value && value < 1e9 && value == std::floor(value);
  return fits ? static_cast<int>(value) : -1;
}

/// Of 1 or 0, true or false, and yes or no.
inline std::optional<bool> truth_in(std::string const& cell) {
  std::string const word = lower_case(cell);
  if (word == "true" || word == "yes" || word == "y" || whole_number_in(word) == 1) return true;
  if (word == "false" || word == "no" || word == "n" || whole_number_in(word) == 0) return false;
  return std::nullopt;
}

/// A column that a reader looks for.
struct WantedColumn {
  std::string name;
  /// Its other bare names, with a space before and after each. An earlier group wins over a later.
  std::vector<std::string_view> synonyms{};
  std::string option{};  ///< The option that can name it, if any.
  std::string given{};   ///< That option's value.

  [[nodiscard]] std::string const& plain_name() const { return given.empty() ? name : given; }

  [[nodiscard]] std::vector<std::size_t> matches_in(std::vector<std::string> const& header,
                                                    bool by_synonyms = true) const {
    std::vector<std::size_t> found;
    auto const collect = [&](auto const& fits) {
      for (std::size_t column = 0; column < header.size(); ++column) {
        if (fits(header[column])) found.push_back(column);
      }
    };
    std::string const plain = normalised_name(plain_name(), NormalForm::caseless);
    collect([&](auto const& title) { return title == plain; });
    for (std::string_view const group : synonyms) {
      if (!found.empty() || !given.empty() || !by_synonyms) break;
      collect([&](auto const& title) {
        return group.find(' ' + bare_name(title) + ' ') != group.npos;
      });
    }
    return found;
  }
};

inline std::vector<std::string> as_header(CsvRow row) {
  for (auto& cell : row.cells) cell = normalised_name(cell, NormalForm::caseless);
  return std::move(row.cells);
}

class CsvTable {
 public:
  /// The header is the first line that names both columns, and it sets the separator.
  CsvTable(std::filesystem::path path, WantedColumn const& first, WantedColumn const& second)
      : path_(std::move(path)) {
    std::string const content = read_text(path_);
    for (bool const by_synonyms : {false, true}) {
      std::string_view rest = content;
      for (Index line = 1; line <= most_title_lines && !rest.empty(); ++line) {
        std::string_view const candidate = take_line(rest);
        for (char const separator : {',', ';', '\t', '|'}) {
          separator_ = separator;
          header_ = as_header(CsvParser(candidate, separator, line).next());
          if (first.matches_in(header_, by_synonyms).empty() ||
              second.matches_in(header_, by_synonyms).empty())
            continue;
          read_rows({rest, separator, line + 1});
          return;
        }
      }
    }
    refuse_header(content, first, second);
  }

  [[nodiscard]] std::filesystem::path const& path() const { return path_; }
  [[nodiscard]] std::vector<std::string> const& header() const { return header_; }  ///< Lower case.
  /// None is blank or longer than the header.
  [[nodiscard]] std::vector<CsvRow> const& rows() const { return rows_; }
  /// The column that is not there. Its cells are empty.
  [[nodiscard]] std::size_t absent() const { return header_.size(); }

  /// is_plausible(column) rules on one that has only a synonym for its name.
  [[nodiscard]] std::size_t column(WantedColumn const& wanted, auto const& is_plausible) const {
    auto found = wanted.matches_in(header_);
    if (wanted.matches_in(header_, false).empty())
      std::erase_if(found, [&](std::size_t column) { return !is_plausible(column); });
    require_of_file(!found.empty() || wanted.given.empty(), path_, "there is no column \"",
                    wanted.given, "\" for `", wanted.option, "`; the header has ",
                    some_of(header_));
    if (found.size() <= 1) return found.empty() ? absent() : found[0];
    require_of_file(header_[found[0]] != header_[found[1]], path_, "the header names the column \"",
                    header_[found[0]], "\" twice");
    fail<FileError>(
        path_.string(), ": the ", wanted.name, " may be in the column \"", header_[found[0]],
        "\" or \"", header_[found[1]], "\"; name the right one ",
        wanted.option.empty() ? '"' + wanted.name + '"' : "with `" + wanted.option + '`');
  }

  [[nodiscard]] std::size_t column(WantedColumn const& wanted) const {
    return column(wanted, [](std::size_t /*column*/) { return true; });
  }

  template <class... Parts>
  void require(bool holds, CsvRow const& row, Parts const&... parts) const {
    require_of_file(holds, path_, "line ", row.line, ": ", parts...);
  }

  [[nodiscard]] std::string filled_cell(CsvRow const& row, std::size_t column,
                                        std::string_view what) const {
    require(!row.cell(column).empty(), row, "the ", what, " is missing; fill in the column \"",
            header_.at(column), '"');
    return row.cell(column);
  }

  void note_unused(std::vector<std::size_t> const& used, DataNotes& notes) const {
    std::vector<std::string> unused;
    for (std::size_t column = 0; column < header_.size(); ++column) {
      if (std::count(used.begin(), used.end(), column) == 0 && !header_[column].empty())
        unused.push_back(header_[column]);
    }
    if (!unused.empty()) notes.understood.push_back("Columns not used: " + some_of(unused) + '.');
  }

  /// Whether two stray quotes have made one cell of several rows.
  [[nodiscard]] bool holds_rows(std::string const& cell) const {
    return cell.find(separator_, cell.find_first_of("\r\n")) != std::string::npos;
  }

 private:
  static constexpr Index most_title_lines = 50;

  void read_rows(CsvParser parser) {
    while (!parser.done()) {
      CsvRow row = parser.next();
      require_of_file(!parser.unclosed(), path_, "line ", row.line,
                      " opens a quote that is never closed");
      if (row.cells.empty() || as_header(row) == header_)
        continue;  // Files joined end to end repeat it.
      require_of_file(row.cells.size() <= header_.size(), path_, "line ", row.line, " has ",
                      row.cells.size(), " cells, but the header has ", header_.size(),
                      "; quote a cell that holds the separator");
      rows_.push_back(std::move(row));
    }
  }

  [[noreturn]] void refuse_header(std::string_view content, WantedColumn const& first,
                                  WantedColumn const& second) const {
    constexpr std::size_t most_shown = 200;
    std::string const line(take_line(content));
    require_of_file(is_utf8(line), path_, "line 1: ", not_utf8);
    require_of_file(std::count(line.begin(), line.end(), '"') % 2 == 0, path_,
                    "line 1 opens a quote that is never closed");
    require_of_file(first.name != second.name, path_, "no header names the column \"",
                    first.plain_name(), "\", and the first line is \"", line.substr(0, most_shown),
                    "\"; start the file with the line ", first.name, ", or name the column with `",
                    first.option, '`');
    fail<FileError>(
        path_.string(), ": no header names the columns \"", first.plain_name(), "\" and \"",
        second.plain_name(), "\", and the first line is \"", line.substr(0, most_shown),
        "\"; start the file with the line ", first.name, ',', second.name,
        first.option.empty()
            ? ""
            : text(", or name its columns with `", first.option, "` and `", second.option, '`'));
  }

  std::filesystem::path path_;
  char separator_ = ',';
  std::vector<std::string> header_;
  std::vector<CsvRow> rows_;
};

}  // namespace ccnn::detail
