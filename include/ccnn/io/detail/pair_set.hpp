// Pairs as samples: the two images joined along the channels, labelled 1 for the same person.
#pragma once

#include "ccnn/data/image_set.hpp"
#include "ccnn/io/files/detail/memory_limit.hpp"
#include "ccnn/io/occluders.hpp"
#include "ccnn/io/pairs/pairs.hpp"

namespace ccnn::detail {

inline constexpr Index occluded_copies = 8;

/// The pairs whose fold is wanted(fold); `images` has the list's paths. With occluders, each pair
/// gives eight, whose view is the first image's occluder. They depend only on the seed and the
/// pair. A set that is `to_score` leaves out the pairs that share an image with another fold.
[[nodiscard]] ImageSet join_pairs(PairList const& list, ImageSet const& images, auto const& wanted,
                                  Occluders const* occluders = nullptr, std::uint64_t seed = 0,
                                  bool to_score = false) {
  require<ShapeError>(images.size() == std::ssize(list.paths), "join_pairs: there are ",
                      images.size(), " images for ", list.paths.size(), " paths");
  Index const copies = occluders != nullptr ? occluded_copies : 1;
  auto const is_taken = [&](PairList::Pair const& pair) {
    return wanted(pair.fold) && (!pair.shares_with || (!to_score && wanted(*pair.shares_with)));
  };
  Index const count = copies * std::count_if(list.pairs.begin(), list.pairs.end(), is_taken);
  Shape<3> const shape = images.image_shape();
  ImageSet set{Tensor<std::uint8_t, 4>({count, shape[0], shape[1], 2 * shape[2]}), {}};
  for (Index i = 0; i < copies * std::ssize(list.pairs); ++i) {
    PairList::Pair const& pair = list.pairs.data()[i / copies];
    if (!is_taken(pair)) continue;
    auto const sample = set.pixels.view()[std::ssize(set.labels)];
    set.labels.push_back(pair.same ? 1 : 0);
    set.names.push_back(list.paths.data()[pair.first].string() + " + " +
                        list.paths.data()[pair.second].string());
    for (Index half = 0; half < 2; ++half) {
      auto const target = sample.slice(2, half * shape[2], shape[2]);
      std::uint8_t const* const source =
          &images.pixels(half == 0 ? pair.first : pair.second, 0, 0, 0);
      for (Index c = 0; c < shape[2]; ++c) {
        for (Index pixel = 0; pixel < shape[0] * shape[1]; ++pixel)
          target.data()[2 * pixel * shape[2] + c] = source[pixel * shape[2] + c];
      }
      if (occluders == nullptr) continue;
      char const* const kind =
          occluders->occlude(target, Random(seed).fork("occlude").fork(2 * i + half));
      if (half == 0) set.views.emplace_back(kind);
    }
  }
  return set;
}

/// Tests on one fold, validates on the `validation_folds` after it, and trains on the rest. With no
/// `test_fold` it trains on all.
[[nodiscard]] inline Dataset split_pairs(PairList const& list, ImageSet const& images,
                                         std::optional<int> test_fold, int validation_folds = 0,
                                         Occluders const* occluders = nullptr,
                                         std::uint64_t seed = 0) {
  int const fold = test_fold.value_or(0);
  require(!test_fold || (0 <= fold && fold < list.folds && 0 <= validation_folds &&
                         validation_folds + 1 < list.folds),
          "there are ", list.folds, " folds, too few to test on fold ", fold + 1, ", validate on ",
          validation_folds, " and train on the rest");
  require_memory_for_images(
      images.size() + 2 * std::ssize(list.pairs) * (occluders != nullptr ? occluded_copies : 1),
      images.image_shape().size());
  auto const after_test = [&](int first, int last) {
    auto const wanted = [&](int other) {
      int const distance = (other - fold + list.folds) % list.folds;
      return first <= distance && distance <= last;
    };
    return join_pairs(list, images, wanted, occluders, seed, /*to_score=*/last < list.folds);
  };
  Dataset data{.classes = {"different", "same"},
               .train = after_test(test_fold ? validation_folds + 1 : 0, list.folds),
               .notes = list.notes};
  if (!test_fold) return data;
  data.validation = after_test(1, validation_folds);
  data.test = after_test(0, 0);
  return data;
}

}  // namespace ccnn::detail
