// The features of each class, added up or averaged.
#pragma once

#include "grassmann/heads/kind.hpp"
#include "grassmann/manifold/mean.hpp"
#include "grassmann/nn/pooling.hpp"

namespace grassmann::detail {

/// (classes, size), over all processes. `centre` (size), if given, is taken from each sample first.
template <Backend B>
ccnn::TensorOn<B, float, 2> sums_by_class(TrainingFeatures<B> const& features, Index classes,
                                          Index size, std::optional<In<B, float, 1>> centre = {}) {
  B& backend = features.backend;
  auto sums = ccnn::zeros<float>(backend, Shape{classes, size});
  features.for_each([&](ccnn::Batch<B> const& batch, ccnn::Pass<B>& /*pass*/) {
    auto const labels = ccnn::download(backend, batch.labels);
    for (Index n = 0; n < labels.size(); ++n) {
      auto const sum = sums.view().slice(0, labels(n), 1);
      ccnn::assign(backend, sum, sum + batch.images.rows()[n]);
      if (centre) ccnn::assign(backend, sum, sum - *centre);
    }
  });
  if (features.processes != nullptr) features.processes->sum(backend, sums.view().flat());
  return sums;
}

/// The projection mean of each class's subspaces, over all processes: (classes, channels, rank).
template <Backend B>
ccnn::TensorOn<B, float, 3> mean_subspaces(TrainingFeatures<B> const& subspaces, Index classes,
                                           Index channels, Index rank) {
  SecondMoments<B> moments(subspaces.backend, channels, classes);
  subspaces.for_each([&](ccnn::Batch<B> const& batch, ccnn::Pass<B>& /*pass*/) {
    moments.add(detail::as_matrices(batch.images), batch.labels);
  });
  return moments.top(rank, subspaces.processes);
}

}  // namespace grassmann::detail
