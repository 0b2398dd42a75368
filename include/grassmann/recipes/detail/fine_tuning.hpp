// The part of a classifier that fine-tuning trains, behind a cache of the part that stays frozen.
#pragma once

#include "grassmann/recipes/detail/classifier_network.hpp"

namespace grassmann::detail {

/// A classifier's layers, shared and regrouped as "frozen", "thawed" and "head".
template <Backend B>
struct ThawedNetwork {
  ccnn::Sequential<B> net;

  /// `first` is the backbone's first layer to train, or empty for all of them.
  ThawedNetwork(B& backend, ccnn::Sequential<B>& whole, std::string const& first) {
    auto& features = static_cast<ccnn::Sequential<B>&>(whole["features"]);
    auto const names = features.names();
    auto at = first.empty() ? names.begin() : std::find(names.begin(), names.end(), first);
    require<ccnn::OptionError>(at != names.end(), "`finetune_from`: there is no layer \"", first,
                               "\" up to the one that is pooled; choose ", alternatives(names));
    // Caching layers that have no weights would just copy the images.
    if (at != names.begin() && features.part(names.front(), at[-1]).parameters().size() == 0)
      at = names.begin();
    net.add("frozen",
            at == names.begin() ? ccnn::Sequential<B>() : features.part(names.front(), at[-1]));
    net.add("thawed", features.part(*at, names.back()));
    net.add("head", whole.part("pooling", "classify"));
    net.initialise(backend, 0);
  }

  /// Batch norm over a small batch of one's own photos loses much of what pretraining learnt.
  void start() {
    net["frozen"].freeze();
    net["thawed"].keep_statistics();
  }

  /// The fraction of each side that a crop keeps: `wanted`, or 1 if the layers cannot take that.
  [[nodiscard]] double window(Shape<4> image, double wanted) {
    Shape<4> cropped = net["frozen"].output_shape(image);
    for (int const axis : {1, 2}) cropped[axis] = window_side(cropped[axis], wanted);
    try {
      static_cast<void>(net.part("thawed", "head").output_shape(cropped));
      return wanted;
    } catch (ShapeError const&) {
      return 1;
    }
  }
};

}  // namespace grassmann::detail
