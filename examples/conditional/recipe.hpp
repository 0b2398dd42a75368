// What ccnn_identify and ccnn_verify train, and with which settings.
#pragma once

#include <vector>

#include "ccnn/io/image_set.hpp"
#include "ccnn/io/preprocess.hpp"
#include "support/options.hpp"

namespace examples {

struct ModelOptions {
  std::string model = "ccnn";
  std::string recipe = "tuned";
  int depth = 3;
  std::optional<double> beta;
  std::optional<Index> shift;
  double budget = 0.5;
  bool soft = false;
  std::string split = "within-class";
};

/// The options, with every default filled in to suit the data.
struct Recipe {
  bool paper;
  bool pairs;
  Index batch;
  Index steps;  ///< For each tree of a forest.
  double rate;
  double decay;
  double dropout;
  Index shift;
  std::vector<double> betas;  ///< One for each tree.

  Recipe(ModelOptions const& model, TrainingOptions const& given, ccnn::ImageSet const& train,
         bool of_pairs)
      : paper(model.recipe == "paper"),
        pairs(of_pairs),
        batch(std::min(given.batch.value_or(paper ? 1000 : 128), train.size())),
        steps(given.step_count(ccnn::detail::divide_up(train.size(), batch), paper ? 20 : 10,
                               paper ? 1500 : 2000)),
        // The paper gives no rate, decay or length.
        rate(given.rate.value_or(paper ? 0.3e-3 * static_cast<double>(std::min<Index>(batch, 1000))
                                 : pairs ? 1e-3
                                         : 3e-3)),
        decay(given.decay.value_or(paper ? 5e-4 : 0.05)),
        dropout(given.dropout.value_or(paper && !pairs ? 0.5 : 0.2)),
        // Few images, or few faces in many pairs, are seen many times over and need jitter.
        shift(model.shift.value_or(!paper && (pairs || train.size() < 20000)
                                       ? train.image_shape()[0] / (pairs ? 32 : 16)
                                       : 0)) {
    if (model.model == "forest") {
      betas = !paper  ? std::vector{0.0, 0.0, 0.0}
              : pairs ? std::vector{0.7, 1.0, 1.2}
                      : std::vector{5.0, 7.0, 10.0};
    } else {
      bool const learns_splits = model.model == "tree" || (model.model == "ccnn" && paper);
      betas = {!learns_splits ? 0.0 : pairs ? 1.0 : 5.0};
    }
    if (model.beta) std::fill(betas.begin(), betas.end(), *model.beta);
  }
};

}  // namespace examples
