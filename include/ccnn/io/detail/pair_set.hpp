// Pairs as samples: the two images joined along the channels, labelled 1 for the same person.
#pragma once

#include "ccnn/data/image_set.hpp"
#include "ccnn/io/files/detail/memory_limit.hpp"
#include "ccnn/io/occluders.hpp"
#include "ccnn/io/pairs/detail/pair_list.hpp"

namespace ccnn {

inline constexpr Index occluded_copies = 8;

namespace detail {

inline void require_memory_for_pairs(PairList const& list, ImageSet const& images, bool occluded) {
  require_memory_for_images(
      images.size() + 2 * std::ssize(list.pairs) * (occluded ? occluded_copies : 1),
      images.image_shape().size());
}

}  // namespace detail

/// The pairs whose fold is wanted(fold); `images` has the list's paths. With occluders, each pair
/// gives eight, whose view is the first image's occluder. They depend only on the seed and the
/// pair. A set that is `to_score` leaves out the pairs that share an image with another fold.
[[nodiscard]] ImageSet join_pairs(PairList const& list, ImageSet const& images, auto const& wanted,
                                  Occluders const* occluders = nullptr, std::uint64_t seed = 0,
                                  bool to_score = false) {
  detail::require<ShapeError>(images.size() == std::ssize(list.paths), "join_pairs: there are ",
                              images.size(), " images for ", list.paths.size(), " paths");
  Index const copies = occluders != nullptr ? occluded_copies : 1;
  auto const is_taken = [&](ImagePair const& pair) {
    return wanted(pair.fold) && (!pair.shares_with || (!to_score && wanted(*pair.shares_with)));
  };
  Index const count = copies * std::count_if(list.pairs.begin(), list.pairs.end(), is_taken);
  Shape<3> const shape = images.image_shape();
  ImageSet set{Tensor<std::uint8_t, 4>({count, shape[0], shape[1], 2 * shape[2]}), {}};
  for (Index i = 0; i < copies * std::ssize(list.pairs); ++i) {
    ImagePair const& pair = list.pairs.data()[i / copies];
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
      Occluder const kind =
          occluders->occlude(target, Random(seed).fork("occlude").fork(2 * i + half));
      if (half == 0) set.views.emplace_back(occluder_names[static_cast<std::size_t>(kind)]);
    }
  }
  return set;
}

/// Trains on all the pairs, and tests on none.
[[nodiscard]] inline Dataset all_pairs(PairList const& list, ImageSet const& images,
                                       Occluders const* occluders = nullptr,
                                       std::uint64_t seed = 0) {
  detail::require_memory_for_pairs(list, images, occluders != nullptr);
  auto const any = [](int /*fold*/) { return true; };
  return {.classes = {"different", "same"},
          .train = join_pairs(list, images, any, occluders, seed),
          .notes = list.notes};
}

/// Tests on one fold, validates on the `validation_folds` after it, and trains on the rest.
[[nodiscard]] inline Dataset split_pairs(PairList const& list, ImageSet const& images,
                                         int test_fold, int validation_folds = 0,
                                         Occluders const* occluders = nullptr,
                                         std::uint64_t seed = 0) {
  detail::require(0 <= test_fold && test_fold < list.folds && 0 <= validation_folds &&
                      validation_folds + 1 < list.folds,
                  "there are ", list.folds, " folds, too few to test on fold ", test_fold + 1,
                  ", validate on ", validation_folds, " and train on the rest");
  detail::require_memory_for_pairs(list, images, occluders != nullptr);
  auto const after_test = [&](int first, int last) {
    auto const wanted = [&](int fold) {
      int const distance = (fold - test_fold + list.folds) % list.folds;
      return first <= distance && distance <= last;
    };
    return join_pairs(list, images, wanted, occluders, seed, /*to_score=*/last < list.folds);
  };
  return {.classes = {"different", "same"},
          .train = after_test(validation_folds + 1, list.folds),
          .validation = after_test(1, validation_folds),
          .test = after_test(0, 0),
          .notes = list.notes};
}

}  // namespace ccnn
