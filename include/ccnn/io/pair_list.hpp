// Pairs of images that show the same person or not, in folds: from LFW's pairs.txt or a CSV file.
#pragma once

#include <charconv>
#include <iomanip>
#include <iterator>
#include <numeric>

#include "ccnn/core/random.hpp"
#include "ccnn/io/published.hpp"

namespace ccnn {

struct ImagePair {
  Index first;  ///< Among the list's paths.
  Index second;
  bool same;
  int fold;

  friend bool operator==(ImagePair const&, ImagePair const&) = default;
};

struct PairList {
  std::vector<std::filesystem::path> paths;  ///< Each image once.
  std::vector<ImagePair> pairs;
  int folds = 0;
  bool folds_were_drawn = false;

  /// Takes a flag for each path, and removes the pairs of the flagged ones too.
  void remove_images(std::vector<bool> const& flagged) {
    std::vector<Index> places;
    std::vector<std::filesystem::path> kept;
    for (std::size_t i = 0; i < paths.size(); ++i) {
      places.push_back(flagged.at(i) ? -1 : std::ssize(kept));
      if (!flagged[i]) kept.push_back(paths[i]);
    }
    paths = std::move(kept);
    for (auto& pair : pairs)
      pair = {places.data()[pair.first], places.data()[pair.second], pair.same, pair.fold};
    std::erase_if(pairs, [](auto const& pair) { return pair.first < 0 || pair.second < 0; });
  }
};

namespace detail {

class PairListBuilder {
 public:
  explicit PairListBuilder(std::filesystem::path file) : file_(std::move(file)) {}

  template <class... Parts>
  void require(bool holds, Index line, Parts const&... parts) const {
    require_of_file(holds, file_, "line ", line, ": ", parts...);
  }

  [[nodiscard]] int whole_number(Index line, std::string const& word) const {
    int number = -1;
    auto const* const end = std::from_chars(word.data(), word.data() + word.size(), number).ptr;
    require(number >= 0 && end == word.data() + word.size(), line, '"', word,
            "\" is not a whole number");
    return number;
  }

  void add(Index line, std::filesystem::path const& first, std::filesystem::path const& second,
           bool same, int fold) {
    ImagePair const pair{number(line, first), number(line, second), same, fold};
    require(folds_.emplace(std::minmax(pair.first, pair.second), fold).first->second == fold, line,
            "this pair is already in another fold, so it would be both trained and tested on");
    list_.pairs.push_back(pair);
  }

  [[nodiscard]] PairList& list() { return list_; }

  /// Numbers the folds from 0, in order.
  PairList finish() {
    std::map<int, int> folds;
    for (auto const& pair : list_.pairs) folds[pair.fold];
    for (auto& [given, number] : folds) number = list_.folds++;
    for (auto& pair : list_.pairs) pair.fold = folds[pair.fold];
    require_of_file(list_.folds >= 2, file_, "its ", list_.pairs.size(),
                    " pairs make fewer than two folds, which it takes to train and to test");
    return std::move(list_);
  }

 private:
  Index number(Index line, std::filesystem::path const& path) {
    auto const [entry, is_new] = numbers_.emplace(path.lexically_normal(), list_.paths.size());
    if (!is_new) return entry->second;
    require(has_file(path), line, "there is no image ", path.string());
    list_.paths.push_back(path);
    return entry->second;
  }

  std::filesystem::path file_;
  PairList list_;
  std::map<std::string, Index> numbers_;
  std::map<std::pair<Index, Index>, int> folds_;  ///< Of each pair of images.
};

/// Each fold is its matched lines, "name i j", and then its mismatched ones, "name i name j".
inline PairList read_lfw_pairs(std::filesystem::path const& file) {
  auto folder = file.parent_path();
  if (std::error_code error; is_directory(folder / "lfw", error)) folder /= "lfw";
  PairListBuilder builder(file);
  std::vector<Index> counts;
  int fold = -1;
  bool was_same = false;
  for (auto const& entry : read_lines(file)) {
    Index const line = entry.number;
    std::istringstream stream(entry.text);
    std::vector<std::string> const words{std::istream_iterator<std::string>(stream), {}};
    if (fold < 0 && counts.empty() && words.size() <= 2) {
      for (auto const& word : words) counts.push_back(builder.whole_number(line, word));
      continue;
    }
    bool const same = words.size() == 3;
    builder.require(same || words.size() == 4, line, R"(a pair is "name i j" or "name i name j")");
    auto const image = [&](std::string const& name, std::string const& number) {
      return folder / name /
             text(name, '_', std::setfill('0'), std::setw(4), builder.whole_number(line, number),
                  ".jpg");
    };
    if (fold < 0 || (same && !was_same)) ++fold;
    was_same = same;
    builder.add(line, image(words[0], words[1]), image(words[same ? 0 : 2], words.back()), same,
                fold);
  }
  Index const found = std::ssize(builder.list().pairs);
  require_of_file(
      counts.size() < 2 || (counts[0] == fold + 1 && 2 * counts[0] * counts[1] == found), file,
      "there are ", found, " pairs in ", fold + 1,
      " folds, which is not what the first line says; is the file cut short?");
  return builder.finish();
}

/// Deals each kind of pair out to ten folds. A pair that is listed twice stays in one.
inline void draw_folds(PairList& list, Random random) {
  std::vector<Index> order(list.pairs.size());
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(std::span(order));
  auto const matched =
      std::count_if(list.pairs.begin(), list.pairs.end(), [](auto pair) { return pair.same; });
  auto const folds =
      static_cast<int>(std::clamp<Index>(std::min(matched, std::ssize(order) - matched), 1, 10));
  std::map<std::pair<Index, Index>, int> dealt;
  int counts[2]{};
  for (Index const i : order) {
    ImagePair& pair = list.pairs.data()[i];
    int& count = counts[pair.same ? 1 : 0];
    auto const [entry, is_new] = dealt.emplace(std::minmax(pair.first, pair.second), count % folds);
    if (is_new) ++count;
    pair.fold = entry->second;
  }
  list.folds_were_drawn = true;
}

inline PairList read_csv_pairs(std::filesystem::path const& file, std::uint64_t seed) {
  auto const table = read_csv(file, "path1", "path2");
  auto const column = [&](char const* name) { return table.column(file, name); };
  std::size_t const columns[] = {column("path1"), column("path2"), column("same"), column("fold")};
  require_of_file(columns[2] < table.header.size(), file, R"(no header names the column "same")");
  bool const has_folds = columns[3] < table.header.size();
  PairListBuilder builder(file);
  for (auto const& row : table.rows) {
    auto const path = [&](int which) {
      std::string name = row.cell(columns[which]);
      std::replace(name.begin(), name.end(), '\\', '/');
      return file.parent_path() / name;
    };
    std::string const same = lower_case(row.cell(columns[2]));
    bool const yes = same == "1" || same == "true" || same == "yes";
    builder.require(yes || same == "0" || same == "false" || same == "no", row.line,
                    R"("same" must be 1 or 0, true or false, or yes or no, not ")", same, '"');
    builder.add(row.line, path(0), path(1), yes,
                has_folds ? builder.whole_number(row.line, row.cell(columns[3])) : 0);
  }
  if (!has_folds) draw_folds(builder.list(), Random(seed).fork("folds"));
  return builder.finish();
}

}  // namespace detail

/// `path` is LFW's pairs.txt or the folder that holds it, with the images beside it or in lfw/; or
/// a CSV file with the columns path1, path2, same and optionally fold. Without that column, the
/// seed draws the folds.
[[nodiscard]] inline PairList read_pairs(std::filesystem::path const& path,
                                         std::uint64_t seed = 0) {
  std::error_code error;
  if (is_directory(path, error)) return detail::read_lfw_pairs(path / "pairs.txt");
  return detail::lower_case(path.extension().string()) == ".txt"
             ? detail::read_lfw_pairs(path)
             : detail::read_csv_pairs(path, seed);
}

}  // namespace ccnn
