// The pairs of a data set: from LFW's lists, from a CSV file, or drawn from people's folders.
#pragma once

#include "ccnn/io/detail/drawn_pairs.hpp"
#include "ccnn/io/pairs.hpp"
#include "ccnn/io/published.hpp"

namespace ccnn {

/// Each list is a CSV file or in LFW's form. The pairs of `test` become fold 0, the only one that
/// is tested on. The seed deals those of `train` out to further folds, so that some can validate.
[[nodiscard]] inline PairList read_pair_lists(std::filesystem::path const& train,
                                              std::filesystem::path const& test,
                                              std::uint64_t seed = 0) {
  detail::require_of_file(
      !detail::has_folder(train), train,
      "with a list of pairs to test on, give a list to train on, and not a folder");
  detail::ListedPairs listed;
  PairList& list = listed.list;
  detail::read_pair_file(test, listed);
  std::size_t const tested = list.pairs.size();
  detail::read_pair_file(train, listed);
  detail::require_of_file(tested > 0 && list.pairs.size() > tested, tested > 0 ? train : test,
                          "this lists no pairs");
  auto const ids = image_ids(list.paths);
  detail::draw_folds(std::span(list.pairs).subspan(tested), ids, Random(seed).fork("folds"));
  for (std::size_t row = 0; row < list.pairs.size(); ++row)
    list.pairs[row].fold = row < tested ? 0 : list.pairs[row].fold + 1;
  list.has_test_list = true;
  detail::require_one_role_for_each_pair(list, ids, [&](std::size_t row) {
    return detail::text((row < tested ? test : train).string(), ": line ", listed.lines[row]);
  });
  detail::warn_of_shared_images(list, ids);
  detail::number_folds(list, train);
  list.notes.understood.push_back(detail::text("The ", list.pairs.size() - tested, " pairs of ",
                                               train.string(), " are trained on, and the ", tested,
                                               " of ", test.string(), " are tested on."));
  return std::move(list);
}

namespace detail {

inline PairList read_folded_pairs(std::filesystem::path const& file, std::uint64_t seed) {
  ListedPairs listed;
  PairList& list = listed.list;
  list.folds_were_drawn = !read_pair_file(file, listed);
  auto const ids = image_ids(list.paths);
  if (list.folds_were_drawn) {
    draw_folds(list.pairs, ids, Random(seed).fork("folds"));
    list.notes.understood.emplace_back(
        "There is no fold column, so the folds are drawn, and may share people.");
  }
  require_one_role_for_each_pair(list, ids, [&](std::size_t row) {
    return text(file.string(), ": line ", listed.lines[row]);
  });
  warn_of_shared_images(list, ids);
  number_folds(list, file);
  return std::move(list);
}

inline PairList read_people(std::filesystem::path const& folder, std::uint64_t seed) {
  auto listing = read_folder(folder);
  if (std::any_of(listing.images.begin(), listing.images.end(),
                  [](auto const& image) { return image.split != Split::train; })) {
    listing.notes.warnings.emplace_back(
        "the folders of the splits are pooled, since the folds are drawn by person");
  }
  for (auto const& entry : entries_of(folder)) {
    if (!has_extension_among(entry, ".csv.txt.") || is_hidden(entry)) continue;
    listing.notes.warnings.push_back(entry.string() +
                                     " is not read; if it lists pairs, give its path");
  }
  return draw_pairs(std::move(listing), Random(seed));
}

}  // namespace detail

/// `path` is one of these. Where it gives no folds, the seed draws them.
/// - LFW's pairs.txt or the folder that holds it, with the images beside it or in lfw/.
/// - Likewise pairsDevTrain.txt or pairsDevTest.txt, which are read together.
/// - A CSV file with the columns path1, path2, same and optionally fold.
/// - A folder with a folder of images for each person.
[[nodiscard]] inline PairList read_pairs(std::filesystem::path const& path,
                                         std::uint64_t seed = 0) {
  bool const is_folder = detail::has_folder(path);
  if (is_folder && detail::has_file(path / "pairs.txt"))
    return detail::read_folded_pairs(path / "pairs.txt", seed);
  auto const train = (is_folder ? path : path.parent_path()) / "pairsDevTrain.txt";
  auto const test = train.parent_path() / "pairsDevTest.txt";
  if (is_folder ? detail::has_file(train) || detail::has_file(test)
                : path.filename() == train.filename() || path.filename() == test.filename())
    return read_pair_lists(train, test, seed);
  return is_folder ? detail::read_people(path, seed) : detail::read_folded_pairs(path, seed);
}

}  // namespace ccnn
