// Means and clusters of subspaces, in the manner of bind_geometry.hpp.
#pragma once

#include <nanobind/stl/optional.h>

#include "bind_geometry.hpp"
#include "grassmann/manifold/k_means.hpp"
#include "grassmann/manifold/matrix_means.hpp"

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
  module.def(
      "check_mean",
      [](int threads, nb::handle bases, Weights const& weights) {
        mean_of(threads, "projection_mean", bases, weights, [](auto&&... /*checked*/) {});
      },
      nb::arg(), nb::arg(), nb::arg().none());
  module.def("k_means", k_means);
}

}  // namespace binding
