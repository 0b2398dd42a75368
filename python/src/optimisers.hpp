// The pass of the optimisers.
#pragma once

#include "ccnn/optim/adam.hpp"
#include "ccnn/optim/sgd.hpp"
#include "geometry.hpp"

namespace binding {

/// A step of Adam, or with no `mean_square` of SGD, whose momentum is then beta1. All arrays are
/// dense and of one shape.
struct Update {
  bool in_double;
  Geometry geometry;
  Array<3> points;
  Array<3> gradient;
  Array<3> mean;
  Array<3> mean_square;
  double rate, beta1, beta2, epsilon;
  ccnn::Index step;

  template <ccnn::Real T, ccnn::Backend B>
  void run(B& on) const {
    ccnn::Manifold<B, T> const* manifold = &grassmann::grassmann_manifold<B, T>;
    if (geometry == Geometry::stiefel) manifold = &grassmann::stiefel_manifold<B, T>;
    ccnn::AdamOptions const adam{.beta1 = beta1, .beta2 = beta2, .epsilon = epsilon};
    core::in_portions(on, points.shape, [&](B& worker, ccnn::Index first, ccnn::Index size) {
      auto const part = [&](Array<3> const& array) {
        return core::Portion{first, size}(array.on<T>(worker));
      };
      ccnn::Workspace scratch(worker);
      auto const tangents = scratch.template take<T>(points.shape.with(0, size));
      ccnn::assign(worker, tangents, part(gradient));
      auto const take = [&](auto const& one) {
        ccnn::detail::step_on(*manifold, worker, tangents.shape(), one);
      };
      T* const values = part(points).data();
      if (mean_square.data == nullptr) {
        return take(ccnn::detail::SgdStep<T>{values, tangents.data(), part(mean).data(),
                                             static_cast<T>(rate), static_cast<T>(beta1), 0});
      }
      take(ccnn::detail::adam_step<true>(adam, rate, step, values, tangents.data(),
                                         part(mean).data(), part(mean_square).data()));
    });
  }
};

}  // namespace binding
