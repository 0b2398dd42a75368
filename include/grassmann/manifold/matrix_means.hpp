// Means of subspaces that are given as Eigen matrices (c × k) with orthonormal
// columns, in a std::vector or any other range. They use all cores.
#pragma once

#include <array>

#include "grassmann/manifold/detail/ranges_of_bases.hpp"
#include "grassmann/manifold/mean.hpp"

namespace grassmann {

namespace detail::inline CCNN_ISA {

template <class Range>
concept RangeOfNumbers = std::is_arithmetic_v<ItemOf<Range const>>;

struct EqualWeights {};

/// find(backend, bases, shares, mean) is the batched function.
template <class Range, class Weights>
MatrixIn<Range> mean_of(std::string_view operation, Range& bases, Weights const& weights,
                        auto const& find) {
  ThreadBackend const backend(Cores::all);
  Workspace memory(backend.get());
  auto const batch = checked_batch(operation, bases, memory);
  std::vector<double> shares;
  if constexpr (!std::same_as<Weights, EqualWeights>) {
    for (auto const weight : weights) shares.push_back(static_cast<double>(weight));
    shares = shares_of(operation, std::move(shares), batch.extent(0));
  }
  MatrixIn<Range> mean(batch.extent(1), batch.extent(2));
  find(backend.get(), batch, shares, ccnn::view_of(mean));
  return mean;
}

inline auto by_projection(Status* status) {
  return [=](auto&&... arguments) {
    Status const found = find_projection_mean(arguments...);
    if (status != nullptr) *status = found;
  };
}

inline auto by_karcher(KarcherOptions const& options, KarcherResult* result) {
  return [=](auto&&... arguments) {
    KarcherResult const found = find_karcher_mean(arguments..., options);
    if (result != nullptr) *result = found;
    require(found.converged || result != nullptr, "karcher_mean: the gradient's norm is still ",
            found.gradient_norm, " after ", found.iterations,
            " iterations; allow more, raise the tolerance, or take projection_mean()");
  };
}

}  // namespace detail::inline CCNN_ISA

inline namespace CCNN_ISA {

/// The subspace (c × k) with the least summed projection distance to the bases (each c × k).
/// `status`, if given, becomes `tied` where that is not unique.
template <detail::RangeOfMatrices Range>
[[nodiscard]] detail::MatrixIn<Range> projection_mean(Range&& bases, Status* status = nullptr) {
  return detail::mean_of("projection_mean", bases, detail::EqualWeights{},
                         detail::by_projection(status));
}

/// The same with a weight on each distance, in an Eigen vector or a range of numbers. None may be
/// negative, and their sum need not be 1.
template <detail::RangeOfMatrices Range, detail::RangeOfNumbers Weights>
[[nodiscard]] detail::MatrixIn<Range> projection_mean(Range&& bases, Weights const& weights,
                                                      Status* status = nullptr) {
  return detail::mean_of("projection_mean", bases, weights, detail::by_projection(status));
}

/// A subspace (c × k) with a locally least sum of squared geodesic distances to the bases (each
/// c × k). If the iterations run out it throws, unless `result` is given to receive that news.
template <detail::RangeOfMatrices Range>
[[nodiscard]] detail::MatrixIn<Range> karcher_mean(Range&& bases,
                                                   KarcherOptions const& options = {},
                                                   KarcherResult* result = nullptr) {
  return detail::mean_of("karcher_mean", bases, detail::EqualWeights{},
                         detail::by_karcher(options, result));
}

/// The same with a weight on each squared distance.
template <detail::RangeOfMatrices Range, detail::RangeOfNumbers Weights>
[[nodiscard]] detail::MatrixIn<Range> karcher_mean(Range&& bases, Weights const& weights,
                                                   KarcherOptions const& options = {},
                                                   KarcherResult* result = nullptr) {
  return detail::mean_of("karcher_mean", bases, weights, detail::by_karcher(options, result));
}

/// Either mean with its weights in braces, as in {3, 1}. Options are given by name.
template <detail::RangeOfMatrices Range, std::size_t Count>
  requires(Count > 1)
[[nodiscard]] detail::MatrixIn<Range> projection_mean(Range&& bases, double const (&weights)[Count],
                                                      Status* status = nullptr) {
  return projection_mean(bases, std::to_array(weights), status);
}

template <detail::RangeOfMatrices Range, std::size_t Count>
  requires(Count > 1)
[[nodiscard]] detail::MatrixIn<Range> karcher_mean(Range&& bases, double const (&weights)[Count],
                                                   KarcherOptions const& options = {},
                                                   KarcherResult* result = nullptr) {
  return karcher_mean(bases, std::to_array(weights), options, result);
}

}  // namespace CCNN_ISA
}  // namespace grassmann
