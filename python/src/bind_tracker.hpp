// The class SubspaceTracker. Its methods return None for what is not a matrix of float or double.
#pragma once

#include <nanobind/stl/vector.h>

#include "buffers.hpp"
#include "grassmann/svd/matrix_tracker.hpp"

namespace binding {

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
