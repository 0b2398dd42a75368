// Runs a model over a set of images, and scores what it predicts.
#pragma once

#include <cstdlib>

#include "ccnn/data/loader.hpp"
#include "ccnn/metrics/guesses.hpp"
#include "ccnn/metrics/inference.hpp"
#include "ccnn/nn/layer.hpp"

namespace ccnn {

namespace detail {

/// The best class for each of the outputs_of(), with any `offsets` added. It holds only one batch's
/// logits at a time.
template <Backend B>
std::vector<Guess> guesses_of(B& backend, Layer<B> const& model, Batches<B>& loader,
                              std::type_identity_t<Batches<B>>* mirrored = nullptr,
                              std::span<float const> offsets = {}) {
  return read_guesses(collect(backend, loader, [&](Batch<B> const& batch, Pass<B>& pass) {
    auto logits = mean_output(model, batch, pass, mirrored);
    Tensor<float, 2> guesses({logits.extent(0), guess_width});
    require<ShapeError>(offsets.empty() || std::ssize(offsets) == logits.extent(1), "there are ",
                        offsets.size(), " offsets for ", logits.extent(1), " classes");
    for (Index n = 0; n < logits.extent(0); ++n) {
      for (Index label = 0; float const offset : offsets) logits(n, label++) += offset;
      write_guess(logits.view()[n], &guesses(n, 0));
    }
    return guesses;
  }));
}

/// Puts views that are angles or other numbers in numerical order. Others keep theirs.
inline void sort_views(std::vector<std::string>& views) {
  std::stable_sort(views.begin(), views.end(), [](auto const& a, auto const& b) {
    return std::strtoll(a.c_str(), nullptr, 10) < std::strtoll(b.c_str(), nullptr, 10);
  });
}

}  // namespace detail

/// The column of each row's largest score.
template <Real T>
[[nodiscard]] std::vector<std::int32_t> best_labels(Tensor<T, 2> const& scores) {
  std::vector<std::int32_t> labels;
  for (Index n = 0; n < scores.extent(0); ++n) {
    T const* const row = &scores(n, 0);
    labels.push_back(
        static_cast<std::int32_t>(std::max_element(row, row + scores.extent(1)) - row));
  }
  return labels;
}

/// The class with the largest logit, for each image.
template <Backend B, Real T>
[[nodiscard]] std::vector<std::int32_t> predict_labels(B& backend, Layer<B, T> const& model,
                                                       ImageSet const& set,
                                                       Collective<B>* collective = nullptr) {
  Loader<B, T> loader(backend, set, {.batch = detail::samples_that_fit(set.image_shape(), 250)},
                      collective);
  if constexpr (std::same_as<T, float>) {
    return detail::labels_of(detail::guesses_of(backend, model, loader));
  } else {
    return best_labels(outputs_of(backend, model, loader));
  }
}

struct Scores {
  struct Score {
    Index right = 0;
    Index count = 0;

    [[nodiscard]] double accuracy() const {
      return count > 0 ? static_cast<double>(right) / static_cast<double>(count) : 0;
    }
  };

  Score overall;
  std::map<std::string, Score> by_view;  ///< Empty if the set has no views.
  std::map<std::int32_t, Score> by_class{};

  /// The mean of the classes' accuracies, in which a rare class counts as much as a common one.
  [[nodiscard]] double mean_class_accuracy() const {
    double sum = 0;
    for (auto const& entry : by_class) sum += entry.second.accuracy();
    return by_class.empty() ? 0 : sum / static_cast<double>(by_class.size());
  }
};

/// `set` is an ImageSet or a Selection.
[[nodiscard]] Scores score(std::span<std::int32_t const> predicted, auto const& set) {
  detail::require<ShapeError>(predicted.size() == set.labels.size(), "score: there are ",
                              predicted.size(), " predictions for ", set.labels.size(), " labels");
  Scores scores;
  for (std::size_t i = 0; i < predicted.size(); ++i) {
    auto const add_to = [&](Scores::Score& sum) {
      sum.right += predicted[i] == set.labels[i] ? 1 : 0;
      ++sum.count;
    };
    add_to(scores.overall);
    add_to(scores.by_class[set.labels[i]]);
    if (!set.views.empty()) add_to(scores.by_view[set.views.at(i)]);
  }
  return scores;
}

}  // namespace ccnn
