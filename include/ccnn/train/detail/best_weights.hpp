// A copy of a model's weights as they were when it scored best.
#pragma once

#include <deque>

#include "ccnn/nn/parameter.hpp"

namespace ccnn::detail {

template <Backend B>
class BestWeights {
 public:
  /// Frozen parameters are left out, since they stay as they are.
  BestWeights(B& backend, ParameterList<B, float> const& parameters) : backend_(backend) {
    for (auto const& parameter : parameters) {
      if (parameter.is_frozen()) continue;
      weights_.push_back(parameter.value);
      copies_.add("__best__." + parameter.name,
                  tensors_.emplace_back(backend, parameter.value.shape()));
    }
  }

  void keep() {
    for (std::size_t i = 0; i < weights_.size(); ++i) assign(backend_, tensors_[i], weights_[i]);
  }

  void restore() {
    for (std::size_t i = 0; i < weights_.size(); ++i) assign(backend_, weights_[i], tensors_[i]);
  }

  /// For a checkpoint.
  [[nodiscard]] ParameterList<B, float> const& copies() const { return copies_; }

 private:
  B& backend_;
  std::vector<Out<B, float, 3>> weights_;
  std::deque<TensorOn<B, float, 3>> tensors_;
  ParameterList<B, float> copies_;
};

}  // namespace ccnn::detail
