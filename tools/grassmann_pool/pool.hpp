// Pools feature maps with the free functions, forward and, if there is a gradient, backward.
#pragma once

#include <optional>
#include <vector>

#include "ccnn/eval/stopwatch.hpp"
#include "grassmann/grassmann.hpp"
#include "support/options.hpp"

namespace tools {

template <ccnn::Real T>
struct Pool {
  struct Result {
    ccnn::Tensor<T, 3> subspaces;
    ccnn::Tensor<T, 3> maps_gradient;
    std::vector<grassmann::Status> status;
    double median_ms = 0;
  };

  ccnn::View<T const, 3> maps;                     ///< (n, c, hw)
  std::optional<ccnn::View<T const, 3>> gradient;  ///< (n, c, rank)
  Index rank;
  Index repeats;

  template <ccnn::Backend B>
  Result run(B& backend) const {
    auto const input = ccnn::upload(backend, maps);
    auto const input_gradient = ccnn::upload(backend, gradient.value_or(ccnn::View<T const, 3>()));
    ccnn::TensorOn<B, T, 3> subspaces(backend, maps.shape().with(2, rank));
    ccnn::TensorOn<B, T, 3> maps_gradient(backend, gradient ? maps.shape() : ccnn::Shape<3>());

    std::vector<grassmann::Status> status;
    ccnn::Stopwatch watch;
    for (Index repeat = 0; repeat < repeats; ++repeat) {
      ccnn::Workspace workspace(backend);
      auto const forward = grassmann::top_subspace(backend, input, subspaces.view(), workspace);
      if (gradient)
        grassmann::top_subspace_backward(backend, forward, input_gradient, maps_gradient.view());
      status = grassmann::read_status(backend, forward);
      watch.lap();
    }
    return {ccnn::download(backend, subspaces), ccnn::download(backend, maps_gradient), status,
            watch.median_ms()};
  }
};

}  // namespace tools
