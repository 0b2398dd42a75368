// A trained layer or network, made ready for many passes of inference.
//
// Cpu multiplies by filters in a layout of its own. A layer cannot tell when its weights are
// written, so forward() packs them in each call. This packs them once, as do a Predictor that read
// its model from a file, outputs_of() and FeatureCache::fill(). That holds for convolutions in a
// plain Sequential or a Residual, and not for those that a layer of your own runs.
#pragma once

#include "ccnn/nn/sequential.hpp"

namespace ccnn {

/// Its convolutions fold in their batch norm and pack their filters in the first pass, and not in
/// each. The outputs are the layer's own, to the bit. On Cpu the packed filters take up to four
/// times the memory of the weights. Threads with a backend each can share one.
template <Backend B, Real T = float>
class PreparedLayer {
 public:
  /// Takes over a layer, or a std::unique_ptr to one. It throws if the layer is not initialised, or
  /// shares layers with a live network through Sequential::part(). Do not change the weights
  /// through anything that you kept from before: a ParameterList, an optimiser, or a reference to a
  /// layer.
  template <class Made>
    requires std::derived_from<Made, Layer<B, T>> ||
             std::convertible_to<Made, std::unique_ptr<Layer<B, T>>>
  explicit PreparedLayer(Made layer) : layer_(detail::boxed(std::move(layer))) {
    detail::LayerInternals::require_initialised(*layer_);
    auto const* const series = dynamic_cast<Sequential<B, T> const*>(layer_.get());
    detail::require(series == nullptr || !series->shares_layers(),
                    "PreparedLayer: the network shares layers with another, which could change "
                    "their weights; use end_at() in place of part(), or destroy the other first");
  }

  [[nodiscard]] Layer<B, T> const& layer() const { return *layer_; }

  /// As Layer::forward(), in a pass of inference.
  In<B, T, 4> forward(In<B, T, 4> input, Pass<B>& pass) const {
    detail::require(!pass.is_training(), "PreparedLayer: it only infers; use inference_pass()");
    detail::KeepingFilters<B> const keeping(pass, filters_.get());
    return layer_->forward(input, pass);
  }

 private:
  std::unique_ptr<Layer<B, T> const> layer_;
  std::unique_ptr<detail::KeptFilters<B>> filters_ = std::make_unique<detail::KeptFilters<B>>();
};

}  // namespace ccnn
