// The geometry, with the checks of the functions on Eigen matrices. Each function takes the
// threads, its arrays and its options, and returns a new array. It returns None unless the arrays
// are matrices (c, k) or batches (n, c, k) of one type and fitting sizes, which Python then makes
// them.
#pragma once

#include "buffers.hpp"
#include "grassmann/manifold/detail/checked_matrices.hpp"

namespace binding {

namespace core = grassmann::detail;
using grassmann::Geometry;

/// The projection distance as ‖R‖², where R = B − A AᵀB, with its gradients. The result's rows are
/// those of the gradient for A, those of the one for B, and one that starts with the distance.
struct DistanceWithGradients {};

template <class E>
auto compute(DistanceWithGradients /*operation*/, core::dense::Scratch<E> scratch,
             ccnn::View<E, 2> const& result, ccnn::View<E, 2> const& a, ccnn::View<E, 2> const& b) {
  using namespace core::dense;
  Index const c = a.extent(0);
  Index const k = a.extent(1);
  TwoSubspaces<E> const pair(scratch, a, b);
  auto const residual = pair.residual(scratch);
  for (Index j = 0; j < k; ++j) result(2 * c, j) = j == 0 ? squared_norm(residual) : E{};
  scale(residual, constant<E>(2));
  multiply(residual, pair.overlap.transposed(), block(result, 0, 0, c, k), -1);
  copy(residual, block(result, c, 0, c, k));
  return for_all<E>();
}

/// What an operation gives for each sample.
enum class Gives { number, row, matrix, two_matrices_and_a_row };

template <class Checked, class... Buffers>
nb::object map_over(int threads, Gives gives, Checked const& checked, Buffers const&... buffers) {
  bool const is_batch = (buffers.is_batch() || ...);
  auto const run = [&]<class T>(ccnn::View<T const, 3> first, auto... others) -> nb::object {
    if (!Checked::takes_any_ranks && ((others.extent(2) != first.extent(2)) || ...))
      return nb::none();
    Index count = first.extent(0);
    ((count = count == 1 ? others.extent(0) : count), ...);
    for (auto* const view : {&first, &others...}) {
      if (view->extent(0) == 1) *view = (*view)[0].repeated(count);
      if (view->extent(0) != count) return nb::none();
    }
    if (count > 0) checked.require_shapes(first[0].shape(), others[0].shape()...);
    Index const c = first.extent(1);
    Index const rows = gives == Gives::two_matrices_and_a_row ? 2 * c + 1
                       : gives == Gives::matrix               ? c
                                                              : 1;
    Index const columns =
        gives == Gives::number ? 1 : std::min({first.extent(2), others.extent(2)...});
    Index const extents[] = {count, gives == Gives::row ? columns : rows, columns};
    auto const axes = std::span(extents).first(gives == Gives::number ? 1
                                               : gives == Gives::row  ? 2
                                                                      : 3);
    NewArray<T> const array(axes.subspan(is_batch ? 0 : 1));
    ccnn::View<T, 3> const results(array.data(), {count, rows, columns});
    auto const otherwise = [&](ccnn::Cpu& own, Index n) {
      try {
        checked.template examine_and_run<T>(own, results[n], first[n], others[n]...);
      } catch (ccnn::Error const& error) {
        if (count == 1) throw;
        ccnn::detail::fail(error.what(), " (item ", n, " of the batch)");
      }
    };
    {
      nb::gil_scoped_release const released;
      core::dense::for_each_sample<T>(backend_with(threads), checked, otherwise, results, first,
                                      others...);
    }
    return array.result();
  };
  return with_views(run, buffers...);
}

/// fill(backend, result, views...) writes a matrix of the shape that shape_of(views...) gives.
nb::object reduce_batches(int threads, auto const& shape_of, auto const& fill,
                          auto const&... buffers) {
  if (!(buffers.is_batch() && ...)) return nb::none();
  auto const run = [&]<class T>(ccnn::View<T const, 3> first, auto... others) {
    ccnn::Shape<2> const shape = shape_of(first, others...);
    Index const extents[] = {shape[0], shape[1]};
    NewArray<T> const array(extents);
    {
      nb::gil_scoped_release const released;
      fill(backend_with(threads), ccnn::View<T, 2>(array.data(), shape), first, others...);
    }
    return array.result();
  };
  return with_views(run, buffers...);
}

inline void bind_pairs(nb::module_& module) {
  auto const of_pairs = [&](char const* name, std::string_view known_as, Gives gives,
                            auto operation) {
    auto const run = [=](int threads, nb::handle a, nb::handle b, double tolerance) {
      return map_over(threads, gives, core::of_two_bases(known_as, operation, tolerance), Buffer(a),
                      Buffer(b));
    };
    module.def(name, run, nb::arg(), nb::arg(), nb::arg(),
               nb::arg("tolerance") = core::orthonormal_tolerance);
  };
  of_pairs("projection_distance", "projection_distance", Gives::number, core::ProjectionDistance{});
  of_pairs("projection_distance_by_residual", "projection_distance", Gives::number,
           core::ProjectionDistance{core::ProjectionDistance::Formula::residual});
  of_pairs("projection_distance_with_gradients", "projection_distance",
           Gives::two_matrices_and_a_row, DistanceWithGradients{});
  of_pairs("geodesic_distance", "geodesic_distance", Gives::number, core::GeodesicDistance{});
  of_pairs("principal_angles", "principal_angles", Gives::row, core::PrincipalAngles{});
  of_pairs("log_map", "log_map", Gives::matrix, core::Logarithm{});

  auto const of_all_pairs = [&](char const* name, auto batched) {
    auto const run = [=](int threads, nb::handle first, nb::handle second, double tolerance) {
      auto const fill = [&](ccnn::Cpu& backend, auto distances, auto a, auto b) {
        core::require_bases(
            backend, name, a, [](Index n) { return core::text("a[", n, ']'); }, tolerance);
        core::require_bases(
            backend, name, b, [](Index n) { return core::text("b[", n, ']'); }, tolerance);
        batched(backend, a, b, distances);
      };
      auto const shape_of = [](auto... batches) { return ccnn::Shape{batches.extent(0)...}; };
      return reduce_batches(threads, shape_of, fill, Buffer(first), Buffer(second));
    };
    module.def(name, run, nb::arg(), nb::arg(), nb::arg(),
               nb::arg("tolerance") = core::orthonormal_tolerance);
  };
  of_all_pairs("pairwise_projection_distances", [](auto& on, auto... arrays) {
    grassmann::pairwise_projection_distances(on, arrays...);
  });
  of_all_pairs("pairwise_geodesic_distances", [](auto& on, auto... arrays) {
    grassmann::pairwise_geodesic_distances(on, arrays...);
  });
}

/// The manifold and the retraction come as their places in the library's enumerations.
inline void bind_steps(nb::module_& module) {
  using grassmann::Retraction;
  module.def("orthonormalised", [](int threads, nb::handle matrices) {
    return map_over(threads, Gives::matrix, core::checked_orthonormalisation(), Buffer(matrices));
  });
  module.def("project_to_tangent", [](int threads, nb::handle x, nb::handle v, int manifold) {
    return map_over(threads, Gives::matrix, core::checked_tangent_part(Geometry{manifold}),
                    Buffer(x), Buffer(v));
  });
  module.def("exp_map", [](int threads, nb::handle x, nb::handle h, int manifold) {
    return map_over(threads, Gives::matrix,
                    core::checked_step<Retraction::exp>("exp_map", Geometry{manifold}), Buffer(x),
                    Buffer(h));
  });
  module.def("retract", [](int threads, nb::handle x, nb::handle h, int manifold, int kind) {
    return core::with_retraction(Geometry{manifold}, Retraction{kind}, [&](auto const& step) {
      return map_over(threads, Gives::matrix, step, Buffer(x), Buffer(h));
    });
  });
}

}  // namespace binding
