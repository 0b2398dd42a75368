// The SVD of thin matrices by one-sided Jacobi rotations, one team to a matrix. It forms no Gram
// matrix, so small singular values keep their digits.
#pragma once

#include "ccnn/backend/detail/team.hpp"
#include "grassmann/common.hpp"

namespace grassmann::detail {

/// A = (AV) Vᵀ, where the columns of AV are orthogonal and their norms are the singular values.
template <class Space, Real T>
struct ThinSvd {
  View<T, 3, Space> scaled_left;  ///< AV: (n, rows, k)
  View<T, 3, Space> values;       ///< (n, 1, k), falling
  View<T, 3, Space> right;        ///< V: (n, k, k)
};

template <class Space, Real T>
struct JacobiTeams {
  View<T const, 3, Space> matrices;
  ThinSvd<Space, T> result;
  View<T, 3, Space> work;  ///< (n, k, rows + k + 1): a column of AV, one of V, and the norm

  CCNN_HD void operator()(auto& team) const {
    constexpr int most_sweeps = 40;
    Index const n = team.index();
    int const rows = row_count();
    auto const k = static_cast<int>(matrices.extent(2));
    T const scale =
        larger(T{smallest_normal<T>},
               team.max(rows * k, [&](int i) { return std::abs(matrices(n, i / k, i % k)); }));
    team.each(k, rows + k, [&](int j, int i) {
      work(n, j, i) = i < rows ? matrices(n, i, j) / scale : i - rows == j ? 1 : 0;
    });

    // A round-robin tournament: in each round, every column meets one other.
    int const last = round_up(k, 2) - 1;
    for (int sweep = 0, rotated = 1; sweep < most_sweeps && rotated != 0; ++sweep) {
      rotated = 0;
      for (int round = 0; round < last; ++round) {
        rotated += team.max((last + 1) / 2, [&](int pair) {
          int const q = pair == 0 ? last : (round + last - pair) % last;
          return q < k && rotate(&work(n, (round + pair) % last, 0), &work(n, q, 0), k) ? 1 : 0;
        });
      }
    }

    auto const norm = [&](int j) -> T& { return work(n, j, rows + k); };
    team.each(k, [&](int j) { norm(j) = std::sqrt(dot(&work(n, j, 0), &work(n, j, 0))); });
    team.each(k, [&](int j) {
      auto const key = [&](int i) { return std::isnan(norm(i)) ? -1 : norm(i); };
      int place = 0;
      for (int i = 0; i < k; ++i) place += key(i) > key(j) || (key(i) == key(j) && i < j) ? 1 : 0;
      result.values(n, 0, place) = scale * norm(j);
      for (int i = 0; i < rows; ++i) result.scaled_left(n, i, place) = scale * work(n, j, i);
      for (int i = 0; i < k; ++i) result.right(n, i, place) = work(n, j, rows + i);
    });
  }

 private:
  [[nodiscard]] CCNN_HD int row_count() const { return static_cast<int>(matrices.extent(1)); }

  CCNN_HD T dot(T const* a, T const* b) const {
    return SoloTeam<JacobiTeams>::sum(row_count(), [&](int i) { return a[i] * b[i]; });
  }

  /// Makes two columns orthogonal. False if they were.
  CCNN_HD bool rotate(T* p, T* q, int k) const {
    T const pp = dot(p, p);
    T const qq = dot(q, q);
    T const pq = dot(p, q);
    T const noise = epsilon<T> * std::sqrt(static_cast<T>(row_count()) * pp) * std::sqrt(qq);
    if (!(std::abs(pq) > larger(noise, smallest_normal<T> / epsilon<T>))) return false;
    T const cotangent = (qq - pp) / (2 * pq);  // Of 2θ.
    T const tangent = 1 / (cotangent + std::copysign(std::hypot(cotangent, T{1}), cotangent));
    T const cosine = 1 / std::sqrt(1 + square(tangent));
    for (int i = 0; i < row_count() + k; ++i) {
      T const left = p[i];
      p[i] = cosine * (left - tangent * q[i]);
      q[i] = cosine * (tangent * left + q[i]);
    }
    return true;
  }
};

/// The kernel, with its result in `memory` and its work in `scratch`.
template <Real T, Backend B>
JacobiTeams<typename B::Space, T> jacobi_teams(In<B, T, 3> matrices, Workspace<B>& memory,
                                               Workspace<B>& scratch) {
  Index const count = matrices.extent(0);
  Index const rows = matrices.extent(1);
  Index const k = matrices.extent(2);
  require<ShapeError>((rows + k + 1) * k < INT32_MAX, "SVD: matrices of shape ", matrices.shape(),
                      " pass the limit of 2^31 entries each");
  return {matrices,
          {memory.template take<T>(matrices.shape()), memory.template take<T>(count, 1, k),
           memory.template take<T>(count, k, k)},
          scratch.template take<T>(count, k, rows + k + 1)};
}

/// The result lives in `memory`.
template <Real T, Backend B>
ThinSvd<typename B::Space, T> jacobi_svd(In<B, T, 3> matrices, Workspace<B>& memory) {
  Workspace scratch(memory.backend());
  auto const kernel = jacobi_teams<T>(matrices, memory, scratch);
  memory.backend().for_each_team({matrices.extent(0), static_cast<int>(matrices.extent(2))},
                                 kernel);
  return kernel.result;
}

}  // namespace grassmann::detail
