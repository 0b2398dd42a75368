// ccnn's pooling, batched and on Eigen matrices.
#include "grassmann/svd/matrices.hpp"
#include "on_matrices.hpp"
#include "on_views.hpp"

namespace sweep {
namespace {

template <class T>
void time_batched(Work& work) {
  auto& backend = one_thread();
  auto const maps = view_of<T const>(work.inputs[0]);
  auto const result = view_of<T>(work.results[0]);
  if (std::string_view(work.function) == "forward")
    return time_steps(work, [&] { grassmann::top_subspace(backend, maps, result); });
  auto const gradient = view_of<T const>(work.inputs[1]);
  std::vector<T> bases(static_cast<std::size_t>(gradient.size()));
  ccnn::View<T, 3> const subspaces(bases.data(), gradient.shape());
  time_steps(work, [&] {
    ccnn::Workspace workspace(backend);
    auto const forward = grassmann::top_subspace(backend, maps, subspaces, workspace);
    grassmann::top_subspace_backward(backend, forward, gradient, result);
  });
}

template <class T>
void time_pooling(Work& work) {
  if (std::string_view(work.form) == "batched") return time_batched<T>(work);
  using Given = Matrix<T> const&;
  Index const rank = work.rank;
  OnMatrices<T> on(work);
  if (std::string_view(work.form) == "range")
    return on.offer_for_all("forward", [&](auto const& maps, auto const& /*none*/) {
      return grassmann::top_subspace(maps, rank);
    });
  on.offer("forward", [&](Given a) { return grassmann::top_subspace(a, rank); });
  on.offer("backward", [](Given a, Given g) { return grassmann::top_subspace_gradient(a, g); });
  on.offer("singular_values", [&](Given a) { return grassmann::singular_values(a, rank); });
  on.offer("top_spectrum", [&](Given a) {
    auto found = grassmann::top_spectrum(a, rank);
    return std::pair(std::move(found.subspace), std::move(found.singular_values));
  });
}

}  // namespace
}  // namespace sweep

char const* sweep_time(sweep::Work* work) {
  return sweep::serve(*work, sweep::time_pooling<float>, sweep::time_pooling<double>);
}
