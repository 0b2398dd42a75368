// What every program that trains reports.
#pragma once

#include <optional>

#include "ccnn/eval/accuracy.hpp"
#include "support/progress.hpp"

namespace examples {

struct TrainingResult {
  ccnn::Scores test;
  std::optional<double> validation_accuracy;
  Index parameters = 0;
  Index multiply_adds = 0;
  double final_loss = 0;
  double ms_per_step = 0;
};

template <ccnn::Backend B>
TrainingResult assess(B& backend, ccnn::Layer<B>& model, ccnn::Dataset const& data,
                      Progress const& progress) {
  auto const scores = [&](ccnn::ImageSet const& set) {
    return ccnn::score(ccnn::predict_labels(backend, model, set), set);
  };
  return {.test = scores(data.test),
          .validation_accuracy = data.validation.size() > 0
                                     ? std::optional(scores(data.validation).overall.accuracy())
                                     : std::nullopt,
          .parameters = model.parameters().element_count(),
          .multiply_adds = model.multiply_adds(data.train.pixels.shape()),
          .final_loss = progress.loss(),
          .ms_per_step = progress.ms_per_step()};
}

}  // namespace examples
