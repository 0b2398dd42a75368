// Means, clusters and streams of subspaces, in the manner of bind_geometry.hpp.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bind_geometry.hpp"
#include "grassmann/manifold/matrix_means.hpp"
#include "grassmann/svd/tracker.hpp"

namespace binding {

using Weights =
    std::optional<nb::ndarray<double const, nb::ndim<1>, nb::c_contig, nb::device::cpu>>;

void require_listed_bases(ccnn::Cpu& backend, std::string_view name, auto bases) {
  require(bases.extent(0) > 0, name, ": there are no subspaces in bases");
  core::require_bases(backend, name, bases, [](Index n) { return core::text("matrix ", n); });
}

nb::object mean_of(int threads, std::string_view name, nb::handle given, Weights const& weights,
                   auto const& find) {
  auto const fill = [&](ccnn::Cpu& backend, auto mean, auto bases) {
    require_listed_bases(backend, name, bases);
    std::vector<double> shares;
    if (weights)
      shares = core::shares_of(name, {weights->data(), weights->data() + weights->size()},
                               bases.extent(0));
    find(backend, bases, shares, mean);
  };
  return reduce_batches(threads, [](auto bases) { return bases[0].shape(); }, fill, Buffer(given));
}

/// Writes the labels, and returns the centres.
inline nb::object k_means(int threads, nb::handle given, HostArray<std::int32_t, 1> const& labels,
                          Index clusters, std::uint64_t seed, Index restarts, Index iterations) {
  auto const run = [&]<class T>(ccnn::View<T const, 3> bases) {
    core::require_clusters(clusters, bases.extent(0));
    Index const extents[] = {clusters, bases.extent(1), bases.extent(2)};
    NewArray<T> const centres(extents);
    {
      nb::gil_scoped_release const released;
      require_listed_bases(backend_with(threads), "k_means", bases);
      grassmann::k_means(backend_with(threads), bases, view_of(labels),
                         ccnn::View<T, 3>(centres.data(), bases.shape().with(0, clusters)),
                         {seed, restarts, iterations});
    }
    return centres.result();
  };
  return with_views(run, Buffer(given));
}

inline void bind_means(nb::module_& module) {
  module.def(
      "projection_mean",
      [](int threads, nb::handle bases, Weights const& weights) {
        return mean_of(threads, "projection_mean", bases, weights, core::by_projection(nullptr));
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def(
      "karcher_mean",
      [](int threads, nb::handle bases, Weights const& weights, double tolerance,
         Index iterations) {
        return mean_of(threads, "karcher_mean", bases, weights,
                       core::by_karcher({tolerance, iterations}, nullptr));
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  module.def("k_means", k_means);
}

/// The interpreter's lock is kept, since a tracker is not safe to share.
inline void bind_tracker(nb::module_& module) {
  using Tracker = grassmann::SubspaceTracker<double>;
  auto const taking_columns = [](auto action) {
    return [action](Tracker& tracker, nb::handle given) {
      auto const run = [&]<class T>(ccnn::View<T const, 3> columns) {
        using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
        action(tracker, Eigen::Map<Eigen::MatrixX<T> const, 0, Strides>(
                            columns.data(), columns.extent(1), columns.extent(2),
                            Strides(columns.stride(2), columns.stride(1))));
        return nb::bool_(true);
      };
      Buffer const buffer(given);
      return buffer.is_batch() ? nb::none() : with_views(run, buffer);
    };
  };
  nb::class_<Tracker>(module, "SubspaceTracker")
      .def(nb::init<Index, Index, double>())
      .def("update",
           taking_columns([](Tracker& tracker, auto const& columns) { tracker.update(columns); }))
      .def("restart",
           taking_columns([](Tracker& tracker, auto const& columns) { tracker.restart(columns); }))
      .def("basis",
           [](Tracker const& tracker) {
             Eigen::MatrixXd const basis = tracker.basis();
             Index const extents[] = {basis.rows(), basis.cols()};
             NewArray<double> const array(extents);
             Eigen::Map<Eigen::MatrixXd>(array.data(), basis.cols(), basis.rows()) =
                 basis.transpose();
             return array.result();
           })
      .def("singular_values", [](Tracker const& tracker) {
        Eigen::VectorXd const values = tracker.singular_values();
        return std::vector<double>(values.begin(), values.end());
      });
}

}  // namespace binding
