// Maps with a known singular value decomposition, and pooling from host arrays to host arrays.
#pragma once

#include <vector>

#include "grassmann/manifold/manifolds.hpp"
#include "grassmann/svd/gradient.hpp"
#include "support/backend_under_test.hpp"
#include "support/helpers.hpp"

namespace ccnn::testing {

using grassmann::Status;
using Matrix = Tensor<double, 2>;
using MatrixView = View<double const, 2>;

/// An argument that may be a temporary.
struct Operand : MatrixView {
  Operand(Matrix const& matrix) : MatrixView(matrix.view()) {}
  template <class T>
  Operand(View<T, 2> view) : MatrixView(view) {}
};

inline Matrix product(Operand a, Operand b) {
  Reference host;
  Matrix result({a.extent(0), b.extent(1)});
  matmul(host, a, b, result.view());
  return result;
}

inline Matrix projector(Operand basis) { return product(basis, basis.transposed()); }

inline Matrix diagonal(std::vector<double> const& entries) {
  Matrix matrix({entries.size(), entries.size()});
  for (Index i = 0; i < matrix.extent(0); ++i) matrix(i, i) = entries.data()[i];
  return matrix;
}

/// The largest entry of UᵀU − I.
inline double drift(MatrixView basis) {
  return difference(projector(basis.transposed()),
                    diagonal(std::vector<double>(static_cast<std::size_t>(basis.extent(1)), 1)));
}

inline double drift(Matrix const& basis) { return drift(basis.view()); }

inline Matrix random_basis(Index rows, Index columns, std::uint64_t seed) {
  Reference host;
  Matrix basis({rows, columns});
  grassmann::detail::random_points(host, basis.view().repeated(1), Random(seed));
  return basis;
}

/// map = left · diag(values) · rightᵀ
struct KnownMap {
  std::vector<double> values;
  Matrix left;
  Matrix right;
  Matrix map;

  KnownMap(Index channels, Index positions, std::vector<double> singular_values,
           std::uint64_t seed = 0)
      : values(std::move(singular_values)),
        left(random_basis(channels, std::ssize(values), seed)),
        right(random_basis(positions, std::ssize(values), seed + 1)) {
    Matrix const middle = diagonal(values);
    Matrix const scaled = product(left, middle);
    map = product(scaled, right.view().transposed());
  }

  [[nodiscard]] Matrix top_projector(Index k) const {
    return projector(left.view().slice(1, 0, k));
  }
};

struct Pooled {
  Matrix basis;
  Matrix gradient;
  Status status;
};

/// Pools one map in precision T, and differentiates the subspace loss Σ weights · UUᵀ.
template <class T, class Solver, class On>
Pooled pool(On& backend, MatrixView map, Index k, MatrixView weights, bool channels_last = false) {
  auto const stored = upload(backend, converted<T>(channels_last ? map.transposed() : map));
  auto const symmetric = upload(backend, converted<T>(weights + weights.transposed()));
  TensorOn<On, T, 2> basis(backend, {map.extent(0), k});
  TensorOn<On, T, 2> basis_gradient(backend, basis.shape());
  TensorOn<On, T, 2> gradient(backend, stored.shape());
  auto const as_maps = [&](auto view) {
    return (channels_last ? view.transposed() : view).repeated(1);
  };

  Workspace workspace(backend);
  auto const forward = grassmann::top_subspace<Solver>(backend, as_maps(stored.view()),
                                                       basis.view().repeated(1), workspace);
  matmul(backend, symmetric, basis, basis_gradient.view());
  grassmann::top_subspace_backward(backend, forward, basis_gradient.view().repeated(1),
                                   as_maps(gradient.view()));
  return {converted<double>(download(backend, basis)),
          converted<double>(download(backend, as_maps(gradient.view())[0])),
          grassmann::read_status(backend, forward)[0]};
}

/// The same with random weights.
template <class T, class Solver, class On>
Pooled pool(On& backend, MatrixView map, Index k, bool channels_last = false) {
  Matrix const weights = normal<double>(Shape{map.extent(0), map.extent(0)}, 77);
  return pool<T, Solver>(backend, map, k, weights, channels_last);
}

/// The gradient of Σ weights · U, a loss that reads the columns one by one.
template <class T, class Solver, class On>
Matrix column_gradient(On& backend, Matrix const& map, Matrix const& weights) {
  auto const stored = upload(backend, converted<T>(map.view().repeated(1)));
  auto const incoming = upload(backend, converted<T>(weights.view().repeated(1)));
  Workspace memory(backend);
  auto const gradient = memory.template take<T>(stored.shape());
  auto const forward = grassmann::top_subspace<Solver>(
      backend, stored, memory.template take<T>(incoming.shape()), memory);
  grassmann::top_subspace_backward(backend, forward, incoming, gradient);
  return converted<double>(download(backend, gradient[0]));
}

/// The oracle: Jacobi rotations in double.
inline Pooled pool_by_reference(MatrixView map, Index k) {
  Reference host;
  return pool<double, grassmann::GramEigen<>>(host, map, k);
}

inline double subspace_error(Pooled const& pooled, Matrix const& expected_projector) {
  Matrix const found = projector(pooled.basis);
  return largest(found - expected_projector);
}

/// What users get: TopK, or on a GPU with no fused kernels the vendor's eigensolver.
template <class On>
using TunedSolver = grassmann::detail::DefaultSolver<On>;

/// A precision and a solver, for TEST_CASE_TEMPLATE.
template <class Scalar, class Method>
struct Way {
  using T = Scalar;
  using Solver = Method;
};
using TunedFloat = Way<float, TunedSolver<B>>;
using TunedDouble = Way<double, TunedSolver<B>>;
using GenericFloat = Way<float, grassmann::GramEigen<>>;

}  // namespace ccnn::testing
