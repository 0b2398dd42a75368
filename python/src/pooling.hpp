// The two passes of pooling on any backend, with the precision and the solver chosen at run time.
#pragma once

#include <string_view>
#include <type_traits>

#include "grassmann/svd/detail/packed.hpp"
#include "passes.hpp"

namespace binding {

/// What the forward pass leaves for the backward one.
struct Pooled {
  bool in_double;
  std::string_view solver;
  Array<3> maps;
  Array<3> bases;
  Array<2> state;
};

struct Forward {
  Pooled pooled;
  Array<2> values;  ///< It may be empty, and so may the next.
  Array<1> status;

  template <class Solver, ccnn::Real T>
  void run(auto& on) const {
    ccnn::Workspace scratch(on);
    auto const count = pooled.maps.shape[0];
    auto const statuses = status.shape[0] == count
                              ? status.on<grassmann::Status>(on)
                              : scratch.template take<grassmann::Status>(count);
    grassmann::detail::pool_packed<Solver>(on, pooled.maps.on<T>(on), pooled.bases.on<T>(on),
                                           values.on<T>(on), statuses.data(),
                                           pooled.state.on<double>(on));
    grassmann::detail::checked_statuses("top_subspace", "", on, statuses);
  }
};

struct Backward {
  Pooled pooled;
  Array<3> bases_gradient;
  Array<2> values_gradient;
  Array<3> maps_gradient;

  template <class Solver, ccnn::Real T>
  void run(auto& on) const {
    grassmann::detail::pool_packed_backward<Solver>(
        on, pooled.maps.on<T>(on), pooled.bases.on<T>(on), pooled.state.on<double>(on),
        bases_gradient.on<T>(on), values_gradient.on<T>(on), maps_gradient.on<T>(on));
  }
};

template <ccnn::Backend B, class Pass>
  requires requires(Pass pass) { pass.pooled; }
void run_pass(B& backend, Pass const& pass) {
  auto const with = [&]<class Solver>(std::type_identity<Solver> /*solver*/) {
    if (pass.pooled.in_double) return pass.template run<Solver, double>(backend);
    pass.template run<Solver, float>(backend);
  };
  std::string_view const name = pass.pooled.solver;
  if (name == "top_k") return with(std::type_identity<grassmann::TopK>());
  if (name == "gram_eigen") return with(std::type_identity<grassmann::GramEigen<>>());
  if (name == "jacobi") return with(std::type_identity<grassmann::Jacobi<>>());
  ccnn::detail::require(name == "auto", "grassmann_pool: there is no solver \"", name, '"');
  with(std::type_identity<grassmann::detail::DefaultSolver<B>>());
}

}  // namespace binding
