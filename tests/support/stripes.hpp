// A data set that a small network learns in a few steps: noisy stripes in one of three directions.
#pragma once

#include <cmath>

#include "ccnn/data/loader.hpp"
#include "ccnn/nn/cross_entropy.hpp"
#include "ccnn/nn/layer.hpp"
#include "ccnn/optim/optimiser.hpp"

namespace ccnn::testing {

inline constexpr Index stripe_classes = 3;

inline ImageSet stripes(Index count, Index side, std::uint64_t seed) {
  ImageSet set{Tensor<std::uint8_t, 4>({count, side, side, 1}), {}};
  for (Index n = 0; n < count; ++n) {
    Random const random = Random(seed).fork(n);
    auto const label = static_cast<std::int32_t>(n % stripe_classes);
    set.labels.push_back(label);
    for (Index i = 0; i < side * side; ++i) {
      auto const along =
          static_cast<double>((label != 0 ? i / side : 0) + (label != 1 ? i % side : 0));
      double const wave = std::sin(1.2 * along + 6 * double{random.uniform(-1)});
      set.pixels(n, i / side, i % side, 0) =
          static_cast<std::uint8_t>(100 + 80 * wave + 50 * double{random.uniform(i)});
    }
  }
  return set;
}

/// Returns the last step's loss.
template <class On, class T>
double train(On& backend, Layer<On, T>& model, Optimiser<On, T>& optimiser, Loader<On, T>& loader,
             Index first, Index end) {
  double loss = 0;
  for (Index step = first; step < end; ++step) {
    auto const batch = loader.batch(step);
    auto pass = training_pass(backend, batch);
    model.backward(cross_entropy(model.forward(batch.images, pass), batch.labels, pass), pass);
    optimiser.step(pass);
    loss = pass.loss();
  }
  return loss;
}

}  // namespace ccnn::testing
