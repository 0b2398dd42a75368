// The training of ccnn_identify and ccnn_verify, for a backend to run.
#pragma once

#include "ccnn/recipes/conditional.hpp"

namespace tools {

struct TrainConditional {
  using Result = ccnn::ConditionalResult;

  ccnn::Dataset const& data;
  ccnn::ConditionalOptions const& options;

  template <ccnn::Backend B>
  Result run(B& backend, ccnn::Collective<B>* processes) const {
    return ccnn::train_conditional(backend, data, image_format(options), options, {processes})
        .result();
  }
};

}  // namespace tools
