// Pooling, on the user's maps or on rectified normal ones, channels first.
#pragma once

#include "grassmann/grassmann.hpp"
#include "harness.hpp"

namespace bench {

template <class B, class T>
struct PoolingArrays {
  ccnn::TensorOn<B, T, 3> maps, maps_gradient, subspaces, gradient;

  /// The values are the same in either precision, and the first samples' in any batch.
  PoolingArrays(B& backend, Options const& options, ccnn::Shape<3> shape)
      : maps(backend, shape),
        maps_gradient(backend, shape),
        subspaces(backend, shape.with(2, options.rank)),
        gradient(backend, subspaces.shape()) {
    ccnn::TensorOn<B, float, 3> draws(backend, shape);
    ccnn::fill_normal(backend, draws.view(), ccnn::Random(1));
    ccnn::assign(backend, maps, maximum(draws, 0));
    draws = {backend, gradient.shape()};
    ccnn::fill_normal(backend, draws.view(), ccnn::Random(2));
    ccnn::assign(backend, gradient, draws);
    if (options.given.size() == 0) return;
    auto const given = ccnn::upload(backend, options.given);
    for (Index n = 0; n < shape[0]; ++n)
      ccnn::assign(backend, maps.view()[n], given.view()[n % given.extent(0)]);
  }

  template <class Solver>
  void pool(B& backend, bool backward) {
    ccnn::Workspace workspace(backend);
    auto const forward =
        grassmann::top_subspace<Solver>(backend, maps, subspaces.view(), workspace);
    if (backward)
      grassmann::top_subspace_backward(backend, forward, gradient, maps_gradient.view());
  }
};

/// The worst errors against a full eigendecomposition in double: over all of the user's maps, or
/// for the first of the generated ones, which are alike.
template <class B, class T>
void add_errors(benchmark::State& state, B& backend, Options const& options,
                PoolingArrays<B, T> const& arrays, bool backward) {
  Index const count = std::clamp<Index>(options.given.extent(0), 1, arrays.maps.extent(0));
  PoolingArrays<B, double> exact(backend, options, arrays.maps.shape().with(0, count));
  exact.template pool<grassmann::GramEigen<>>(backend, backward);
  auto found = ccnn::detail::evaluate(backend, exact.subspaces);
  ccnn::assign(backend, found, arrays.subspaces.view().slice(0, 0, count));
  ccnn::TensorOn<B, double, 1> distances(backend, {count});
  grassmann::projection_distance(backend, exact.subspaces, found, distances.view());
  auto const keep_worst = [&](char const* name, double error) {
    double& worst = state.counters[name].value;
    if (std::isnan(error) || error > worst) worst = error;
  };
  for (Index n = 0; n < count; ++n) {
    keep_worst("error", std::sqrt(ccnn::total(backend, distances.view().slice(0, n, 1))));
    if (backward)
      keep_worst("gradient_error", relative_error(backend, arrays.maps_gradient.view()[n],
                                                  exact.maps_gradient.view()[n]));
  }
}

template <class Solver, class T, class B>
void time_pooling(benchmark::State& state, B& backend, Options const& options, ccnn::Shape<3> shape,
                  bool backward) {
  PoolingArrays<B, T> arrays(backend, options, shape);
  time_steps(state, backend, [&] { arrays.template pool<Solver>(backend, backward); });
  add_errors(state, backend, options, arrays, backward);
}

/// Registers forward/ and, with the backward pass, pool/PLACE/METHOD/CxHW/batch:N.
template <class Solver, class T>
void add_pooling(std::string const& place, std::string const& method, Options const& options,
                 std::vector<Index> const& usual_batches, auto make_backend) {
  for (auto const& map : options.maps) {
    for (Index const batch : options.batches_or(usual_batches)) {
      for (bool const backward : {true, false}) {
        add(text(backward ? "pool/" : "forward/", place, '/', method, '/', map[0], 'x', map[1],
                 "/batch:", batch),
            make_backend, [=, &options](benchmark::State& state, auto& backend) {
              time_pooling<Solver, T>(state, backend, options, {batch, map[0], map[1]}, backward);
            });
      }
    }
  }
}

/// The solvers that every backend has.
template <class T>
void add_solvers(std::string const& place, Options const& options,
                 std::vector<Index> const& batches, auto make_backend) {
  add_pooling<grassmann::GramEigen<T>, T>(place, "gram_eigen", options, batches, make_backend);
  add_pooling<grassmann::Jacobi<T>, T>(place, "jacobi", options, batches, make_backend);
}

}  // namespace bench
