// The choices of a manifold, and of the way back to it.
#pragma once

namespace grassmann {

/// How a step H from a point X returns to the manifold.
enum class Retraction {
  qr,      ///< The Q of X + H. It is the cheapest.
  polar,   ///< The nearest orthonormal matrix to X + H.
  cayley,  ///< The Cayley transform of a rotation that moves X along H.
  exp,     ///< The geodesic.
};

/// The manifold that a function on Eigen matrices works on.
enum class Geometry {
  grassmann,  ///< A point is the span of a matrix's orthonormal columns.
  stiefel,    ///< A point is the matrix itself.
};

}  // namespace grassmann
