// Pooling, forward and backward, on rectified normal maps in float, channels first.
#pragma once

#include "grassmann/grassmann.hpp"
#include "harness.hpp"

namespace bench {

inline constexpr ccnn::Index rank = 16;
inline constexpr ccnn::Shape<2> map_shapes[] = {
    {64, 196}, {64, 784}, {256, 49}, {256, 784}, {512, 784}};

template <class Solver, class B>
void time_pooling(benchmark::State& state, B& backend, ccnn::Shape<3> shape) {
  ccnn::Workspace memory(backend);
  auto const maps = memory.template take<float>(shape);
  auto const maps_gradient = memory.template take<float>(shape);
  auto const subspaces = memory.template take<float>(shape.with(2, rank));
  auto const gradient = memory.template take<float>(subspaces.shape());
  ccnn::fill_normal(backend, maps, ccnn::Random(1));
  ccnn::assign(backend, maps, maximum(maps, 0));
  ccnn::fill_normal(backend, gradient, ccnn::Random(2));
  time_steps(state, backend, [&] {
    ccnn::Workspace workspace(backend);
    auto const forward = grassmann::top_subspace<Solver>(backend, maps, subspaces, workspace);
    grassmann::top_subspace_backward(backend, forward, gradient, maps_gradient);
  });
}

/// Registers pool/PLACE/METHOD/CxHW/batch:N.
template <class Solver, class MakeBackend>
void add_pooling(std::string const& place, std::string const& method, ccnn::Shape<2> map,
                 ccnn::Index batch, MakeBackend make_backend) {
  add("pool/" + place + "/" + method + "/" + std::to_string(map[0]) + "x" + std::to_string(map[1]) +
          "/batch:" + std::to_string(batch),
      [=](benchmark::State& state) {
        auto backend = make_backend();
        time_pooling<Solver>(state, backend, {batch, map[0], map[1]});
      });
}

}  // namespace bench
