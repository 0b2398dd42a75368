// The two passes of pooling on any backend, with the precision and the solver chosen at run time.
// Nothing here knows Python, so that nvcc need not compile nanobind.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "grassmann/svd/detail/packed.hpp"

namespace binding {

/// An array in either kind of memory, whose type was checked.
template <int Rank>
struct Array {
  void* data = nullptr;
  ccnn::Shape<Rank> shape{};
  ccnn::Shape<Rank> strides{};

  template <class T, ccnn::Backend B>
  [[nodiscard]] ccnn::Out<B, T, Rank> on(B& /*backend*/) const {
    return {static_cast<T*>(data), shape, strides};
  }
};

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

template <ccnn::Backend B>
void run_pass(B& backend, auto const& pass) {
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

/// A GPU and one of its streams.
using CudaPlace = std::pair<int, std::uintptr_t>;

void run_on_cuda(CudaPlace place, Forward const& pass);
void run_on_cuda(CudaPlace place, Backward const& pass);
void release_cuda_memory();

}  // namespace binding
