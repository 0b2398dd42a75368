#include "../eigen_pooling.hpp"
#include "../model_steps.hpp"
#include "arrays.hpp"

namespace bench {
namespace {

using Matrices = ccnn::Tensor<float, 3>;

/// The loss is ‖WᵀU‖² / 2, so the maps' gradient is the same whichever basis U a solver finds.
void pool_forward_and_backward(ccnn::Cpu& backend, Settings const& settings) {
  Matrices const maps = read_given(settings, "maps");
  Matrices const weights = read_given(settings, "weights");
  Matrices maps_gradient(maps.shape());
  Matrices subspaces(weights.shape());
  Matrices gradient(weights.shape());
  Matrices cosines(weights.shape().with(1, weights.extent(2)));
  grassmann::top_subspace(backend, maps, subspaces.view());
  ccnn::matmul(backend, weights.view().transposed(), subspaces, cosines.view());
  ccnn::matmul(backend, weights, cosines, gradient.view());
  auto const step = [&] {
    ccnn::Workspace workspace(backend);
    auto const forward = grassmann::top_subspace(backend, maps, subspaces.view(), workspace);
    grassmann::top_subspace_backward(backend, forward, gradient, maps_gradient.view());
  };
  step();
  record_result(settings, maps_gradient.view());
  serve(backend, step);
}

template <class Solver>
void pool_forward(ccnn::Cpu& backend, Settings const& settings) {
  Matrices const maps = read_given(settings, "maps");
  Matrices subspaces(maps.shape().with(2, settings.integer("rank")));
  auto const step = [&] { grassmann::top_subspace<Solver>(backend, maps, subspaces.view()); };
  step();
  record_result(settings, subspaces.view());
  serve(backend, step);
}

void pool_forward_with_eigen(ccnn::Cpu& backend, Settings const& settings) {
  Matrices const maps = read_given(settings, "maps");
  Matrices subspaces(maps.shape().with(2, settings.integer("rank")));
  auto const step = [&] { pool_with_eigen(backend, maps, subspaces); };
  step();
  to_row_major(backend, subspaces);
  record_result(settings, subspaces.view());
  serve(backend, step);
}

}  // namespace

void pooling_job(ccnn::Cpu& backend, Settings const& settings) {
  if (!settings.has("solver")) return pool_forward_and_backward(backend, settings);
  settings.choice<Job>("solver", {{"top_k", pool_forward<grassmann::TopK>},
                                  {"gram_eigen", pool_forward<grassmann::GramEigen<double>>},
                                  {"jacobi", pool_forward<grassmann::Jacobi<float>>},
                                  {"eigen", pool_forward_with_eigen}})(backend, settings);
}

void manifold_job(ccnn::Cpu& backend, Settings const& settings) {
  bool const all_pairs =
      settings.choice<bool>("operation", {{"pairs", true}, {"retraction", false}});
  Bases bases(backend);
  auto const step = [&] { all_pairs ? bases.measure_all_pairs() : bases.retract(); };
  step();
  Record record;
  record.add("points", bases.points.view());
  record.add("tangents", bases.tangents.view());
  record.add("others", bases.others.view());
  all_pairs ? record.add("result", bases.distances.view())
            : record.add("result", bases.others.view());
  record.write(settings);
  serve(backend, step);
}

}  // namespace bench
