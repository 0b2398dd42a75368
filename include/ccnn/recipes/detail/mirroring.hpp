// Whether the training images suggest that a mirror image keeps its label.
#pragma once

#include <map>

#include "ccnn/core/random.hpp"
#include "ccnn/core/scalar.hpp"
#include "ccnn/data/image_set.hpp"

namespace ccnn::detail {

/// Of the pixels, over at most about 32 of the rows.
inline std::int64_t pixel_distance(ImageSet const& set, Index image, bool mirrored, Index other) {
  Shape<3> const shape = set.image_shape();
  std::int64_t sum = 0;
  for (Index y = 0; y < shape[0]; y += divide_up<Index>(shape[0], 32)) {
    for (Index x = 0; x < shape[1]; ++x) {
      std::uint8_t const* const own = &set.pixels(image, y, mirrored ? shape[1] - 1 - x : x, 0);
      std::uint8_t const* const theirs = &set.pixels(other, y, x, 0);
      for (Index c = 0; c < shape[2]; ++c) sum += square(own[c] - theirs[c]);
    }
  }
  return sum;
}

/// An image is mostly nearer to its own class than to another. For faces, so is its mirror image,
/// about as often. For letters, or for left and right shoes, it is not.
inline bool mirroring_keeps_labels(ImageSet const& set) {
  constexpr Index trials = 512;
  constexpr Index compared = 12;
  constexpr Index most_lost = trials / 8;
  std::map<std::int32_t, std::vector<Index>> classes;
  for (Index id = 0; auto const label : set.labels) classes[label].push_back(id++);
  Index lost = 0;
  for (Index trial = 0; trial < trials; ++trial) {
    Random const draws = Random().fork(trial);
    Index const image = draws.below(set.size(), -1);
    auto const nearest_in_class_of = [&](Index member, bool mirrored) {
      auto const& members = classes[set.labels.data()[member]];
      std::int64_t least = INT64_MAX;
      for (Index i = 0; i < compared; ++i) {
        Index const other = members.data()[draws.below(std::ssize(members), i)];
        if (other != image) least = std::min(least, pixel_distance(set, image, mirrored, other));
      }
      return least;
    };
    auto const is_nearer_its_own = [&](bool mirrored) {
      Index const rival = draws.below(set.size(), -2);
      return nearest_in_class_of(image, mirrored) < nearest_in_class_of(rival, mirrored) ? 1 : 0;
    };
    lost += is_nearer_its_own(false) - is_nearer_its_own(true);
  }
  return lost <= most_lost;
}

}  // namespace ccnn::detail
