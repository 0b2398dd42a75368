// Makes any set of square images multimodal.
#pragma once

#include "ccnn/core/random.hpp"
#include "ccnn/data/image_set.hpp"

namespace ccnn {

/// Turns each image anticlockwise by a drawn multiple of 90°, which becomes its view.
inline void rotate_at_random(ImageSet& set, Random random) {
  Shape<3> const shape = set.image_shape();
  detail::require<ShapeError>(shape[0] == shape[1], "rotate_at_random: images of shape ", shape,
                              " are not square");
  Tensor<std::uint8_t, 3> before(shape);
  set.views.clear();
  for (Index n = 0; n < set.size(); ++n) {
    Index const turns = random.below(4, n);
    set.views.push_back(std::to_string(90 * turns));
    for (Index turn = 0; turn < turns; ++turn) {
      std::copy_n(&set.pixels(n, 0, 0, 0), shape.size(), before.data());
      for (Index y = 0; y < shape[0]; ++y) {
        for (Index x = 0; x < shape[1]; ++x) {
          for (Index c = 0; c < shape[2]; ++c)
            set.pixels(n, y, x, c) = before(x, shape[1] - 1 - y, c);
        }
      }
    }
  }
}

/// The same for every split of a data set.
inline void rotate_at_random(Dataset& data, std::uint64_t seed) {
  for (int split = 0; auto* const set : {&data.train, &data.validation, &data.test, &data.gallery})
    rotate_at_random(*set, Random(seed).fork("rotate").fork(split++));
}

}  // namespace ccnn
