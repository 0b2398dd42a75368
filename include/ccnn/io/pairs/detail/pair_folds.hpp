// Keeps each pair in one fold, and each image that is scored, whatever names they go by.
#pragma once

#include "ccnn/io/pairs/detail/drawn_folds.hpp"
#include "ccnn/io/pairs/detail/pair_files.hpp"
#include "ccnn/io/splits/detail/repeats.hpp"

namespace ccnn::detail {

/// Refuses one pair of files in two folds or with two answers. place_of(row) names a pair's line.
inline void require_one_role_for_each_pair(PairList const& list, std::vector<ImageId> const& ids,
                                           auto const& place_of) {
  std::vector<FileKey> files;
  files.reserve(ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) files.push_back(file_key(list.paths[i], ids[i]));
  std::map<std::pair<FileKey, FileKey>, std::size_t> first_rows;
  for (std::size_t row = 0; row < list.pairs.size(); ++row) {
    PairList::Pair const& pair = list.pairs[row];
    std::size_t const first = first_rows.emplace(key_of_pair(pair, files), row).first->second;
    PairList::Pair const& original = list.pairs[first];
    bool const has_its_folds = original.fold == pair.fold || original.shares_with == pair.fold;
    if (has_its_folds && original.same == pair.same) continue;
    fail<FileError>(place_of(row), ": this pair is already at ", place_of(first),
                    !has_its_folds ? ", in another fold, so it would be both trained and tested on"
                                   : ", with the other answer");
  }
}

/// Marks the pairs that are not to be scored, since a picture of theirs is in another fold too.
inline void mark_shared_pairs(PairList& list, std::vector<ImageId> const& pictures) {
  std::map<ImageId, std::set<int>> folds;
  for (auto const& pair : list.pairs) {
    folds[pictures.data()[pair.first]].insert(pair.fold);
    folds[pictures.data()[pair.second]].insert(pair.shares_with.value_or(pair.fold));
  }
  auto const is_shared = [&](Index image) { return folds.at(pictures.data()[image]).size() > 1; };
  for (auto& pair : list.pairs) {
    if (!pair.shares_with && (is_shared(pair.first) || is_shared(pair.second)))
      pair.shares_with = pair.fold;
    if (!pair.shares_with || (list.has_test_list && pair.fold > 0)) continue;
    list.notes.leave_out(DataNotes::unscored_pair,
                         text(list.paths.data()[pair.first].string(), " + ",
                              list.paths.data()[pair.second].string()));
  }
}

/// Numbers the folds from 0, in order.
inline void number_folds(PairList& list) {
  std::map<int, int> folds;
  for (auto const& pair : list.pairs) folds[pair.fold];
  for (auto& [given, number] : folds) number = list.folds++;
  for (auto& pair : list.pairs) pair.fold = folds[pair.fold];
}

}  // namespace ccnn::detail
