// One team orthonormalises one matrix by classical Gram–Schmidt, run again on a column that loses
// much of its length. That is the Q of a QR factorisation whose R has a positive diagonal.
#pragma once

#include "ccnn/backend/detail/team.hpp"
#include "ccnn/backend/detail/team_memory.hpp"
#include "grassmann/common.hpp"

namespace grassmann::detail {

template <Real T>
class GramSchmidt {
 public:
  CCNN_HD GramSchmidt(auto& memory, int rows, int columns)
      : rows_(rows),
        columns_(columns),
        pitch_(round_up(rows, chunk) + 1),
        dots_(memory.template take<T>(columns)),
        work_(memory.template take<T>(Index{columns} * pitch_)) {}

  /// Columns from `rank` on, and any that depend on those before them, are replaced: each starts
  /// from the first coordinate axis that has at least half its fair part outside the span so far.
  template <class Space>
  CCNN_HD void run(auto& team, View<T, 2, Space> matrix, int rank) const {
    team.each(columns_, pitch_,
              [&](int j, int i) { column(j)[i] = i < rows_ && j < rank ? matrix(i, j) : 0; });
    for (int j = 0; j < columns_; ++j) {
      T const before = rescale(team, j);
      T after = orthogonalise(team, j, before);
      if (after <= square(16 * epsilon<T>) * before) {
        start_from_axis(team, j);
        after = orthogonalise(team, j, 1);
      }
      T const scale = 1 / std::sqrt(after);
      team.each(rows_, [&](int i) { column(j)[i] *= scale; });
    }
    team.each(rows_, columns_, [&](int i, int j) { matrix(i, j) = column(j)[i]; });
  }

 private:
  static constexpr int chunk = 16;  ///< The rows of a column are whole chunks, padded with zeros.
  static constexpr int group = 4;

  [[nodiscard]] CCNN_HD T* column(int j) const { return work_ + Index{j} * pitch_; }

  CCNN_HD T squared_norm(auto& team, int j) const {
    return team.sum(rows_, [&](int i) { return square(column(j)[i]); });
  }

  /// Brings a huge or tiny column to where its squares are safe, and returns its squared norm.
  CCNN_HD T rescale(auto& team, int j) const {
    T const norm = squared_norm(team, j);
    if (T(1e-12) < norm && norm < T(1e12)) return norm;
    T const largest = team.max(rows_, [&](int i) { return std::abs(column(j)[i]); });
    if (largest > 0) team.each(rows_, [&](int i) { column(j)[i] /= largest; });
    return squared_norm(team, j);
  }

  /// Takes the column's squared norm, and returns that of what is left.
  CCNN_HD T orthogonalise(auto& team, int j, T before) const {
    T after = before;
    for (int round = 0; round < 2 && j > 0; ++round) {
      team.each(j, [&](int earlier) {
        dots_[earlier] = SoloTeam<GramSchmidt>::sum(
            pitch_ - 1, [&](int i) { return column(earlier)[i] * column(j)[i]; });
      });
      for (int first = 0; first < j; first += group) subtract_group(team, j, first);
      after = squared_norm(team, j);
      if (after > before * T(0.9)) break;  // With no cancellation, one round is exact to rounding.
    }
    return after;
  }

  /// Takes a few of the earlier columns out of column j. A short group repeats its last, times 0.
  CCNN_HD void subtract_group(auto& team, int j, int first) const {
    team.each(pitch_ - 1, [=, *this](int i) {
      T along = 0;
      CCNN_UNROLL
      for (int member = 0; member < group; ++member) {
        int const earlier = first + member;
        int const index = smaller(earlier, j - 1);
        along += dots_[index] * static_cast<T>(earlier == index ? 1 : 0) * column(index)[i];
      }
      column(j)[i] -= along;
    });
  }

  CCNN_HD void start_from_axis(auto& team, int j) const {
    T const wanted = static_cast<T>(rows_ - j) / static_cast<T>(2 * rows_);
    int const axis = rows_ - team.max(rows_, [&](int i) {
      T outside = 1;
      for (int earlier = 0; earlier < j; ++earlier) outside -= square(column(earlier)[i]);
      return outside >= wanted ? rows_ - i : 0;
    });
    team.each(rows_, [&](int i) { column(j)[i] = i == axis ? 1 : 0; });
  }

  int rows_;
  int columns_;
  int pitch_;  ///< Whole chunks, plus one to spread the columns over the banks.
  T* dots_;
  T* work_;  ///< (columns, pitch)
};

/// Measures and reserves the memory of a GramSchmidt for each matrix of a batch.
template <Real T, Backend B>
TeamMemoryPlan plan_gram_schmidt(Workspace<B>& scratch, Shape<3> matrices) {
  require<ShapeError>(matrices[2] <= matrices[1] && (matrices[1] + 17) * matrices[2] < INT32_MAX,
                      "orthonormalise: matrices of shape ", matrices,
                      " must have no more columns than rows, and under 2^31 entries each");
  TeamMemoryPlan plan{.shared_limit = scratch.backend().shared_memory_limit()};
  TeamMemoryPlanner planner(plan);
  GramSchmidt<T> const measured(planner, static_cast<int>(matrices[1]),
                                static_cast<int>(matrices[2]));
  plan.reserve(scratch, matrices[0]);
  return plan;
}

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

template <Backend B, Real T>
void gram_schmidt(B& backend, Out<B, T, 3> matrices) {
  Workspace scratch(backend);
  auto const plan = plan_gram_schmidt<T>(scratch, matrices.shape());
  backend.for_each_team({matrices.extent(0), 128, plan.shared_bytes},
                        OrthonormaliseTeams<typename B::Space, T>{matrices, plan});
}

}  // namespace grassmann::detail
