// Runs a model over a set of images, and scores what it predicts.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ccnn/io/loader.hpp"
#include "ccnn/nn/layer.hpp"

namespace ccnn {
namespace detail {

template <class Space, Real T>
struct PickLargest {
  View<T const, 2, Space> logits;
  std::int32_t* labels;

  CCNN_HD void operator()(Index n) const {
    Index best = 0;
    for (Index j = 0; j < logits.extent(1); ++j) {
      if (logits(n, j) > logits(n, best)) best = j;
    }
    labels[n] = static_cast<std::int32_t>(best);
  }
};

}  // namespace detail

/// Calls compute(images, pass) on each batch of a set, in inference, and collects on the host the
/// one integer that it returns for each image.
template <Real T = float, Backend B, class Compute>
[[nodiscard]] std::vector<std::int32_t> for_all_images(B& backend, ImageSet const& set,
                                                       Compute const& compute) {
  std::vector<std::int32_t> results;
  Loader<B, T> loader(backend, set, {.batch = 250});
  for (Index step = 0; step < loader.steps_per_epoch(); ++step) {
    auto const batch = loader.batch(step);
    auto pass = inference_pass(backend, batch);
    auto const values = download(backend, compute(batch.images, pass));
    pass.check();
    results.insert(results.end(), values.data(), values.data() + values.size());
  }
  return results;
}

/// The class with the largest logit, for each image.
template <Backend B, Real T>
[[nodiscard]] std::vector<std::int32_t> predict_labels(B& backend, Layer<B, T> const& model,
                                                       ImageSet const& set) {
  return for_all_images<T>(backend, set, [&](In<B, T, 4> images, Pass<B>& pass) {
    auto const logits = model.forward(images, pass).rows();
    auto const labels = pass.template take<std::int32_t>(logits.extent(0));
    for_each(backend, labels.size(),
             detail::PickLargest<typename B::Space, T>{logits, labels.data()});
    return labels;
  });
}

struct Score {
  Index right = 0;
  Index count = 0;

  [[nodiscard]] double accuracy() const {
    return count > 0 ? static_cast<double>(right) / static_cast<double>(count) : 0;
  }
};

struct Scores {
  Score overall;
  std::map<std::string, Score> by_view;  ///< Empty if the set has no views.
};

[[nodiscard]] inline Scores score(std::span<std::int32_t const> predicted, ImageSet const& set) {
  detail::require_shape("score", "predicted", Shape{predicted.size()}, {set.labels.size()},
                        "the set", set.pixels.shape());
  Scores scores;
  for (std::size_t i = 0; i < predicted.size(); ++i) {
    auto const add_to = [&](Score& sum) {
      sum.right += predicted[i] == set.labels[i] ? 1 : 0;
      ++sum.count;
    };
    add_to(scores.overall);
    if (!set.views.empty()) add_to(scores.by_view[set.views.at(i)]);
  }
  return scores;
}

}  // namespace ccnn
