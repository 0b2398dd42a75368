// The functions decompose() and decompose_backward() of a module, which write into arrays that
// Python made. With a `vh` they take the truncated SVD, and with None the top eigenpairs.
#pragma once

#include "bind_pooling.hpp"
#include "decompositions.hpp"

namespace binding {

template <int Rank>
using MaybeArray = std::optional<AnyArray<Rank>>;

inline Decomposed decomposed(AnyArray<3> const& matrices, AnyArray<2> const& state, Array<2> values,
                             AnyArray<3> const& u, MaybeArray<3> const& vh) {
  BesideMaps const arrays(matrices);
  return {!vh,
          arrays.real(matrices),
          arrays.of_type(nb::dtype<std::int64_t>(), state),
          {values, arrays.real(u), arrays.real(vh)}};
}

/// run(place, pass) is called without the interpreter's lock.
template <class Place>
void bind_tensor_decompositions(nb::module_& module, auto run) {
  module.def(
      "decompose",
      [run](Place place, AnyArray<3> const& matrices, AnyArray<2> const& state,
            AnyArray<1> const& status, AnyArray<2> const& values, AnyArray<3> const& u,
            MaybeArray<3> const& vh) {
        BesideMaps const arrays(matrices);
        Decompose const pass{arrays.in_double(),
                             decomposed(matrices, state, arrays.real(values), u, vh),
                             arrays.of_type(nb::dtype<std::uint8_t>(), status)};
        nb::gil_scoped_release const released;
        run(place, pass);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg("vh") = nb::none());
  module.def(
      "decompose_backward",
      [run](Place place, AnyArray<3> const& matrices, AnyArray<3> const& matrices_gradient,
            AnyArray<2> const& state, MaybeArray<2> const& of_values, AnyArray<3> const& u,
            MaybeArray<3> const& of_u, MaybeArray<3> const& vh, MaybeArray<3> const& of_vh) {
        BesideMaps const arrays(matrices);
        Differentiate const pass{arrays.in_double(),
                                 decomposed(matrices, state, {}, u, vh),
                                 {arrays.real(of_values), arrays.real(of_u), arrays.real(of_vh)},
                                 arrays.real(matrices_gradient)};
        nb::gil_scoped_release const released;
        run(place, pass);
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(),
      nb::arg("vh") = nb::none(), nb::arg("of_vh") = nb::none());
}

}  // namespace binding
