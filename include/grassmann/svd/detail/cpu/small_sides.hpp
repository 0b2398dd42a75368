// Pooling on a CPU where the shorter side is a few entries. A group of maps shares the lanes of a
// Jacobi eigensolver, and tiny maps stay in the lanes from start to finish. No lane's result
// depends on another's, and the way depends on the shape alone, so a map's bits are the same in any
// batch.
//
// Where the Gram matrix is too coarse, the map is turned to its eigenvectors. The Gram matrix of
// that is graded, and holds every singular value to within a rounding of the largest.
#pragma once

#include "grassmann/svd/detail/cpu/dense/groups.hpp"
#include "grassmann/svd/detail/cpu/dense/singular_values.hpp"
#include "grassmann/svd/detail/cpu/plain_maps.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

inline constexpr Index most_small_side = 8;

/// Replaces a Gram matrix by its eigenvectors, as rows, and writes its falling eigenvalues. They
/// are those of the rotated Cholesky factor, which the shift, as a share of the trace, lets exist.
template <class E>
void solve_gram(Matrix<E> const g, E* values, Scalar<E> shift) {
  constexpr Scalar<E> unit = 1 << 20;  // For the trace, so that no fourth power underflows.
  Index const side = g.extent(0);
  E trace{};
  for (Index i = 0; i < side; ++i) trace += g(i, i);
  scale(g, unit / trace);
  for (Index j = 0; j < side; ++j) {
    E const over_root = 1 / root(g(j, j) += shift * unit);
    for (Index l = 0; l < side; ++l) g(j, l) = l < j ? E{} : over_root * g(j, l);
    for (Index i = j + 1; i < side; ++i) subtract(side - i, &g(i, i), g(j, i), &g(j, i));
  }
  orthogonalise_rows<most_small_side>(g);
  for (Index i = 0; i < side; ++i) {
    E const squares = dot(side, &g(i, 0), &g(i, 0));
    scale(block(g, i, 0, 1, side), 1 / root(squares));
    values[i] = larger(squares - shift * unit, E{}) * (trace / unit);
    for (Index j = i; j > 0; --j) {
      Mask<E> const rises = values[j] > values[j - 1];
      if (!any(rises)) break;
      auto const exchange = [&](E& a, E& b) {
        E const first = a;
        a = rises ? b : first;
        b = rises ? first : b;
      };
      exchange(values[j], values[j - 1]);
      for (Index l = 0; l < side; ++l) exchange(g(j, l), g(j - 1, l));
    }
  }
}

/// A solver's resolve(), given every eigenvector as a row. over_gap(x, i, j) divides the part x of
/// column i along the dropped vector j by their gap.
template <class E>
void resolve_by_rows(Matrix<E> const& rows, Matrix<E> const& columns, auto const& over_gap) {
  Index const side = columns.extent(0);
  Index const k = columns.extent(1);
  E along[most_small_side * most_small_side / 4];
  Matrix<E> const coefficients(along, {side - k, k});
  auto const dropped = block(rows, k, 0, side - k, side);
  multiply(dropped, columns, coefficients);
  for (Index j = k; j < side; ++j) {
    for (Index i = 0; i < k; ++i) coefficients(j - k, i) = over_gap(coefficients(j - k, i), i, j);
  }
  multiply(dropped.transposed(), coefficients, columns);
}

/// A sample's state holds its eigenvectors as rows, and then a row of its singular values.
template <Real T>
class SmallSides {
  using E = Pack<T>;
  using Samples = Spectrum<ccnn::Host, T>;
  static constexpr int width = simd::width<T>;
  static constexpr Index most_tiny = 64;  ///< The entries of a map that stays in the lanes.

 public:
  SmallSides(ccnn::Cpu& backend, Samples const& spectrum, bool tall)
      : backend_(backend),
        memory_(backend),
        spectrum_(spectrum),
        side_(spectrum.side()),
        k_(spectrum.k()),
        depth_(spectrum.rows.extent(2)),
        tall_(tall),
        is_tiny_(side_ * depth_ <= most_tiny && depth_ <= 24),
        lanes_(is_tiny_ ? reserve_for<E>(memory_, spectrum)
                        : reserve<E>(memory_, 6, {side_ + 1, side_}, 0, {})),
        alone_(is_tiny_ ? Scratch<T>(nullptr, 0) : reserve_for<T>(memory_, spectrum)) {}

  /// Calls otherwise(n) for each map whose spectrum is not plain.
  void pool(View<T, 3> const& subspaces, Status* status, auto const& otherwise) const {
    for (Index first = 0; first < spectrum_.count(); first += width) {
      Index const count = std::min<Index>(width, spectrum_.count() - first);
      auto const holds = pool_group(first, count, subspaces.slice(0, first, count));
      for (int lane = 0; lane < count; ++lane) {
        status[first + lane] = Status::ok;
        if (holds[lane] == 0) otherwise(first + lane);
      }
    }
  }

  /// Calls otherwise(n) for each map that was not pooled here, or has gradients of unusual size.
  void differentiate(View<T const, 3> const& maps, View<T const, 3> const& subspaces,
                     Incoming<T> const& incoming, View<T, 3> const& maps_gradient,
                     auto const& otherwise) const {
    auto const is_ours = [&](Index n) { return spectrum_.summaries[n].route == Route::small; };
    for (Index n = 0; n < spectrum_.count() && !is_tiny_; ++n) {
      auto const resolve = [&](Matrix<T> const& columns) {
        resolve_with(states(n, 1)[0], columns);
      };
      if (!is_ours(n) ||
          !differentiate_plain_map(backend_, alone_, spectrum_.samples(n, 1), maps[n], subspaces[n],
                                   incoming, n, maps_gradient[n], resolve))
        otherwise(n);
    }
    for (Index first = 0; first < spectrum_.count() && is_tiny_; first += width) {
      Index const count = std::min<Index>(width, spectrum_.count() - first);
      Scratch<E> scratch = lanes_;
      auto const in_lanes = [&](auto const& batch) {
        return gathered(scratch, writable(batch.slice(0, first, count)));
      };
      auto const state = in_lanes(states(0, spectrum_.count()));
      auto const& [of_basis, of_values, of_right] = incoming;
      PlainGradient<E> const plain{
          backend_, in_lanes(maps), in_lanes(subspaces),
          // Triplets may have been given other signs since.
          of_right.empty() ? block(state, 0, 0, k_, side_).transposed()
                           : in_lanes(spectrum_.vectors),
          &state(side_, 0), in_lanes(of_basis),
          of_values.empty() ? nullptr : in_lanes(of_values.repeated(1).transposed(0, 1)).data(),
          of_right.empty() ? Matrix<E>() : in_lanes(of_right)};
      auto const result = laid_out(scratch.entries(plain.a.size()), plain.a.shape(),
                                   runs_by_columns(maps_gradient[0]));
      Mask<E> holds = plain.run(
          scratch, [&](Matrix<E> const& columns) { resolve_with(state, columns); }, result);
      for (int lane = 0; lane < count; ++lane) holds[lane] &= is_ours(first + lane) ? -1 : 0;
      scatter(result, maps_gradient.slice(0, first, count), holds);
      for (int lane = 0; lane < count; ++lane) {
        if (holds[lane] == 0) otherwise(first + lane);
      }
    }
  }

 private:
  [[nodiscard]] View<T, 3> states(Index first, Index count) const {
    return {reinterpret_cast<T*>(&spectrum_.state(first, 0)),
            {count, side_ + 1, side_},
            {spectrum_.state.stride(0) * (std::same_as<T, float> ? 2 : 1), side_, 1}};
  }

  template <class Entry>
  void resolve_with(Matrix<Entry> const& state, Matrix<Entry> const& columns) const {
    Entry const* const values = &state(side_, 0);
    resolve_by_rows(block(state, 0, 0, side_, side_), columns, [&](Entry along, Index i, Index j) {
      return along / ((values[i] - values[j]) * (values[i] + values[j]));
    });
  }

  /// Whether each gap down to the cut passes a bound.
  [[nodiscard]] Mask<E> are_apart(E const* values, E bound) const {
    Mask<E> holds = for_all<E>();
    for (Index i = 0; i < k_; ++i)
      holds = holds && values[i] - (i + 1 < side_ ? values[i + 1] : E{}) > bound;
    return holds;
  }

  /// Of the chosen maps, turned by `rows` unless that is empty. The other lanes get the identity.
  void find_grams(View<T, 3> const& maps, Matrix<E> const& tiny, Matrix<E> const& rows,
                  Mask<E> chosen, Matrix<E> const& g) const {
    if (is_tiny_) {
      E turned[most_tiny];
      auto const x = rows.empty() ? tiny : Matrix<E>(turned, tiny.shape());
      if (!rows.empty()) multiply(rows, tiny, x);
      return multiply_symmetric(x, x.transposed(), g);
    }
    transform(g, [] { return E{}; });
    add_to_diagonal(g, constant<E>(1));
    for (int lane = 0; lane < maps.extent(0); ++lane) {
      if (chosen[lane] == 0) continue;
      Scratch<T> scratch = alone_;
      auto x = maps[lane];
      if (!rows.empty() || side_ == 2) x = in_long_runs(scratch, x.transposed()).transposed();
      if (!rows.empty()) {
        auto const given = std::exchange(x, scratch.like(x));
        multiply(without_gaps(scratch, one_lane(rows, lane).transposed()).transposed(), given, x);
      }
      copy(gram(scratch, x.transposed()), one_lane(g, lane));
    }
  }

  /// Fills the state.
  Mask<E> solve(Scratch<E> scratch, View<T, 3> const& maps, Matrix<E> const& tiny,
                Matrix<E> const& state) const {
    constexpr T eps = epsilon<T>;
    auto const rows = block(state, 0, 0, side_, side_);
    E* const values = &state(side_, 0);
    auto const shift = static_cast<T>(8 + side_) * eps;
    find_grams(maps, tiny, {}, for_all<E>(), rows);
    solve_gram(rows, values, shift);
    Mask<E> const is_wanted =
        is_usual_square(values[0]) && simd::counting_from<T>(0) < static_cast<T>(maps.extent(0));
    Mask<E> const is_coarse =
        is_wanted && !(static_cast<T>(square(most_coarseness)) * values[k_ - 1] > values[0] &&
                       are_apart(values, 256 * eps * values[0]));
    if (any(is_coarse)) {
      auto const second = scratch.like(state);
      auto const turn = scratch.like(rows);
      find_grams(maps, tiny, rows, is_coarse, turn);
      solve_gram(turn, &second(side_, 0), 4 * square(shift));
      multiply(turn, rows, block(second, 0, 0, side_, side_));
      transform(state, [=](E x, E y) { return is_coarse ? y : x; }, state, second);
    }
    for (Index i = 0; i < side_; ++i) values[i] = root(values[i]);
    return is_wanted && are_apart(values, 64 * eps * values[0]);
  }

  [[nodiscard]] Mask<E> pool_group(Index first, Index count, View<T, 3> const& subspaces) const {
    Scratch<E> scratch = lanes_;
    auto const maps = writable(spectrum_.rows.slice(0, first, count));
    auto const tiny = is_tiny_ ? gathered(scratch, maps) : Matrix<E>();
    auto const state = scratch.take(side_ + 1, side_);
    E* const values = &state(side_, 0);
    Mask<E> holds = solve(scratch, maps, tiny, state);
    auto const v = block(state, 0, 0, k_, side_).transposed();
    if (!tall_) {
      auto const u = laid_out(scratch.entries(v.size()), v.shape(), runs_by_columns(subspaces[0]));
      copy(v, u);
      orient_columns(scratch, u);
      scatter(u, subspaces);
    } else if (is_tiny_ && spectrum_.wants_vectors) {
      auto const u =
          laid_out(scratch.entries(depth_ * k_), {depth_, k_}, runs_by_columns(subspaces[0]));
      find_tall_basis(backend_, scratch, tiny.transposed(), v, values, u);
      scatter(u, subspaces);
    }
    if (tall_) scatter(v, spectrum_.vectors.slice(0, first, count));
    scatter(state, states(first, count));
    for (int lane = 0; lane < count; ++lane) {
      Index const n = first + lane;
      for (Index j = 0; j <= k_; ++j)
        spectrum_.values(n, j) = j < side_ ? square(double{values[j][lane]}) : 0;
      spectrum_.summaries[n] = {.damping = epsilon<T> * spectrum_.values(n, 0),
                                .rank = static_cast<int>(k_),
                                .status = Status::ok,
                                .route = Route::small};
      if (tall_ && !is_tiny_ && spectrum_.wants_vectors && holds[lane] != 0 &&
          !finish_plain_map(backend_, alone_, spectrum_.samples(n, 1), subspaces[lane], tall_))
        holds[lane] = 0;
    }
    return holds;
  }

  ccnn::Cpu& backend_;
  Workspace<ccnn::Cpu> memory_;
  Samples const& spectrum_;
  Index side_;
  Index k_;
  Index depth_;
  bool tall_;
  bool is_tiny_;
  Scratch<E> lanes_;
  Scratch<T> alone_;
};

}  // namespace grassmann::detail::inline CCNN_ISA::dense
