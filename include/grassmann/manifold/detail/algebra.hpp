// Batched matrix algebra in the notation of the formulas. Every result lives as long as the object.
#pragma once

#include "ccnn/backend/detail/scaling.hpp"
#include "grassmann/svd/detail/jacobi_svd.hpp"

namespace grassmann::detail {

template <Real T>
struct FillIdentity {
  T* entries;
  Index side;
  CCNN_HD void operator()(Index row, Index column) const {
    entries[row * side + column] = row == column ? 1 : 0;
  }
};

/// The exponential of a skew matrix, by scaling and squaring over a Taylor series. A team takes
/// one.
template <class Space, Real T>
struct ExponentialTeams {
  View<T const, 3, Space> matrices;
  View<T, 3, Space> results;
  View<T, 3, Space> spares;
  View<T, 3, Space> corrections;

  CCNN_HD void operator()(auto& team) const {
    constexpr int terms = 15;  // Enough for double at a norm of 1/2.
    auto const matrix = matrices[team.index()];
    auto const result = results[team.index()];
    auto const spare = spares[team.index()];
    auto const side = static_cast<int>(matrix.extent(0));
    T const norm = team.max(side, [&](int i) {
      T sum = 0;
      for (int j = 0; j < side; ++j) sum += std::abs(matrix(i, j));
      return sum;
    });
    int squarings = 0;
    T scale = 1;
    for (; scale * norm > T{0.5}; ++squarings) scale /= 2;  // An infinite norm ends it as NaN.

    // result = diagonal · I + factor · left · result
    auto const update = [&](T diagonal, T factor, View<T const, 2, Space> left) {
      team.each(side, side, [&](int i, int j) {
        T sum = 0;
        for (int l = 0; l < side; ++l) sum += left(i, l) * result(l, j);
        spare(i, j) = factor * sum + (i == j ? diagonal : 0);
      });
      team.each(side, side, [&](int i, int j) { result(i, j) = spare(i, j); });
    };
    team.each(side, side, [&](int i, int j) { result(i, j) = i == j ? 1 : 0; });
    for (int term = terms; term > 0; --term) update(1, scale / static_cast<T>(term), matrix);
    auto const correction = corrections[team.index()];
    for (int squaring = 1; squaring <= squarings; ++squaring) {
      update(0, 1, result);
      if (squaring % 4 != 0) continue;
      // Each squaring doubles the distance from a rotation. (3I − Q Qᵀ) Q / 2 removes it.
      team.each(side, side, [&](int i, int j) {
        T sum = i == j ? 3 : 0;
        for (int l = 0; l < side; ++l) sum -= result(i, l) * result(j, l);
        correction(i, j) = sum;
      });
      update(0, T{0.5}, correction);
    }
  }
};

template <Backend B, Real T>
class Algebra {
 public:
  using Factor = In<B, T, 3>;
  using Matrices = Out<B, T, 3>;

  explicit Algebra(B& backend) : backend_(backend), memory_(backend) {}

  Matrices blank(Shape<3> shape) { return memory_.template take<T>(shape); }

  Matrices value(auto const& expression) {
    Matrices const result = blank(expression.shape());
    ccnn::assign(backend_, result, expression);
    return result;
  }

  Matrices product(Factor a, Factor b, double scale = 1) {
    Matrices const result = blank(a.shape().with(2, b.extent(2)));
    ccnn::matmul(backend_, a, b, result, {.scale = scale});
    return result;
  }

  /// aᵀ b
  Matrices overlap(Factor a, Factor b) { return product(a.transposed(), b); }

  /// c + scale · a b
  Matrices plus_product(Factor c, Factor a, Factor b, double scale = 1) {
    Matrices const result = value(c);
    ccnn::matmul(backend_, a, b, result, {.scale = scale, .accumulate = true});
    return result;
  }

  /// One matrix, which broadcasts.
  Matrices identity(Index side) {
    Matrices const result = blank({1, side, side});
    backend_.for_each(side, side, FillIdentity<T>{result.data(), side});
    return result;
  }

  ThinSvd<typename B::Space, T> svd(Factor a) { return jacobi_svd<T>(a, memory_); }

  /// (n, 1, 1): for each matrix, the power of two that brings its norm near 1.
  Matrices unit_scales(Factor a) { return ccnn::detail::unit_scales<T>(a, memory_); }

  /// exp(a) of skew matrices.
  Matrices rotation(Factor a) {
    Matrices const result = blank(a.shape());
    backend_.for_each_team({a.extent(0), 256}, ExponentialTeams<typename B::Space, T>{
                                                   a, result, blank(a.shape()), blank(a.shape())});
    return result;
  }

 private:
  B& backend_;
  Workspace<B> memory_;
};

/// Requires points (n, rows, k) with k from 1 to rows, and other arrays of the same shape.
template <class... Others>
void require_points(std::string_view operation, Shape<3> points, Others const&... others) {
  require<ShapeError>(0 < points[2] && points[2] <= points[1], operation, ": points of shape ",
                      points, " must have at least one column, and no more columns than rows");
  (require_shape(operation, "an argument", others.shape(), points, "the points", points), ...);
}

/// Requires two batches of points that may differ in rank, and returns the lower.
inline Index require_pairs(std::string_view operation, Shape<3> a, Shape<3> b) {
  require_points(operation, a);
  require_shape(operation, "b", b, a.with(2, b[2]), "a", a);
  require_points(operation, b);
  return std::min(a[2], b[2]);
}

}  // namespace grassmann::detail
