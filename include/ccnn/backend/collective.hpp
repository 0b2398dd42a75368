// The processes that each take a portion of a batch, as layers, loaders and optimisers see them.
#pragma once

#include "ccnn/backend/assign.hpp"

namespace ccnn {

/// Sums arrays over the processes. make_collective() gives one for MPI.
template <Backend B>
class Collective {
 public:
  virtual ~Collective() = default;

  /// Which process this is, from 0.
  [[nodiscard]] virtual int index() const = 0;
  [[nodiscard]] virtual int count() const = 0;

  /// Replaces dense values by their sums over the processes, with the same bits in each.
  virtual void sum(B& backend, Out<B, float, 1> values) = 0;
  virtual void sum(B& backend, Out<B, double, 1> values) = 0;

  /// Returns once every process has called it.
  void wait_for_all(B& backend) {
    auto nothing = zeros<double>(backend, Shape{1});
    sum(backend, nothing.view());
    backend.synchronise();
  }
};

}  // namespace ccnn
