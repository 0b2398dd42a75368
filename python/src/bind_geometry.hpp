// The geometry, on batches of matrices (n, c, k). Each function takes the threads, then an array
// for its result, then its arguments. Those go through the checks of the functions on Eigen
// matrices.
#pragma once

#include <vector>

#include "common.hpp"
#include "grassmann/manifold/matrices.hpp"
#include "grassmann/manifold/matrix_geometry.hpp"
#include "grassmann/manifold/matrix_means.hpp"

namespace binding {

template <ccnn::Real T>
Eigen::MatrixX<T> matrix_of(ccnn::View<T const, 2> view) {
  return Eigen::MatrixX<T>::NullaryExpr(view.extent(0), view.extent(1), view);
}

template <ccnn::Real T>
std::vector<Eigen::MatrixX<T>> matrices_of(ccnn::View<T const, 3> batch) {
  std::vector<Eigen::MatrixX<T>> matrices;
  matrices.reserve(static_cast<std::size_t>(batch.extent(0)));
  for (Index n = 0; n < batch.extent(0); ++n) matrices.push_back(matrix_of(batch[n]));
  return matrices;
}

/// results[n] = function(batches[n]...), which gives a matrix, a column or a number.
template <ccnn::Real T>
void map_matrices(int threads, HostArray<T, 3> const& results, auto const& function,
                  auto const&... batches) {
  auto const targets = view_of(results);
  Index const count = targets.extent(0);
  require(((view_of(batches).extent(0) == count) && ...), "the batches differ in length");
  auto const fill = [&](ccnn::Cpu& backend, Index n) {
    auto const result = function(matrix_of(view_of(batches)[n])...);
    if constexpr (std::is_arithmetic_v<decltype(result)>) {
      ccnn::assign(backend, targets[n], result);
    } else {
      ccnn::assign(backend, targets[n], ccnn::view_of(result));
    }
  };
  ccnn::detail::on_thread_backends(
      backend_with(threads), count, [&](ccnn::Cpu& backend, Index begin, Index end) {
        for (Index n = begin; n < end; ++n) try {
            fill(backend, n);
          } catch (ccnn::Error const& error) {
            if (count == 1) throw;
            ccnn::detail::fail(error.what(), " (item ", n, " of the batch)");
          }
      });
}

template <ccnn::Real T>
void require_bases(std::string_view operation, std::string_view name,
                   ccnn::View<T const, 3> batch) {
  for (Index n = 0; n < batch.extent(0); ++n) {
    grassmann::detail::require_basis(operation, ccnn::detail::text(name, '[', n, ']'),
                                     matrix_of(batch[n]));
  }
}

template <ccnn::Real T>
void bind_geometry(nb::module_& module) {
  using Given = HostArray<T const, 3> const&;
  using Result = HostArray<T, 3> const&;
  using OneResult = HostArray<T, 2> const&;
  using Matrix = Eigen::MatrixX<T>;
  auto const define = [&](char const* name, auto function) {
    module.def(name, function, nb::call_guard<nb::gil_scoped_release>());
  };

  auto const of_pairs = [&](char const* name, auto function) {
    define(name, [function](int threads, Result results, Given a, Given b) {
      map_matrices<T>(threads, results, function, a, b);
    });
  };
  of_pairs("projection_distance", grassmann::projection_distance<Matrix, Matrix>);
  of_pairs("geodesic_distance", grassmann::geodesic_distance<Matrix, Matrix>);
  of_pairs("principal_angles", grassmann::principal_angles<Matrix, Matrix>);
  of_pairs("log_map", grassmann::log_map<Matrix, Matrix>);

  auto const of_all_pairs = [&](char const* name, auto batched) {
    define(name, [name, batched](int threads, OneResult distances, Given a, Given b) {
      require_bases(name, "a", view_of(a));
      require_bases(name, "b", view_of(b));
      batched(backend_with(threads), view_of(a), view_of(b), view_of(distances));
    });
  };
  of_all_pairs("pairwise_projection_distances", [](auto& on, auto... arrays) {
    grassmann::pairwise_projection_distances(on, arrays...);
  });
  of_all_pairs("pairwise_geodesic_distances", [](auto& on, auto... arrays) {
    grassmann::pairwise_geodesic_distances(on, arrays...);
  });

  // The manifold and the retraction come as their places in the library's enumerations.
  auto const of_vectors = [&](char const* name, auto function) {
    define(name, [function](int threads, Result results, Given points, Given vectors, int manifold,
                            int kind) {
      auto const at = [&](Matrix const& point, Matrix const& vector) {
        return function(point, vector, grassmann::Geometry{manifold}, grassmann::Retraction{kind});
      };
      map_matrices<T>(threads, results, at, points, vectors);
    });
  };
  of_vectors("retract", grassmann::retract<Matrix, Matrix>);
  of_vectors("exp_map", [](auto const& point, auto const& tangent, auto manifold, auto /*kind*/) {
    return grassmann::exp_map(point, tangent, manifold);
  });
  of_vectors("project_to_tangent",
             [](auto const& point, auto const& vector, auto manifold, auto /*kind*/) {
               return grassmann::project_to_tangent(point, vector, manifold);
             });

  define("orthonormalised", [](int threads, Result results, Given matrices) {
    map_matrices<T>(threads, results, grassmann::orthonormalised<Matrix>, matrices);
  });
  define("projection_mean", [](int threads, OneResult mean, Given bases) {
    Matrix const found = grassmann::projection_mean(matrices_of(view_of(bases)));
    ccnn::assign(backend_with(threads), view_of(mean), ccnn::view_of(found));
  });
  define("karcher_mean",
         [](int threads, OneResult mean, Given bases, double tolerance, Index iterations) {
           Matrix const found =
               grassmann::karcher_mean(matrices_of(view_of(bases)), {tolerance, iterations});
           ccnn::assign(backend_with(threads), view_of(mean), ccnn::view_of(found));
         });
}

}  // namespace binding
