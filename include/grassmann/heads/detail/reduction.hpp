// The reduction of a map's channels, for the heads whose cost grows as their square.
#pragma once

#include "ccnn/nn/conv2d.hpp"
#include "grassmann/heads/kind.hpp"
#include "grassmann/manifold/mean.hpp"
#include "grassmann/nn/pooling.hpp"
#include "grassmann/nn/projection.hpp"

namespace grassmann::detail {

inline constexpr Index channels_from_scratch = 32;

/// A head's own options, and those of its reduction.
inline ccnn::Settings with_reduction(Index usual_channels, ccnn::Settings options = {}) {
  options.insert({{"channels", text(usual_channels, ", or from scratch ", channels_from_scratch)},
                  {"reduction", "projection"},
                  {"projection_start", "pca"},
                  {"fixed_projection", ""}});
  return options;
}

/// PCA about the origin, of the maps after the layers that come before the projection.
template <Backend B>
void start_at_principal_directions(Projection<B>& projection, Index from, Index to,
                                   std::vector<ccnn::Layer<B> const*> const& before,
                                   TrainingFeatures<B> const& maps) {
  SecondMoments<B> moments(maps.backend, from);
  maps.for_each([&](ccnn::Batch<B> const& batch, ccnn::Pass<B>& pass) {
    auto features = batch.images;
    for (auto const* const layer : before) features = layer->forward(features, pass);
    moments.add(detail::as_maps(features));
  });
  auto const directions = moments.top(to, maps.processes);
  projection.start_from(maps.backend, directions);
}

/// Appends the reduction to the head's pooling, unless the map has few enough channels already.
/// Returns the channels after it.
template <Backend B>
Index add_reduction(Head<B>& head, HeadRequest const& request, Index usual_channels,
                    bool through_svd = false) {
  HeadOptions const& options = request.options;
  Index const from = request.map[3];
  Index const to = options.channels.value_or(
      std::min(request.from_scratch ? channels_from_scratch : usual_channels, from));
  require(to <= from, "`channels` is ", to, ", but the backbone gives only ", from);
  if (to == from) return to;
  if (options.reduction == HeadOptions::Reduction::conv) {
    head.pooling.add("reduce", ccnn::Conv2d<B>({.from = from, .to = to, .kernel = 1}));
    return to;
  }
  std::vector<ccnn::Layer<B> const*> before;
  for (auto const& name : head.pooling.names()) before.push_back(&head.pooling[name]);
  auto* const projection = &head.pooling.add(
      "reduce", Projection<B>({.from = from, .to = to, .through_svd = through_svd}));
  if (options.projection_start.value_or(through_svd ? HeadOptions::Start::random
                                                    : HeadOptions::Start::from_data) ==
      HeadOptions::Start::from_data) {
    head.start_pooling = [=](TrainingFeatures<B> const& maps) {
      start_at_principal_directions(*projection, from, to, before, maps);
    };
  }
  return to;
}

}  // namespace grassmann::detail
