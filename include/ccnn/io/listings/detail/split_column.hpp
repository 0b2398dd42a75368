// The column of a table that says which rows to train on, under whatever name.
#pragma once

#include "ccnn/io/listings/detail/csv_table.hpp"
#include "ccnn/io/listings/detail/split_words.hpp"

namespace ccnn::detail {

/// As the name of the split column, it says that there is none.
inline constexpr char const* no_split_column = "none";

/// One that is wholly empty counts as absent.
class SplitColumn {
 public:
  /// `given` is its name, if the user has said, and `others` are the columns with other roles.
  /// Given a `remedy`, it refuses a table in which it finds none, but a column may hold splits.
  SplitColumn(CsvTable const& table, std::string const& given,
              std::vector<std::size_t> const& others, std::string const& remedy)
      : index(table.absent()) {
    if (given == no_split_column) return;
    index = table.column({"split", {" set subset partition dataset "}, "split_column", given},
                         [&](std::size_t column) { return names_splits(table, column); });
    if (values_in(table, index).empty()) index = table.absent();
    if (index != table.absent() || !given.empty()) return;

    std::vector<std::size_t> possible;
    for (std::size_t column = 0; column < table.header().size(); ++column) {
      if (std::count(others.begin(), others.end(), column) == 0 && may_hold_splits(table, column))
        possible.push_back(column);
    }
    if (possible.size() == 1 &&
        (names_splits(table, possible[0]) || bare_name(table.header()[possible[0]]) == "istest")) {
      index = possible[0];
    } else if (!possible.empty() && !remedy.empty()) {
      fail<FileError>(table.path().string(), ": the column \"", table.header()[possible[0]],
                      "\" may say which rows are not to be trained on; ", remedy);
    }
  }

  /// Its cells name splits. Or they say yes or no, under a header such as `is_valid`.
  [[nodiscard]] Split of(CsvTable const& table, CsvRow const& row) const {
    if (index == table.absent()) return Split::train;
    std::string const cell = table.filled_cell(row, index, "split");
    auto split = split_named(cell);
    auto const flagged = split_flagged_by(table.header()[index]);
    if (auto const is_set = truth_in(cell); flagged && is_set)
      split = *is_set ? flagged : flagged == Split::train ? Split::test : Split::train;
    table.require(split.has_value(), row, "the split \"", cell, "\" in the column \"",
                  table.header()[index],
                  "\" is not train, val, test or gallery; correct it, or delete the column if it "
                  "gives no splits");
    return split.value_or(Split::train);
  }

  std::size_t index;

 private:
  static std::optional<Split> split_flagged_by(std::string const& header) {
    auto const hints = splits_hinted_by(header);
    if (hints.size() == 1) return *hints.begin();
    return header.starts_with("is") ? split_named(header.substr(2)) : std::nullopt;
  }

  static std::set<std::string> values_in(CsvTable const& table, std::size_t column) {
    std::set<std::string> values;
    for (auto const& row : table.rows()) values.insert(row.cell(column));
    values.erase("");
    return values;
  }

  /// With so many cells that name a split, the others are mistakes to point out.
  static bool names_splits(CsvTable const& table, std::size_t column) {
    auto const& rows = table.rows();
    return 3 * std::count_if(rows.begin(), rows.end(),
                             [&](auto const& row) { return split_named(row.cell(column)); }) >=
           2 * std::ssize(rows);
  }

  /// A word such as `holdout`, `PublicTest` or `query` counts only beside one for training, or
  /// alone.
  static bool holds_some_out(std::set<std::string> const& values) {
    bool has_training = values.size() == 1;
    bool has_other = false;
    for (auto const& value : values) {
      if (split_named(value) == Split::test || split_named(value) == Split::validation) return true;
      auto hints = splits_hinted_by(value);
      auto const is_among = [&](std::string_view words) {
        return words.find(' ' + lower_case(value) + ' ') != std::string_view::npos;
      };
      has_training |= hints.erase(Split::train) > 0 || is_among(" tr trn ");
      has_other |= !hints.empty() || is_among(" te tst dev query probe unseen ");
    }
    return has_training && has_other;
  }

  /// It has a few values, and either they or its name speak of splits.
  static bool may_hold_splits(CsvTable const& table, std::size_t column) {
    constexpr std::size_t most_values = 6;
    auto const values = values_in(table, column);
    if (values.empty() || values.size() > most_values) return false;
    std::string const name = bare_name(table.header()[column]);
    auto const mentions = [&](char const* word) { return name.find(word) != std::string::npos; };
    bool const divides = std::any_of(table.rows().begin(), table.rows().end(), [&](auto& row) {
      return row.cell(column) != *values.begin();
    });
    bool const has_codes = (name == "set" || name == "subset") &&
                           std::all_of(values.begin(), values.end(), [](std::string const& value) {
                             return whole_number_in(value) >= 0 ||
                                    lower_case(value).starts_with('t') ||
                                    lower_case(value).starts_with('v');
                           });
    std::string const& header = table.header()[column];
    return divides && (holds_some_out(values) || names_splits(table, column) || has_codes ||
                       split_flagged_by(header) || !splits_hinted_by(header).empty() ||
                       mentions("split") || mentions("partition"));
  }
};

}  // namespace ccnn::detail
