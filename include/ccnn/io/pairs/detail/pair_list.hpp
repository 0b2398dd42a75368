// The pairs of a data set: from LFW's lists, from a CSV file, or drawn from people's folders.
#pragma once

#include "ccnn/io/listings/detail/split_folders.hpp"
#include "ccnn/io/pairs/detail/drawn_pairs.hpp"
#include "ccnn/io/pairs/pairs.hpp"

namespace ccnn::detail {

/// Checks the pairs and numbers their folds. The first `tested` become fold 0, and the folds of the
/// others are drawn unless they are given. place_of(row) names a pair's line.
inline PairList with_folds(PairList list, std::size_t tested, bool has_folds,
                           DatasetOptions const& options, auto const& place_of) {
  auto const ids = identify_pictures(list.paths, options.exact_copies);
  auto const others = std::span(list.pairs).subspan(tested);
  Random const random = Random(options.seed).fork("folds");
  if (!has_folds && options.draws_by_position) {
    draw_folds_by_position(others, ids.files, random);
  } else if (!has_folds) {
    draw_folds(others, ids.pictures, random);
  }
  if (tested > 0) {
    list.has_test_list = true;
    for (auto& pair : std::span(list.pairs).first(tested)) pair.fold = 0;
    for (auto& pair : others) {
      ++pair.fold;
      if (pair.shares_with) ++*pair.shares_with;
    }
  }
  require_one_role_for_each_pair(list, ids.files, place_of);
  number_folds(list);
  mark_shared_pairs(list, ids.pictures);
  list.ids = ids.files;
  return list;
}

inline PairList read_two_lists(std::filesystem::path const& train,
                               std::filesystem::path const& test, DatasetOptions const& options) {
  require_of_file(!has_folder(train), train,
                  "with a list of pairs to test on, give a list to train on, and not a folder");
  ListedPairs listed;
  auto const& pairs = listed.list.pairs;
  read_pair_file(test, listed);
  std::size_t const tested = pairs.size();
  listed.splits.clear();
  read_pair_file(train, listed);
  require_of_file(tested > 0 && pairs.size() > tested, tested > 0 ? train : test,
                  "this lists no pairs");
  require_of_file(!listed.holds_some_out(), train,
                  "this list has its own test or val split, so give it without a second list");
  listed.list.notes.understood.push_back(text("The ", pairs.size() - tested, " pairs of ",
                                              train.string(), " are trained on, and the ", tested,
                                              " of ", test.string(), " are tested on."));
  return with_folds(std::move(listed.list), tested, false, options, [&](std::size_t row) {
    return text((row < tested ? test : train).string(), ": line ", listed.lines[row]);
  });
}

/// Puts the pairs of the test split, or else of the val split, first, and returns their number.
/// Those of any other split but the training one are left out.
inline std::size_t put_tested_pairs_first(ListedPairs& listed) {
  auto const& splits = listed.splits;
  Split const tested =
      std::count(splits.begin(), splits.end(), Split::test) > 0 ? Split::test : Split::validation;
  auto const pairs = std::exchange(listed.list.pairs, {});
  auto const lines = std::exchange(listed.lines, {});
  for (Split const split : {tested, Split::train}) {
    for (std::size_t row = 0; row < pairs.size(); ++row) {
      if (splits[row] != split) continue;
      listed.list.pairs.push_back(pairs[row]);
      listed.lines.push_back(lines[row]);
    }
  }
  auto const count = static_cast<std::size_t>(std::count(splits.begin(), splits.end(), tested));
  std::size_t const others = pairs.size() - listed.lines.size();
  listed.list.notes.understood.push_back(
      text("Of the ", pairs.size(), " pairs, the ", listed.lines.size() - count,
           " of the train split are trained on, and the ", count, " of the ", name_of(tested),
           " split are tested on.",
           others > 0 ? text(" The ", others, " of other splits are left out.") : ""));
  return count;
}

/// A pair is held out if either of its images lies in a folder of such a split.
inline void take_splits_from_paths(ListedPairs& listed) {
  Listing images;
  for (auto const& path : listed.list.paths) images.images.push_back({path, ""});
  take_splits_from_paths(images);
  listed.list.notes.add(images.notes);
  for (auto const& pair : listed.list.pairs) {
    listed.splits.push_back(
        std::max(images.images.data()[pair.first].split, images.images.data()[pair.second].split));
  }
}

inline PairList read_one_list(std::filesystem::path const& file, DatasetOptions const& options) {
  ListedPairs listed;
  bool has_folds = read_pair_file(file, listed);
  if (!has_folds && listed.splits.empty() && !options.draws_by_position)
    take_splits_from_paths(listed);
  has_folds = has_folds && !listed.holds_some_out();
  std::size_t const tested = listed.holds_some_out() ? put_tested_pairs_first(listed) : 0;
  require_of_file(listed.list.pairs.size() > tested, file, "this lists no pairs to train on",
                  tested > 0 ? "; to use them all, add a column split that says train" : "");
  listed.list.folds_were_drawn = !has_folds && tested == 0;
  if (listed.list.folds_were_drawn) {
    listed.list.notes.understood.emplace_back(
        "There is no fold column, so the folds are drawn, with no image in two.");
  }
  return with_folds(std::move(listed.list), tested, has_folds, options, [&](std::size_t row) {
    return text(file.string(), ": line ", listed.lines[row]);
  });
}

inline PairList read_people(std::filesystem::path const& folder, DatasetOptions const& options) {
  auto listing = read_folder(folder);
  for (auto const& entry : entries_of(folder)) {
    if (!has_extension_among(entry, ".csv.txt.") || is_hidden(entry)) continue;
    listing.notes.warnings.push_back(entry.string() +
                                     " is not read; if it lists pairs, give its path");
  }
  return draw_pairs(std::move(listing), options);
}

inline PairList read_any_pairs(std::filesystem::path const& path, DatasetOptions const& options) {
  bool const is_folder = has_folder(path);
  if (is_folder && has_file(path / "pairs.txt")) return read_one_list(path / "pairs.txt", options);
  auto const train = (is_folder ? path : path.parent_path()) / "pairsDevTrain.txt";
  auto const test = train.parent_path() / "pairsDevTest.txt";
  if (is_folder ? has_file(train) || has_file(test)
                : path.filename() == train.filename() || path.filename() == test.filename())
    return read_two_lists(train, test, options);
  return is_folder ? read_people(path, options) : read_one_list(path, options);
}

}  // namespace ccnn::detail
