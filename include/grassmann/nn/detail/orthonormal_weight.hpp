// A weight whose matrices have orthonormal columns, learnt in one of two ways: on its manifold, or
// as the left singular vectors of a free matrix, as in Sections 3.3 and 3.4 of the pooling paper.
#pragma once

#include "ccnn/nn/parameter.hpp"
#include "ccnn/nn/pass.hpp"
#include "grassmann/manifold/manifolds.hpp"
#include "grassmann/svd/gradient.hpp"

namespace grassmann::detail {

template <Real T>
struct SpreadColumns {
  T* matrices;
  Index k;
  CCNN_HD void operator()(Index row, Index j) const {
    matrices[row * k + j] *= static_cast<T>(k - j);
  }
};

template <Backend B, Real T>
class OrthonormalWeight {
 public:
  /// With `basis_matters` it is a Stiefel point, and otherwise a Grassmann point.
  OrthonormalWeight(Shape<3> shape, bool basis_matters, bool through_svd)
      : shape_(shape), basis_matters_(basis_matters), through_svd_(through_svd) {}

  void draw(B& backend, ccnn::Random random) {
    weight_.reset(backend, shape_);
    ccnn::fill_normal(backend, weight_.value.view(), random);
    start_from(backend, weight_.value);
  }

  void start_from(B& backend, In<B, T, 3> bases) {
    require_shape("start_from", "the start", bases.shape(), shape_, "the weight", shape_);
    ccnn::assign(backend, weight_.value, bases);
    orthonormalise(backend, weight_.value.view());
    // Singular vectors are only as well defined as their values are apart: make those k, …, 2, 1.
    if (through_svd_ && basis_matters_) {
      backend.for_each(shape_[0] * shape_[1], shape_[2],
                       SpreadColumns<T>{weight_.value.data(), shape_[2]});
    }
  }

  void list(ccnn::ParameterList<B, T>& parameters) {
    ccnn::Manifold<B, T> const* manifold = &grassmann_manifold<B, T>;
    if (basis_matters_) manifold = &stiefel_manifold<B, T>;
    parameters.add("weight", weight_, ccnn::Role::weight, through_svd_ ? nullptr : manifold);
  }

  In<B, T, 3> forward(ccnn::Pass<B>& pass) const {
    if (!through_svd_) return weight_.value;
    auto const bases = pass.template take<T>(shape_);
    pass.save(top_subspace(pass.backend(), weight_.value, bases, pass));
    return bases;
  }

  /// Takes the gradient of what forward() returned.
  void backward(In<B, T, 3> gradient, ccnn::Pass<B>& pass) {
    if (through_svd_) {
      auto const of_matrix = pass.template take<T>(shape_);
      top_subspace_backward(pass.backend(), pass.template restore<Decomposition<B, T>>(), gradient,
                            of_matrix);
      gradient = of_matrix;
    }
    ccnn::assign(pass.backend(), weight_.gradient, weight_.gradient + gradient);
  }

 private:
  Shape<3> shape_;
  bool basis_matters_;
  bool through_svd_;
  ccnn::Weights<B, T, 3> weight_;
};

}  // namespace grassmann::detail
