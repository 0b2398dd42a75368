// Inputs that tests build for themselves, and comparisons.
#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <initializer_list>
#include <string>

#include "ccnn/backend/operations.hpp"
#include "ccnn/backend/reference/reference.hpp"

namespace ccnn::testing {

/// A few hundred roundings.
template <class T>
inline constexpr double tolerance = 200 * double{detail::epsilon<T>};

template <class T, int Rank>
Tensor<T, Rank> normal(Shape<Rank> shape, std::uint64_t seed) {
  Reference host;
  Tensor<T, Rank> tensor(shape);
  fill_normal(host, tensor.view(), Random(seed));
  return tensor;
}

template <class T, int Rank>
Tensor<T, Rank> filled(Shape<Rank> shape, std::initializer_list<double> values) {
  Tensor<T, Rank> tensor(shape);
  REQUIRE(std::ssize(values) == tensor.size());
  for (T* target = tensor.data(); double const value : values) *target++ = static_cast<T>(value);
  return tensor;
}

template <class T, class Source>
auto converted(Source const& source) {
  Reference host;
  Tensor<T, Source::rank> tensor(source.shape());
  assign(host, tensor, source);
  return tensor;
}

/// The largest magnitude in a host array or expression; NaN if there is one.
template <class Source>
double largest(Source const& source) {
  auto const values = converted<double>(source);
  double top = 0;
  for (Index i = 0; i < values.size(); ++i) {
    if (detail::beats(std::abs(values.data()[i]), top)) top = std::abs(values.data()[i]);
  }
  return top;
}

/// The largest difference between two host arrays, relative to the second's largest entry.
template <class Actual, class Expected>
double difference(Actual const& actual, Expected const& expected) {
  REQUIRE(actual.shape() == expected.shape());
  double const scale = largest(expected);
  return largest(actual - expected) / (scale > 0 ? scale : 1);
}

/// The message of the Kind that `action` throws.
template <class Kind = Error>
std::string message_of(auto const& action) {
  try {
    action();
  } catch (Kind const& error) {
    return error.what();
  }
  return "nothing was thrown";
}

/// Passes if the text holds all the parts, and otherwise shows the text.
inline void check_mentions(std::string const& text, std::initializer_list<std::string> parts) {
  for (auto const& part : parts)
    CHECK_MESSAGE(text.find(part) != std::string::npos, text, " lacks: ", part);
}

}  // namespace ccnn::testing
