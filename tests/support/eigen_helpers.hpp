// For the tests of the functions on Eigen matrices.
#pragma once

#include <Eigen/Core>

#include "support/helpers.hpp"

/// Checks that a call throws, and that the message holds all the parts.
#define CHECK_REFUSED(call, ...) \
  check_mentions(message_of([&] { static_cast<void>(call); }), {__VA_ARGS__})

namespace ccnn::testing {

inline Eigen::MatrixXd drawn_matrix(Index rows, Index columns, int seed) {
  auto const drawn = normal<double>(Shape{rows, columns}, static_cast<std::uint64_t>(seed));
  return Eigen::Map<Eigen::MatrixXd const>(drawn.data(), rows, columns);
}

}  // namespace ccnn::testing
