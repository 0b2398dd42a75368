// The rows of bench_routing: each routing strategy's time and error.
#pragma once

#include "harness.hpp"
#include "tree_step.hpp"

namespace bench {

/// The error is that of the first convolution's gradient, against the same step in double.
template <class T, class B>
void time_tree_step(benchmark::State& state, B& backend, TreeCase const& chosen) {
  TreeStep<B, T> step(backend, chosen);
  auto const found = step.root_gradient();
  auto sgd = step.make_sgd();
  time_steps(state, backend, [&] { step.train(&sgd); });
  auto const exact = TreeStep<B, double>(backend, chosen).root_gradient();
  state.counters["error"] = relative_error(backend, found, exact);
  state.counters["multiply_adds"] = static_cast<double>(step.model.multiply_adds({1, 32, 32, 1}));
}

template <class T, class B>
void time_tree_inference(benchmark::State& state, B& backend, TreeCase const& chosen) {
  TreeStep<B, T> const step(backend, chosen);
  ccnn::TensorOn<B, T, 4> found(backend, step.model.output_shape({chosen.batch, 32, 32, 1}));
  ccnn::TensorOn<B, double, 4> exact(backend, found.shape());
  time_steps(state, backend, [&] { step.infer(found); });
  TreeStep<B, double>(backend, chosen).infer(exact);
  state.counters["error"] = relative_error(backend, found, exact);
  state.counters["multiply_adds"] = static_cast<double>(step.model.multiply_adds({1, 32, 32, 1}));
}

/// Registers step/ and infer/PLACE/STRATEGY/MODEL/batch:N, where MODEL is tree or cnn20.
template <class T>
void add_routing(std::string const& place, Options const& options, auto make_backend) {
  using ccnn::RoutingStrategy;
  auto const add_model = [&](std::string const& name, TreeCase chosen) {
    for (Index const batch : options.batches_or({250, 1000})) {
      chosen.batch = batch;
      add(text("step/", place, '/', name, "/batch:", batch), make_backend,
          [=](benchmark::State& state, auto& backend) {
            time_tree_step<T>(state, backend, chosen);
          });
    }
    chosen.batch = 1;
    add(text("infer/", place, '/', name, "/batch:1"), make_backend,
        [=](benchmark::State& state, auto& backend) {
          time_tree_inference<T>(state, backend, chosen);
        });
  };
  add_model("fused/tree", {options.depth, RoutingStrategy::fused, 0, options.imbalance});
  add_model("gather/tree", {options.depth, RoutingStrategy::gather, 0, options.imbalance});
  add_model("masked/tree", {options.depth, RoutingStrategy::masked, 0, options.imbalance});
  add_model("fused/cnn20", {1, RoutingStrategy::fused, 0});
}

}  // namespace bench
