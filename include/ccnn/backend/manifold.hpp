// What an optimiser needs of a manifold. grassmann/manifold/ has two.
#pragma once

#include "ccnn/backend/concept.hpp"

namespace ccnn {

/// A constraint on a batch of matrices (count, rows, columns), which an optimiser keeps.
template <Backend B, Real T>
class Manifold {
 public:
  virtual ~Manifold() = default;
  /// The part of each vector that is tangent at its point. The result may be an argument.
  virtual void projection(B& backend, In<B, T, 3> points, In<B, T, 3> vectors,
                          Out<B, T, 3> result) const = 0;
  /// Moves each point along its tangent, and back onto the manifold.
  virtual void retraction(B& backend, In<B, T, 3> points, In<B, T, 3> tangents,
                          Out<B, T, 3> result) const = 0;
};

}  // namespace ccnn
