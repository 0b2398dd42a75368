// The Stiefel and Grassmann manifolds, on batches of matrices (count, rows, columns) with
// orthonormal columns. A Stiefel point is the matrix; a Grassmann point is only its span.
#pragma once

#include "ccnn/nn/parameter.hpp"
#include "grassmann/manifold/gram_schmidt.hpp"

namespace grassmann {
namespace detail {

template <class Space, Real T>
struct OrthonormaliseTeams {
  View<T, 3, Space> matrices;
  TeamMemoryPlan plan;

  CCNN_HD void operator()(auto& team) const {
    TeamMemory<true> memory(plan, team);
    auto const columns = static_cast<int>(matrices.extent(2));
    GramSchmidt<T>(memory, static_cast<int>(matrices.extent(1)), columns)
        .run(team, matrices[team.index()], columns);
  }
};

}  // namespace detail

/// Replaces each matrix by the Q of its QR factorisation, with R's diagonal positive, so that a
/// matrix that is already orthonormal stays. Dependent columns are replaced from the coordinate
/// axes.
template <Backend B, Real T>
void orthonormalise(B& backend, Out<B, T, 3> matrices) {
  Workspace scratch(backend);
  auto const plan = detail::plan_gram_schmidt<T>(scratch, matrices.shape());
  backend.for_each_team({matrices.extent(0), 128, plan.shared_bytes},
                        detail::OrthonormaliseTeams<typename B::Space, T>{matrices, plan});
}

/// Draws points uniformly from either manifold. The array must be dense.
template <Backend B, Real T>
void random_points(B& backend, Out<B, T, 3> points, ccnn::Random random) {
  ccnn::fill_normal(backend, points, random);
  orthonormalise(backend, points);
}

namespace detail {

template <Backend B, Real T>
class OrthonormalColumns : public ccnn::Manifold<B, T> {
 public:
  /// The QR retraction.
  void retract(B& backend, Out<B, T, 3> points, In<B, T, 3> steps) const override {
    require_shape("retract", "steps", steps.shape(), points.shape(), "points", points.shape());
    ccnn::assign(backend, points, points + steps);
    orthonormalise(backend, points);
  }

 protected:
  /// WᵀD
  static Out<B, T, 3> overlap(In<B, T, 3> points, In<B, T, 3> directions, Workspace<B>& scratch) {
    require_shape("project", "directions", directions.shape(), points.shape(), "points",
                  points.shape());
    auto const product = scratch.template take<T>(points.shape().with(1, points.extent(2)));
    ccnn::matmul(scratch.backend(), points.transposed(), directions, product);
    return product;
  }
};

}  // namespace detail

template <Backend B, Real T = float>
class Stiefel final : public detail::OrthonormalColumns<B, T> {
 public:
  /// D − W sym(WᵀD)
  void project(B& backend, In<B, T, 3> points, Out<B, T, 3> directions) const override {
    Workspace scratch(backend);
    auto const overlap = this->overlap(points, directions, scratch);
    auto const symmetric = scratch.template take<T>(overlap.shape());
    ccnn::assign(backend, symmetric, overlap + overlap.transposed());
    ccnn::matmul(backend, points, symmetric, directions, {.scale = -0.5, .accumulate = true});
  }
};

template <Backend B, Real T = float>
class Grassmann final : public detail::OrthonormalColumns<B, T> {
 public:
  /// D − W WᵀD
  void project(B& backend, In<B, T, 3> points, Out<B, T, 3> directions) const override {
    Workspace scratch(backend);
    ccnn::matmul(backend, points, this->overlap(points, directions, scratch), directions,
                 {.scale = -1, .accumulate = true});
  }
};

/// The manifolds have no state, so a parameter can point to these.
template <Backend B, Real T = float>
inline Stiefel<B, T> const stiefel_manifold{};
template <Backend B, Real T = float>
inline Grassmann<B, T> const grassmann_manifold{};

}  // namespace grassmann
