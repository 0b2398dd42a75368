// The functions pool() and pool_backward() of a module. They write into arrays that Python made.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "common.hpp"
#include "pooling.hpp"

namespace binding {

template <int Rank>
using AnyArray = nb::ndarray<nb::ndim<Rank>, nb::ro>;

/// Checks each array of a pass against the maps.
class BesideMaps {
 public:
  explicit BesideMaps(AnyArray<3> const& maps) : maps_(maps) {}

  [[nodiscard]] bool in_double() const {
    if (maps_.dtype() != nb::dtype<double>() && maps_.dtype() != nb::dtype<float>())
      throw nb::type_error("ccnn: the input must be float32 or float64");
    return maps_.dtype() == nb::dtype<double>();
  }

  [[nodiscard]] Pooled pooled(std::string_view solver, AnyArray<3> const& bases,
                              AnyArray<2> const& state) const {
    return {in_double(), solver, real(maps_), real(bases),
            of_type(nb::dtype<std::int64_t>(), state)};
  }

  template <class Given>
  [[nodiscard]] auto real(std::optional<Given> const& array) const {
    return array ? real(*array) : decltype(real(*array))();
  }

  template <auto... Extents, int Rank = sizeof...(Extents)>
  [[nodiscard]] Array<Rank> real(nb::ndarray<nb::shape<Extents...>, nb::ro> const& array) const {
    return of_type(maps_.dtype(), array);
  }

  template <auto... Extents, int Rank = sizeof...(Extents)>
  [[nodiscard]] Array<Rank> of_type(nb::dlpack::dtype type,
                                    nb::ndarray<nb::shape<Extents...>, nb::ro> const& array) const {
    if (array.dtype() != type || array.device_type() != maps_.device_type() ||
        array.device_id() != maps_.device_id())
      throw nb::type_error("ccnn: an array does not go with the input's type and device");
    return {const_cast<void*>(array.data()), shape_from<Rank>(array.shape_ptr()),
            shape_from<Rank>(array.stride_ptr())};
  }

 private:
  AnyArray<3> const& maps_;
};

/// run(place, pass) is called without the interpreter's lock.
template <class Place>
void bind_pooling(nb::module_& module, auto run) {
  module.def(
      "pool",
      [run](Place place, std::string_view solver, AnyArray<3> const& maps, AnyArray<3> const& bases,
            AnyArray<2> const& state, std::optional<AnyArray<2>> const& values,
            std::optional<AnyArray<1>> const& status) {
        BesideMaps const arrays(maps);
        Forward const pass{
            arrays.pooled(solver, bases, state), arrays.real(values),
            status ? arrays.of_type(nb::dtype<std::uint8_t>(), *status) : Array<1>()};
        nb::gil_scoped_release const released;
        run(place, pass);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg("values") = nb::none(),
      nb::arg("status") = nb::none());
  module.def(
      "pool_backward",
      [run](Place place, std::string_view solver, AnyArray<3> const& maps, AnyArray<3> const& bases,
            AnyArray<2> const& state, AnyArray<3> const& maps_gradient,
            AnyArray<3> const& bases_gradient, std::optional<AnyArray<2>> const& values_gradient) {
        BesideMaps const arrays(maps);
        Backward const pass{arrays.pooled(solver, bases, state), arrays.real(bases_gradient),
                            arrays.real(values_gradient), arrays.real(maps_gradient)};
        nb::gil_scoped_release const released;
        run(place, pass);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
      nb::arg("values_gradient") = nb::none());
}

}  // namespace binding
