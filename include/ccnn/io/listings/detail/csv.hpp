// The cells of CSV text, to read and to write.
#pragma once

#include <charconv>

#include "ccnn/io/files/detail/printable.hpp"
#include "ccnn/io/files/detail/text.hpp"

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

/// Whether a cell needs an apostrophe before it to be read as it is: by a spreadsheet if it looks
/// like a formula, and by our parser if it has blanks at an end.
inline bool needs_apostrophe(std::string_view cell) {
  cell.remove_prefix(std::min(cell.find_first_not_of('\''), cell.size()));
  return looks_like_formula(cell) || trimmed(cell) != cell;
}

/// Python's notation for bytes, such as b'caf\xe9'. A name that is not UTF-8 is written so.
inline std::string bytes_literal(std::string_view bytes) {
  std::string literal = "b'";
  for (char const byte : bytes) {
    bool const is_plain = ' ' <= byte && byte <= '~' && byte != '\'' && byte != '\\';
    literal += is_plain ? std::string(1, byte) : escaped_byte(byte);
  }
  return literal + '\'';
}

/// What bytes_literal() was given, or nothing if the text is not from that.
inline std::string bytes_in_literal(std::string_view text) {
  if (!text.starts_with("b'")) return "";
  std::string bytes;
  for (std::size_t at = 2; at + 1 < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '\\' && at + 4 < text.size()) {
      std::from_chars(&text[at + 2], &text[at + 4], byte, 16);
      at += 3;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes_literal(bytes) == text ? bytes : "";
}

/// Whether the text is not UTF-8, or would be read as the literal of one that needs it.
inline bool needs_literal(std::string text) {
  for (; !text.empty(); text = bytes_in_literal(text)) {
    if (!is_utf8(text)) return true;
  }
  return false;
}

/// Quoted UTF-8, from which the parser gives back just this name.
inline std::string csv_cell(std::string const& name) {
  std::string const text = needs_literal(name) ? bytes_literal(name) : name;
  std::string cell = needs_apostrophe(text) ? "\"'" : "\"";
  for (char const letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

class CsvParser {
 public:
  CsvParser(std::string_view text, char separator, Index first_line)
      : rest_(text), separator_(separator), line_(first_line) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  /// Whether a quote ran on to the end of the text, or to another cell's quote on a later line.
  [[nodiscard]] bool unclosed() const { return unclosed_; }

  /// Empty cells at the end are dropped, so a blank row has none.
  CsvRow next() {
    CsvRow row{line_, {}};
    for (char end = separator_; end == separator_; end = take()) row.cells.push_back(cell());
    if (previous_was_cr_) skip('\n');
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    return row;
  }

 private:
  char take() {
    if (done()) return '\n';
    char const letter = rest_.front();
    rest_.remove_prefix(1);
    if (letter == '\r' || (letter == '\n' && !previous_was_cr_)) ++line_;
    previous_was_cr_ = letter == '\r';
    return letter;
  }

  bool skip(char letter) { return rest_.starts_with(letter) && take() == letter; }

  std::string cell() {
    Index const first_line = line_;
    while (skip(' ')) {
    }
    std::string quoted;
    if (skip('"')) {
      while (!(unclosed_ |= done()) && (!skip('"') || rest_.starts_with('"'))) quoted += take();
    }
    std::string bare;
    while (!done() && rest_.front() != separator_ && rest_.front() != '\n' && rest_.front() != '\r')
      bare += take();
    unclosed_ |= line_ > first_line && !trimmed(bare).empty();
    std::string const value = trimmed(bare).empty() ? quoted : trimmed(quoted + bare);
    if (auto bytes = bytes_in_literal(value); needs_literal(bytes)) return bytes;
    return value.starts_with('\'') && needs_apostrophe(value) ? value.substr(1) : trimmed(value);
  }

  std::string_view rest_;
  char separator_;
  Index line_;
  bool previous_was_cr_ = false;
  bool unclosed_ = false;
};

/// For the column `relative_path` of a manifest that is to lie in `folder`.
inline std::string relative_path_cell(std::filesystem::path const& image,
                                      std::filesystem::path const& folder) {
  auto const resolved = [](auto const& path) { return weakly_canonical(absolute(path / ".")); };
  return csv_cell(
      (resolved(image.parent_path()) / image.filename()).lexically_relative(resolved(folder)));
}

}  // namespace ccnn::detail
