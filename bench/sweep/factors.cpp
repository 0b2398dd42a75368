// ccnn's truncated SVD and top eigenpairs, batched and on Eigen matrices.
#include "grassmann/svd/matrix_decompositions.hpp"
#include "on_matrices.hpp"
#include "on_views.hpp"

namespace sweep {
namespace {

template <class T>
void time_batched(Work& work) {
  auto& backend = one_thread();
  bool const is_svd = std::string_view(work.function).starts_with("svd");
  bool const goes_back = std::string_view(work.function).ends_with("backward");
  auto const given = [&](int place) { return view_of<T const>(work.inputs[place]); };
  ccnn::Workspace kept(backend);
  auto const output = [&](int place) {
    return goes_back ? kept.template take<T>(given(place + 1).shape())
                     : view_of<T>(work.results[place]);
  };
  auto const u = output(0);
  auto const values = output(1).rows();
  auto const v = output(2);
  auto const result = view_of<T>(work.results[0]);
  time_steps(work, [&] {
    ccnn::Workspace workspace(backend);
    if (is_svd) {
      auto const forward = grassmann::truncated_svd(backend, given(0), u, values, v, workspace);
      if (goes_back)
        grassmann::truncated_svd_backward(backend, forward, given(1), given(2).rows(), given(3),
                                          result);
    } else {
      auto const forward = grassmann::top_eigenpairs(backend, given(0), values, u, workspace);
      if (goes_back)
        grassmann::top_eigenpairs_backward(backend, forward, given(2).rows(), given(1), result);
    }
  });
}

template <class T>
void time_factors(Work& work) {
  if (std::string_view(work.form) == "batched") return time_batched<T>(work);
  using Given = Matrix<T> const&;
  OnMatrices<T> on(work);
  on.offer("svd", [&](Given a) {
    auto found = grassmann::truncated_svd(a, work.rank);
    return std::tuple(std::move(found.u), std::move(found.singular_values), std::move(found.v));
  });
  on.offer("eigh", [&](Given a) {
    auto found = grassmann::top_eigenpairs(a, work.rank);
    return std::pair(std::move(found.vectors), std::move(found.values));
  });
  on.offer("svd_backward", [](Given a, Given of_u, Given of_values, Given of_v) {
    return grassmann::truncated_svd_gradient(a, of_u, of_values, of_v);
  });
  on.offer("eigh_backward", [](Given a, Given of_u, Given of_values) {
    return grassmann::top_eigenpairs_gradient(a, of_values, of_u);
  });
}

}  // namespace
}  // namespace sweep

char const* sweep_time(sweep::Work* work) {
  return sweep::serve(*work, sweep::time_factors<float>, sweep::time_factors<double>);
}
