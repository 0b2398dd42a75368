// The passes of decompositions.hpp on NumPy's arrays, with little cost for the call. They take one
// matrix or a batch, and return new arrays.
#pragma once

#include "buffers.hpp"
#include "decompositions.hpp"

namespace binding {

/// None is an empty array. Axes are added in front.
template <ccnn::Real T, int Rank>
Array<Rank> array_in(nb::handle given) {
  if (given.is_none()) return {};
  Buffer const buffer(given);
  if (!buffer.holds<T>()) throw nb::type_error("ccnn: an array does not go with the input's type");
  auto const view = buffer.view<T>();
  if constexpr (Rank == 2) {
    return {buffer.data(), view[0].shape(), view[0].strides()};
  } else {
    return {buffer.data(), view.shape(), view.strides()};
  }
}

/// A new array, without its first axis unless the input is a batch.
template <ccnn::Real T, int Rank>
nb::object new_array(bool is_batch, ccnn::Shape<Rank> shape, Array<Rank>& array) {
  Index extents[Rank];
  for (int axis = 0; axis < Rank; ++axis) extents[axis] = shape[axis];
  NewArray<T> const made(std::span<Index const>(extents).subspan(is_batch ? 0 : 1));
  array = {made.data(), shape, ccnn::detail::dense_strides(shape)};
  return made.result();
}

/// The values, U, any Vᵀ, the state and the statuses as bytes. It returns None for what is not
/// matrices of a fitting shape, which Python then converts or explains.
inline nb::object factors_of(int threads, nb::handle given, Index k, bool is_symmetric) {
  Buffer const buffer(given);
  auto const run = [&]<class T>(ccnn::View<T const, 3> a) -> nb::object {
    Index const count = a.extent(0);
    if (!grassmann::detail::is_possible_rank(k, a[0].shape()) ||
        (is_symmetric && a.extent(1) != a.extent(2)))
      return nb::none();
    std::string status(static_cast<std::size_t>(count), 0);
    Decompose pass{std::same_as<T, double>,
                   {is_symmetric, {buffer.data(), a.shape(), a.strides()}, {}, {}},
                   {status.data(), {count}, {1}}};
    Factors& found = pass.decomposed.found;
    nb::list results;
    results.append(new_array<T, 2>(buffer.is_batch(), {count, k}, found.values));
    results.append(new_array<T, 3>(buffer.is_batch(), a.shape().with(2, k), found.u));
    if (!is_symmetric)
      results.append(new_array<T, 3>(buffer.is_batch(), a.shape().with(1, k), found.vh));
    Index const size =
        grassmann::detail::packed_size<grassmann::TopK>(std::min(a.extent(1), a.extent(2)), k);
    results.append(new_array<double, 2>(true, {count, size}, pass.decomposed.state));
    {
      nb::gil_scoped_release const released;
      pass.run<T>(backend_with(threads));
    }
    results.append(nb::bytes(status.data(), status.size()));
    return results;
  };
  return with_views(run, buffer);
}

/// The gradients that are absent are None, and so are the last two for eigenpairs.
inline nb::object gradient_of_factors(int threads, nb::handle given, nb::handle state,
                                      nb::handle of_values, nb::handle u, nb::handle of_u,
                                      nb::handle vh, nb::handle of_vh) {
  Buffer const buffer(given);
  auto const run = [&]<class T>(ccnn::View<T const, 3> a) {
    Differentiate pass{std::same_as<T, double>,
                       {vh.is_none(),
                        {buffer.data(), a.shape(), a.strides()},
                        array_in<double, 2>(state),
                        {{}, array_in<T, 3>(u), array_in<T, 3>(vh)}},
                       {array_in<T, 2>(of_values), array_in<T, 3>(of_u), array_in<T, 3>(of_vh)},
                       {}};
    nb::object result = new_array<T, 3>(buffer.is_batch(), a.shape(), pass.matrices_gradient);
    {
      nb::gil_scoped_release const released;
      pass.run<T>(backend_with(threads));
    }
    return result;
  };
  return with_views(run, buffer);
}

inline void bind_array_decompositions(nb::module_& module) {
  module.def("factors_of", factors_of);
  module.def("gradient_of_factors", gradient_of_factors, nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg("vh") = nb::none(),
             nb::arg("of_vh") = nb::none());
}

}  // namespace binding
