// The backend of plain loops: the definition of each primitive, and the oracle for the others.
#pragma once

#include "ccnn/backend/detail/host_memory.hpp"
#include "ccnn/backend/detail/team.hpp"
#include "ccnn/backend/reference/detail/jacobi.hpp"

namespace ccnn {

/// A slow backend on one thread, to test the others against.
class Reference : public detail::HostBackend {
 public:
  using Tuning = tuning::None;
  static constexpr std::string_view name = "reference";

  Reference() : HostBackend(/*recycle_workspace=*/false) {}

  template <class Kernel>
  static void for_each(Index rows, Index columns, Kernel const& kernel) {
    for (Index row = 0; row < rows; ++row) {
      for (Index column = 0; column < columns; ++column) kernel(row, column);
    }
  }

  template <class Kernel>
  static void reduce(Index outputs, Index terms, Kernel const& kernel) {
    for (Index output = 0; output < outputs; ++output) {
      decltype(kernel.term(output, terms)) sum = 0;
      for (Index index = 0; index < terms; ++index) sum += kernel.term(output, index);
      kernel.store(output, sum);
    }
  }

  template <class Kernel>
  static void for_each_team(Teams teams, Kernel const& kernel) {
    Allocation const shared = allocate(teams.shared_bytes);
    for (Index index = 0; index < teams.count; ++index) {
      detail::SoloTeam<Reference> team(index, shared.get());
      kernel(team);
    }
  }

  template <Real T>
  static void matmul(View<T const, 3> a, View<T const, 3> b, View<T, 3> c, Product product) {
    for (Index n = 0; n < c.extent(0); ++n) {
      for (Index i = 0; i < c.extent(1); ++i) {
        for (Index j = 0; j < c.extent(2); ++j) {
          double sum = 0;
          for (Index k = 0; k < a.extent(2); ++k) sum += double{a(n, i, k)} * b(n, k, j);
          c(n, i, j) = static_cast<T>(product.scale * sum + (product.accumulate ? c(n, i, j) : 0));
        }
      }
    }
  }

  template <Real T>
  static void top_eigenpairs(View<T const, 3> matrices, View<T, 2> values, View<T, 3> vectors) {
    for (Index n = 0; n < matrices.extent(0); ++n) {
      detail::jacobi_eigenpairs(matrices[n], values[n], vectors[n]);
    }
  }
};

static_assert(Backend<Reference>);

}  // namespace ccnn
