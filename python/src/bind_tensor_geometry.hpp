// The functions pull_back() and update() of a module, which write into tensors that Python made.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "common.hpp"
#include "optimisers.hpp"

namespace binding {

using Tensor = nb::ndarray<nb::ro>;
using MaybeTensor = std::optional<Tensor>;

/// Checks each tensor of a pass against the first, which is one matrix or a batch of them.
class BesideMatrices {
 public:
  explicit BesideMatrices(Tensor const& first)
      : first_(first), batch_axes_(first.ndim() == 3 ? 1 : 0) {
    if (first.dtype() != nb::dtype<double>() && first.dtype() != nb::dtype<float>())
      throw nb::type_error("ccnn: the input must be float32 or float64");
  }

  [[nodiscard]] bool in_double() const { return first_.dtype() == nb::dtype<double>(); }

  /// Numbers and rows become matrices, and None becomes empty.
  Array<3> operator()(MaybeTensor const& given) const {
    if (!given) return {};
    if (given->dtype() != first_.dtype() || given->device_type() != first_.device_type() ||
        given->device_id() != first_.device_id() || given->ndim() - batch_axes_ > 2)
      throw nb::type_error("ccnn: an array does not go with the input's type, device and axes");
    Array<3> array{const_cast<void*>(given->data()), {1, 1, 1}, {1, 1, 1}};
    for (std::size_t axis = 0; axis < given->ndim(); ++axis) {
      auto const place = static_cast<int>(axis < batch_axes_ ? 0 : axis + 3 - given->ndim());
      array.shape[place] = static_cast<Index>(given->shape(axis));
      array.strides[place] = given->stride(axis);
    }
    return array;
  }

  /// One that is to be written, with another's shape.
  [[nodiscard]] Array<3> dense_like(Array<3> const& other, MaybeTensor const& given) const {
    Array<3> const array = (*this)(given);
    require<ccnn::ShapeError>(
        !given || (array.shape == other.shape &&
                   ccnn::View<char, 3>(nullptr, array.shape, array.strides).is_dense()),
        "ccnn: an array must be contiguous and of shape ", other.shape, ", not ", array.shape);
    return array;
  }

  /// The manifold and the retraction come as their places in the library's enumerations.
  [[nodiscard]] Call call(std::string_view name, MaybeTensor const& second, Tensor const& result,
                          int manifold, int kind) const {
    return {name,           Geometry{manifold}, Retraction{kind}, (*this)(first_), (*this)(second),
            (*this)(result)};
  }

 private:
  Tensor const& first_;
  std::size_t batch_axes_;
};

/// run(place, pass) is called without the interpreter's lock.
template <class Place>
void bind_tensor_geometry(nb::module_& module, auto run) {
  module.def(
      "pull_back",
      [run](Place place, std::string_view name, Tensor const& first, MaybeTensor const& second,
            Tensor const& result, Tensor const& of_result, MaybeTensor const& of_first,
            MaybeTensor const& of_second, int manifold, int kind) {
        BesideMatrices const arrays(first);
        Call const call = arrays.call(name, second, result, manifold, kind);
        PullBack const pass{arrays.in_double(), call, arrays(of_result),
                            arrays.dense_like(call.first, of_first),
                            arrays.dense_like(call.second, of_second)};
        nb::gil_scoped_release const released;
        if (of_first || of_second) run(place, pass);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none(),
      nb::arg().none(), nb::arg("manifold") = 0, nb::arg("kind") = 0);
  module.def(
      "update",
      [run](Place place, int manifold, Tensor const& points, Tensor const& gradient,
            Tensor const& mean, MaybeTensor const& mean_square, double rate, double beta1,
            double beta2, double epsilon, Index step) {
        BesideMatrices const arrays(points);
        auto const alike = [&](MaybeTensor const& one) {
          return arrays.dense_like(arrays(points), one);
        };
        Update const pass{arrays.in_double(),
                          Geometry{manifold},
                          alike(points),
                          alike(gradient),
                          alike(mean),
                          alike(mean_square),
                          rate,
                          beta1,
                          beta2,
                          epsilon,
                          step};
        nb::gil_scoped_release const released;
        run(place, pass);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
      nb::arg("beta2") = 0.0, nb::arg("epsilon") = 0.0, nb::arg("step") = 0);
}

}  // namespace binding
