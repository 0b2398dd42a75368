// Keeps each pair of images in one fold, whatever names they go by.
#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <span>

#include "ccnn/io/detail/file_key.hpp"
#include "ccnn/io/detail/pair_files.hpp"

namespace ccnn::detail {

inline constexpr Index most_drawn_folds = 10;

/// The same in either order. `keys` has one for each path.
template <class Key>
std::pair<Key, Key> key_of_pair(ImagePair const& pair, std::vector<Key> const& keys) {
  return std::minmax(keys.data()[pair.first], keys.data()[pair.second]);
}

/// Deals each kind of pair out to ten folds. A pair that is listed twice stays in one.
inline void draw_folds(std::span<ImagePair> pairs, std::vector<ImageId> const& ids, Random random) {
  std::vector<Index> order(pairs.size());
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(std::span(order));
  auto const matched =
      std::count_if(pairs.begin(), pairs.end(), [](auto pair) { return pair.same; });
  auto const folds = static_cast<int>(
      std::clamp<Index>(std::min(matched, std::ssize(order) - matched), 1, most_drawn_folds));
  std::map<std::pair<ImageId, ImageId>, int> dealt;
  int counts[2]{};
  for (Index const i : order) {
    ImagePair& pair = pairs.data()[i];
    int& count = counts[pair.same ? 1 : 0];
    auto const [entry, is_new] = dealt.emplace(key_of_pair(pair, ids), count % folds);
    if (is_new) ++count;
    pair.fold = entry->second;
  }
}

/// Refuses one pair of files in two folds or with two answers. place_of(row) names a pair's line.
inline void require_one_role_for_each_pair(PairList const& list, std::vector<ImageId> const& ids,
                                           auto const& place_of) {
  std::vector<FileKey> files;
  files.reserve(ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) files.push_back(file_key(list.paths[i], ids[i]));
  std::map<std::pair<FileKey, FileKey>, std::size_t> first_rows;
  for (std::size_t row = 0; row < list.pairs.size(); ++row) {
    ImagePair const& pair = list.pairs[row];
    std::size_t const first = first_rows.emplace(key_of_pair(pair, files), row).first->second;
    ImagePair const& original = list.pairs[first];
    if (original.fold == pair.fold && original.same == pair.same) continue;
    fail<FileError>(place_of(row), ": this pair is already at ", place_of(first),
                    original.fold != pair.fold
                        ? ", in another fold, so it would be both trained and tested on"
                        : ", with the other answer");
  }
}

inline void warn_of_shared_images(PairList& list, std::vector<ImageId> const& ids) {
  std::map<ImageId, int> sides;
  std::set<ImageId> shared;
  std::string example;
  for (auto const& pair : list.pairs) {
    int const side = list.has_test_list ? std::min(pair.fold, 1) : pair.fold;
    for (Index const image : {pair.first, pair.second}) {
      if (sides.emplace(ids.data()[image], side).first->second == side) continue;
      if (shared.empty()) example = list.paths.data()[image].string();
      shared.insert(ids.data()[image]);
    }
  }
  if (shared.empty()) return;
  list.notes.warnings.push_back(
      text(counted(std::ssize(shared), "image is", "images are"),
           " both trained and tested on, in different pairs or as copies, "
           "which flatters the accuracy, such as ",
           example));
}

/// Numbers the folds from 0, in order. `source` is for messages.
inline void number_folds(PairList& list, std::filesystem::path const& source) {
  std::map<int, int> folds;
  for (auto const& pair : list.pairs) folds[pair.fold];
  for (auto& [given, number] : folds) number = list.folds++;
  for (auto& pair : list.pairs) pair.fold = folds[pair.fold];
  require_of_file(list.folds >= 2, source, "its ", list.pairs.size(),
                  " pairs make fewer than two folds, which it takes to train and to test");
}

}  // namespace ccnn::detail
