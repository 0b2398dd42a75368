// Keeps squares and products within a type's range. Scales are powers of two, so they change no
// digit.
#pragma once

#include "ccnn/backend/workspace.hpp"

namespace ccnn::detail {

/// The largest power of two whose inverse is a normal T as well.
template <Real T>
inline constexpr double most_scale = 1 / double{smallest_normal<T>};

/// The power of two that brings a magnitude to between 1 and 2, or as near as a normal T can.
template <Real T>
CCNN_HD double scale_for(double largest) {
  int exponent = 0;
  std::frexp(largest, &exponent);
  return larger(1 / most_scale<T>, smaller(std::ldexp(1.0, 1 - exponent), +most_scale<T>));
}

/// Σ (scale · x)², where the scale is 1 unless the squares need another.
struct SumOfSquares {
  double sum;
  double scale;

  [[nodiscard]] CCNN_HD double root() const { return std::sqrt(sum) / scale; }
};

/// Of term(i), for every worker of a team. Values of usual size take one pass.
template <class Team, std::integral Count, class Term>
CCNN_HD SumOfSquares sum_squares(Team& team, Count count, Term const& term) {
  using T = decltype(term(count));
  double const plain = team.sum(count, [&](Count i) { return square(term(i)); });
  if (1e-24 < plain && plain < 1e24) return {plain, 1};
  auto const scale =
      static_cast<T>(scale_for<T>(team.max(count, [&](Count i) { return std::abs(term(i)); })));
  return {team.sum(count, [&](Count i) { return square(scale * term(i)); }), scale};
}

/// The highest term(i), exactly and of either sign. A team's max() starts from 0, so this gives it
/// unsigned integers that are in the order of the numbers.
template <class Team, std::integral Count, class Term>
CCNN_HD auto highest(Team& team, Count count, Term const& term) {
  using T = decltype(term(count));
  constexpr BitsOf<T> sign = BitsOf<T>{1} << (8 * sizeof(T) - 1);
  BitsOf<T> const top = team.max(count, [&](Count i) {
    BitsOf<T> const bits = to_bits(term(i));
    return bits ^ (sign | (0 - bits / sign));
  });
  return from_bits<T>(top >= sign ? top ^ sign : ~top);
}

/// A team takes one matrix.
template <class Space, Real T>
struct MeasureMatrices {
  View<T const, 3, Space> matrices;
  View<T, 1, Space> norms;  ///< Either of these may be empty.
  View<T, 1, Space> scales;

  CCNN_HD void operator()(auto& team) const {
    auto const matrix = matrices[team.index()];
    Index const columns = matrix.extent(1);
    bool const dense = matrix.stride(0) == columns && matrix.stride(1) == 1;
    SumOfSquares const squares = sum_squares(team, matrix.size(), [&](Index i) {
      return dense ? matrix.data()[i] : matrix(i / columns, i % columns);
    });
    team.once([&] {
      if (!norms.empty()) norms(team.index()) = static_cast<T>(squares.root());
      double const norm =
          larger(double{smallest_normal<T>}, smaller(squares.root(), +most_scale<T>));
      if (!scales.empty()) scales(team.index()) = static_cast<T>(scale_for<T>(norm));
    });
  }
};

/// The Frobenius norm of each matrix (n, rows, columns), into (n).
template <Backend B, Real T>
void find_norms(B& backend, In<B, T, 3> matrices, Out<B, T, 1> norms) {
  backend.for_each_team({matrices.extent(0), 256},
                        MeasureMatrices<typename B::Space, T>{matrices, norms, {}});
}

/// (n, 1, 1): for each matrix, the power of two that brings its norm near 1.
template <Real T, Backend B>
Out<B, T, 3> unit_scales(In<B, T, 3> matrices, Workspace<B>& memory) {
  auto const scales = memory.template take<T>(matrices.extent(0), 1, 1);
  memory.backend().for_each_team({matrices.extent(0), 256}, MeasureMatrices<typename B::Space, T>{
                                                                matrices, {}, scales.flat()});
  return scales;
}

}  // namespace ccnn::detail
