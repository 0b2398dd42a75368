// Singular values, each to within a rounding of the largest.
#pragma once

#include "grassmann/svd/detail/cpu/dense/copy.hpp"
#include "grassmann/svd/detail/cpu/dense/eigenvalues.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// Under this, a squared norm is nothing beside 1, and dividing by it is not safe.
template <class E>
inline constexpr Scalar<E> negligible = smallest_normal<Scalar<E>> / rounding<E>;

/// The L (k, k) of m = L Q, by modified Gram–Schmidt on the rows of m (k, any), which is padded and
/// is overwritten. L has m's singular values and left vectors, however dependent the rows are.
template <class E>
void reduce_rows(Matrix<E> const& m, Matrix<E> const& l) {
  Index const length = m.stride(0);
  for (Index j = 0; j < m.extent(0); ++j) {
    E const squares = dot(length, &m(j, 0), &m(j, 0));
    E const over_norm = squares > negligible<E> ? 1 / root(squares) : E{};
    for (Index i = 0; i < j; ++i) l(i, j) = E{};
    l(j, j) = squares * over_norm;
    for (Index i = j + 1; i < m.extent(0); ++i)
      l(i, j) = over_norm * dot(length, &m(i, 0), &m(j, 0));
    for (Index i = j + 1; i < m.extent(0); ++i)
      subtract(length, &m(i, 0), over_norm * l(i, j), &m(j, 0));
  }
}

/// Jacobi rotations of the rows of a square matrix, until they are orthogonal. A matrix's result
/// does not depend on those in the other lanes.
template <int Side, class E>
void orthogonalise_rows(E* entries, Index pitch) {
  constexpr int most_sweeps = 40;
  constexpr auto eps = rounding<E>;
  Mask<E> is_active = for_all<E>();
  for (int sweep = 0; sweep < most_sweeps && any(is_active); ++sweep) {
    Mask<E> needs_more{};
    // In this order the pairs that follow one another are apart, and overlap in the processor.
    for (int sum = 1; sum < 2 * Side - 2; ++sum) {
      for (int i = std::max(0, sum - Side + 1); 2 * i < sum; ++i) {
        E* const p = entries + i * pitch;
        E* const q = entries + (sum - i) * pitch;
        E pp{};
        E qq{};
        E pq{};
        CCNN_UNROLL
        for (int l = 0; l < Side; ++l) {
          pp += p[l] * p[l];
          qq += q[l] * q[l];
          pq += p[l] * q[l];
        }
        Mask<E> const turns = is_active && square(pq) > larger(Side * square(eps) * pp * qq,
                                                               constant<E>(negligible<E>));
        if (!any(turns)) continue;
        E const half = (qq - pp) / 2;
        E const radius = root(square(half) + square(pq));
        E const adjacent = magnitude(half) + radius;
        E const over_norm = 1 / root(2 * radius * adjacent);
        E const cosine = turns ? adjacent * over_norm : constant<E>(1);
        E const sine = turns ? (half < 0 ? -pq : pq) * over_norm : E{};
        // After a sweep of small cosines and small turns, what is left is of their second order.
        needs_more =
            needs_more || (turns && (square(pq) > eps / 8 * pp * qq || square(sine) > eps / 8));
        CCNN_UNROLL
        for (int l = 0; l < Side; ++l) {
          E const left = p[l];
          p[l] = cosine * left - sine * q[l];
          q[l] = sine * left + cosine * q[l];
        }
      }
    }
    is_active = needs_more;
  }
}

template <int MostSide, class E>
void orthogonalise_rows(Matrix<E> const& m) {
  simd::with_constant<MostSide>(
      m.extent(0), [&]<int Side>() { orthogonalise_rows<Side>(m.data(), m.stride(0)); });
}

/// Turns x into the u of a reflection I − weight · u uᵀ that maps it to its first axis, given its
/// squared norm. Returns the weight.
template <class E>
CCNN_INLINE E form_reflection(E& first, E squares) {
  E const norm = root(squares);
  E const weight = squares > negligible<E> ? 1 / (squares + norm * magnitude(first)) : E{};
  first += first < 0 ? -norm : norm;
  return weight;
}

/// One step of bidiagonalise() for `Rows` rows, while they are in cache: the last step's reflection
/// from the left, which is the amounts `down` of `along`; this step's from the right, by u; and
/// their part of the next `along`, for which they leave their entries of column j in `down`.
template <int Rows, class E>
CCNN_INLINE void reflect_rows(E* rows, Index pitch, Index length, Index j, E* down, E const* along,
                              E const* u, E weight, E* next) {
  Pack<E> dots[Rows]{};
  E amounts[Rows];
  std::copy_n(down, Rows, amounts);
  for (Index l = 0; l < length; l += entries_in_pack<E>) {
    Pack<E> const of_along = load_entries(along + l);
    Pack<E> const of_u = load_entries(u + l);
    CCNN_UNROLL
    for (int i = 0; i < Rows; ++i) {
      Pack<E> const x = load_entries(rows + i * pitch + l) - amounts[i] * of_along;
      store_entries(rows + i * pitch + l, x);
      dots[i] += x * of_u;
    }
  }
  E column[Rows];
  CCNN_UNROLL
  for (int i = 0; i < Rows; ++i) {
    amounts[i] = weight * sum_entries<E>(dots[i]);
    down[i] = column[i] = rows[i * pitch + j] - amounts[i] * u[j];
  }
  for (Index l = 0; l < length; l += entries_in_pack<E>) {
    Pack<E> const of_u = load_entries(u + l);
    Pack<E> sum = load_entries(next + l);
    CCNN_UNROLL
    for (int i = 0; i < Rows; ++i) {
      Pack<E> const x = load_entries(rows + i * pitch + l) - amounts[i] * of_u;
      store_entries(rows + i * pitch + l, x);
      sum += column[i] * x;
    }
    store_entries(next + l, sum);
  }
}

/// Householder reflections from both sides of a padded square matrix, which is overwritten. Writes
/// the squares of the bidiagonal matrix's 2k − 1 entries, from its corner on.
template <class E>
void bidiagonalise(Scratch<E> scratch, Matrix<E> const m, E* squares) {
  Index const side = m.extent(0);
  Index const pitch = m.stride(0);
  auto const vectors = scratch.padded(3, side);
  E* const down = &vectors(0, 0);
  for (Index j = 0; j < side; ++j) {
    Index const first = j & -entries_in_pack<E>;
    Index const length = pitch - first;
    E* const u = &m(j, first);
    E* const along = &vectors(1 + j % 2, first);
    E* const next = &vectors(2 - j % 2, first);
    subtract(length, u, down[j], along);
    std::fill(u, &m(j, j), E{});  // The reflection must leave the finished columns alone.
    squares[2 * j] = dot(length, u, u);
    if (j + 1 == side) break;
    E const right = form_reflection(m(j, j), squares[2 * j]);
    transform(length, next, [] { return Pack<E>{}; });
    Index i = j + 1;
    for (; i + 4 <= side; i += 4)
      reflect_rows<4>(&m(i, first), pitch, length, j - first, down + i, along, u, right, next);
    for (; i < side; ++i)
      reflect_rows<1>(&m(i, first), pitch, length, j - first, down + i, along, u, right, next);
    E column{};
    for (i = j + 1; i < side; ++i) column += square(down[i]);
    E const before = down[j + 1];
    E const left = form_reflection(down[j + 1], squares[2 * j + 1] = column);
    transform(
        length, next,
        [=, more = down[j + 1] - before](auto sum, auto row) { return left * (sum + more * row); },
        next, &m(j + 1, first));
  }
}

/// The singular values of a square matrix, falling, into one padded row.
template <class E>
Matrix<E> singular_values(Scratch<E>& results, Matrix<E> const& square_matrix) {
  constexpr Index most_rotated = 3;
  Index const side = square_matrix.extent(0);
  auto const row = results.padded(1, side);
  E* const values = row.data();
  if (side == 1) {
    *values = magnitude(square_matrix(0, 0));
    return row;
  }
  Scratch<E> scratch = results;
  auto const m = scratch.padded(side, side);
  copy(square_matrix, m);
  Matrix<E> const whole(m.data(), {side, m.stride(0)});
  E const norm = root(larger(squared_norm(whole), constant<E>(negligible<E>)));
  scale(whole, 1 / norm);
  if (side <= most_rotated) {
    orthogonalise_rows<most_rotated>(m);
    for (Index i = 0; i < side; ++i) {
      E value{};
      for (Index j = 0; j < side; ++j) value += square(m(i, j));
      value = norm * root(value);
      for (Index j = 0; j < i; ++j)
        value = smaller(value, std::exchange(values[j], larger(value, values[j])));
      values[i] = value;
    }
    return row;
  }

  // They are eigenvalues of the matrix with the bidiagonal's entries beside a diagonal of zeros.
  using Finder = TopEigenvalues<E>;
  auto const tridiagonal = scratch.padded(2, 2 * side);
  E* const squares = &tridiagonal(1, 0);
  bidiagonalise(scratch, m, squares + 1);
  E top = constant<E>(negligible<E>);
  for (Index i = 1; i < 2 * side; ++i)
    top = larger(top, constant<E>(2.01) * (squares[i - 1] + squares[i]));
  auto const in_units = [factor = square(Finder::unit) / top](auto x) {
    return larger(factor * x, constant<Pack<E>>(Finder::least_square));
  };
  transform(2 * side, squares, in_units, squares);
  Finder(tridiagonal.data(), squares, 2 * side, side).find(side, 0, values);
  scale(row, norm * root(top) / Finder::unit);
  return row;
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
