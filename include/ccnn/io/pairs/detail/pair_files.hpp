// Reads the pairs that a file lists: in the form of LFW's pairs.txt, or as CSV.
#pragma once

#include <iomanip>
#include <iterator>

#include "ccnn/io/listings/detail/image_finder.hpp"
#include "ccnn/io/listings/detail/split_column.hpp"
#include "ccnn/io/pairs/pairs.hpp"

namespace ccnn::detail {

struct FileLine {
  std::filesystem::path file;
  Index number;

  template <class... Parts>
  void require(bool holds, Parts const&... parts) const {
    require_of_file(holds, file, "line ", number, ": ", parts...);
  }

  [[nodiscard]] int whole_number(std::string const& word) const {
    int const value = whole_number_in(word);
    require(value >= 0, '"', word, "\" is not a whole number");
    return value;
  }
};

/// Pairs with the lines that they came from, of one file or two.
struct ListedPairs {
  PairList list{};
  std::vector<Index> lines{};
  std::map<std::string, Index> numbers{};  ///< Of each path.
  std::vector<Split> splits{};             ///< Of each pair, if a column gives them.

  [[nodiscard]] bool holds_some_out() const {
    return std::any_of(splits.begin(), splits.end(), [](Split one) { return one != Split::train; });
  }

  void add(FileLine const& line, std::filesystem::path const& first,
           std::filesystem::path const& second, bool same, int fold) {
    auto const number = [&](std::filesystem::path const& path) {
      auto const [entry, is_new] = numbers.emplace(path.lexically_normal(), list.paths.size());
      if (!is_new) return entry->second;
      bool const is_there = has_file(path);
      line.require(is_there || is_utf8(path.filename().string()), not_utf8);
      line.require(is_there, "there is no image ", path.string());
      list.paths.push_back(path);
      return entry->second;
    };
    list.pairs.push_back({number(first), number(second), same, fold});
    lines.push_back(line.number);
  }
};

/// Each fold is its matched lines, "name i j", and then its mismatched ones, "name i name j". A
/// first line may give the number of folds and that of each kind of pair in a fold, either of
/// those, or the number of all the pairs.
inline void read_lfw_pairs(std::filesystem::path const& file, ListedPairs& listed) {
  auto folder = file.parent_path();
  if (has_folder(folder / "lfw")) folder /= "lfw";
  std::vector<Index> counts;
  std::vector<Index> sizes;  // Of the folds.
  Index found = 0;
  int fold = -1;
  bool was_same = false;
  for (auto const& entry : read_lines(file)) {
    FileLine const line{file, entry.number};
    std::istringstream stream(entry.text);
    std::vector<std::string> const words{std::istream_iterator<std::string>(stream), {}};
    if (fold < 0 && counts.empty() && words.size() <= 2) {
      for (auto const& word : words) counts.push_back(line.whole_number(word));
      continue;
    }
    bool const same = words.size() == 3;
    line.require(same || words.size() == 4, R"(a pair is "name i j" or "name i name j")");
    auto const image = [&](std::string const& name, std::string const& number) {
      return folder / name /
             text(name, '_', std::setfill('0'), std::setw(4), line.whole_number(number), ".jpg");
    };
    if (fold < 0 || (same && !was_same)) ++fold;
    was_same = same;
    listed.add(line, image(words[0], words[1]), image(words[same ? 0 : 2], words.back()), same,
               fold);
    sizes.resize(static_cast<std::size_t>(fold) + 1);
    ++sizes.back();
    ++found;
  }
  if (counts.empty()) return;
  Index const folds = fold + 1;
  bool const fits = counts.size() == 2
                        ? counts[0] == folds && 2 * folds * counts[1] == found
                        : 2 * folds * counts[0] == found || counts[0] == found ||
                              (counts[0] == folds && sizes.front() == sizes.back() && folds > 1);
  require_of_file(fits, file, "there are ", found, " pairs in ", counted(folds, "fold"),
                  ", but the first line says ", counts[0],
                  counts.size() == 2 ? text(" folds with ", counts[1], " of each kind") : "",
                  "; is the file cut short?");
}

/// Returns whether the file gives the folds.
inline bool read_csv_pairs(std::filesystem::path const& file, ListedPairs& listed) {
  WantedColumn const first{"path1", {" path1 image1 img1 file1 filename1 "}};
  WantedColumn const second{"path2", {" path2 image2 img2 file2 filename2 "}};
  CsvTable const table(file, first, second);
  std::size_t const paths[] = {table.column(first), table.column(second)};
  std::size_t const same = table.column({"same", {" issame match label target "}});
  std::size_t const fold = table.column({"fold", {" folds foldid foldindex kfold cvfold "}});
  require_of_file(same != table.absent(), file, R"(no header names the column "same")");
  SplitColumn const split(table, "", {paths[0], paths[1], same, fold},
                          "have it say train or test, or delete it");
  table.note_unused({paths[0], paths[1], same, fold, split.index}, listed.list.notes);
  ImageFinder finder(table, paths[0], {}, listed.list.notes);
  for (auto const& row : table.rows()) {
    FileLine const line{file, row.line};
    std::string const answer = table.filled_cell(row, same, "answer");
    auto const yes = truth_in(answer);
    line.require(yes.has_value(), R"("same" must be 1 or 0, true or false, or yes or no, not ")",
                 answer, '"');
    if (split.index != table.absent()) listed.splits.push_back(split.of(table, row));
    auto const one = finder.find(row, paths[0]);
    listed.add(
        line, one, finder.find(row, paths[1]), yes == true,
        fold != table.absent() ? line.whole_number(table.filled_cell(row, fold, "fold")) : 0);
  }
  return fold != table.absent();
}

/// Returns whether the file gives the folds.
inline bool read_pair_file(std::filesystem::path const& file, ListedPairs& listed) {
  if (!has_extension_among(file, ".txt.")) return read_csv_pairs(file, listed);
  read_lfw_pairs(file, listed);
  return true;
}

}  // namespace ccnn::detail
