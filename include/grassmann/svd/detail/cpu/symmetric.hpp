// Eigenpairs of symmetric matrices on a CPU: the gradient of ../symmetric.hpp, and small matrices,
// which share the lanes from start to finish. No lane's result depends on another's.
#pragma once

#include "grassmann/svd/detail/cpu/small_sides.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

template <class E>
struct EigenGradient {
  ccnn::Cpu const& backend;
  Matrix<E> u;
  E const* values;  ///< Scaled and shifted.
  E unit;           ///< s
  E noise;
  Matrix<E> gradient;        ///< Ū, with no gaps.
  E const* values_gradient;  ///< Or null.

  /// resolve(columns) is a solver's. The result has no gaps.
  void run(Scratch<E> scratch, auto const& resolve, Matrix<E> const& result) const {
    Index const side = u.extent(0);
    Index const k = u.extent(1);
    auto const z = scratch.take(side, k);
    copy(gradient, z);
    // The solver's gaps are near 1, so Ū is made so too.
    E const size = larger(mean_magnitude(z), constant<E>(smallest_normal<Scalar<E>>));
    scale(z, 1 / size);
    auto const over_gap = [least = constant<E>(known_gap) * noise,
                           damping = constant<E>(tie_damping) * values[0]](auto twist, auto own,
                                                                           auto other) {
      auto const gap = other - own;
      return twist * gap /
             (square(gap) + (magnitude(gap) < least ? square(damping) - Pack<E>{} : Pack<E>{}));
    };
    auto const overlap = product(scratch, u.transposed(), z);
    auto const turns = turns_from(scratch, overlap, squared_norm(z), values, over_gap);
    if (k < side) resolve(z);
    multiply(u, turns, z, 1, k < side ? z.data() : nullptr);
    transform(z, [first = root(size) * root(unit)](auto x) { return x * first * first; }, z);
    if (values_gradient != nullptr) {
      auto const stretched = scratch.like(z);
      copy(u, stretched);
      scale_columns(stretched, values_gradient);
      transform(z, [](auto x, auto y) { return x + y; }, z, stretched);
    }
    multiply_on(backend, z, u.transposed(), result);
    symmetrise(scratch, result);
  }

  static E mean_magnitude(Matrix<E> const& m) {
    return sum_of(
        m.size(),
        [weight = 1 / static_cast<Scalar<E>>(m.size())](auto x) { return weight * magnitude(x); },
        m.data());
  }
};

/// Of one matrix that a solver has decomposed. `values_gradient` is (1, k), or empty.
template <Real T>
void differentiate_eigenpairs(ccnn::Cpu& backend, Spectrum<ccnn::Host, T> const& sample,
                              View<T const, 2> values_gradient, View<T const, 2> gradient,
                              Matrix<T> const& result, auto const& resolve) {
  Workspace memory(backend);
  auto scratch = reserve<T>(memory, 8, gradient.shape(), 2, result.shape());
  T* const values = scratch.entries(sample.k());
  for (int j = 0; j < sample.k(); ++j) values[j] = static_cast<T>(sample.values(0, j));
  EigenGradient<T> const eigen{
      backend,
      without_gaps(scratch, sample.vectors[0]),
      values,
      static_cast<T>(sample.summaries->scale),
      static_cast<T>(sample.summaries->noise),
      without_gaps(scratch, gradient),
      values_gradient.empty() ? nullptr : without_gaps(scratch, values_gradient).data()};
  auto const target = stand_in_for(scratch, result);
  eigen.run(scratch, resolve, target);
  if (target.data() != result.data()) copy(target, result);
}

/// A sample's row of the packed state holds every eigenvector, every value, and then s, the noise
/// and the damping.
template <Real T>
class SmallSymmetric {
  using E = Pack<T>;
  static constexpr Index width = simd::width<T>;

 public:
  SmallSymmetric(ccnn::Cpu& backend, Shape<3> vectors, View<double, 2> packed)
      : backend_(backend),
        memory_(backend),
        side_(vectors[1]),
        k_(vectors[2]),
        states_(reinterpret_cast<T*>(packed.data()), {vectors[0], 1, (side_ + 1) * side_ + 3},
                {packed.stride(0) * (std::same_as<T, float> ? 2 : 1), 1, 1}),
        lanes_(reserve<E>(memory_, 10, {side_, side_}, 1, states_[0].shape())) {}

  void solve(View<T const, 3> const& matrices, View<T, 2> const& values, View<T, 3> const& vectors,
             Status* status) const {
    for (Index first = 0; first < states_.extent(0); first += width) {
      Index const count = std::min(width, states_.extent(0) - first);
      Scratch<E> scratch = lanes_;
      State const state(scratch.like(states_[0]), side_);
      auto const given = gathered(scratch, writable(matrices.slice(0, first, count)));
      auto const [is_finite, is_symmetric] = take_symmetric_part(given, state);
      E const bound = spectral_bound(state.rows);
      E const radius = bound > 0 ? bound : constant<E>(1);
      E const shift = shift_for(radius, radius);
      add_to_diagonal(state.rows, shift);
      solve_gram(state.rows, state.values, T{0});
      state.noise = rounding<E> * larger(radius, state.values[0]);
      Mask<E> const is_tied = k_ < side_ ? state.values[k_ - 1] - state.values[k_] <
                                               constant<E>(known_gap) * state.noise
                                         : Mask<E>{};
      state.damping = is_tied ? constant<E>(tie_damping) * state.values[0] : state.noise;
      scatter(state.whole, states_.slice(0, first, count));

      E const poison = is_finite && is_symmetric ? E{} : constant<E>(not_a_number<T>);
      auto const u =
          laid_out(scratch.entries(side_ * k_), {side_, k_}, runs_by_columns(vectors[0]));
      copy(block(state.rows, 0, 0, k_, side_).transposed(), u);
      orient_columns(scratch, u);
      transform(u, [=](E x) { return x + poison; }, u);
      scatter(u, vectors.slice(0, first, count));
      auto const found = scratch.take(1, k_);
      for (Index j = 0; j < k_; ++j)
        found(0, j) = (bound > 0 ? (state.values[j] - shift) / state.unit : E{}) + poison;
      scatter(found, values.slice(0, first, count).repeated(1).transposed(0, 1));
      for (int lane = 0; lane < count; ++lane) {
        status[first + lane] = is_finite[lane] == 0      ? Status::non_finite
                               : is_symmetric[lane] == 0 ? Status::not_symmetric
                               : is_tied[lane] != 0      ? Status::tied
                                                         : Status::ok;
      }
    }
  }

  void differentiate(View<T const, 3> const& vectors, View<T const, 2> const& values_gradient,
                     View<T const, 3> const& gradient, View<T, 3> const& results) const {
    for (Index first = 0; first < states_.extent(0); first += width) {
      Index const count = std::min(width, states_.extent(0) - first);
      Scratch<E> scratch = lanes_;
      auto const in_lanes = [&](auto const& batch) {
        return gathered(scratch, writable(batch.slice(0, first, count)));
      };
      State const state(in_lanes(states_), side_);
      EigenGradient<E> const eigen{
          backend_,
          in_lanes(vectors),
          state.values,
          state.unit,
          state.noise,
          in_lanes(gradient),
          values_gradient.empty() ? nullptr
                                  : in_lanes(values_gradient.repeated(1).transposed(0, 1)).data()};
      auto const result = scratch.take(side_, side_);
      auto const over_gap = [&](E along, Index i, Index j) {
        E const gap = state.values[i] - state.values[j];
        Mask<E> const is_separate =
            state.values[i] - state.values[k_] >= constant<E>(tied_gap) * state.noise;
        return along * gap / (square(gap) + square(is_separate ? state.noise : state.damping));
      };
      eigen.run(
          scratch,
          [&](Matrix<E> const& columns) { resolve_by_rows(state.rows, columns, over_gap); },
          result);
      scatter(result, results.slice(0, first, count));
    }
  }

 private:
  struct State {
    State(Matrix<E> const& row, Index side)
        : whole(row),
          rows(row.data(), {side, side}),
          values(row.data() + side * side),
          unit(values[side]),
          noise(values[side + 1]),
          damping(values[side + 2]) {}

    Matrix<E> whole;
    Matrix<E> rows;
    E* values;
    E& unit;
    E& noise;
    E& damping;
  };

  struct Verdict {
    Mask<E> is_finite;
    Mask<E> is_symmetric;
  };

  /// As TakeSymmetricParts, into the state's rows.
  [[nodiscard]] Verdict take_symmetric_part(Matrix<E> const& a, State const& state) const {
    E largest{};
    E skew{};
    E poison{};
    for (Index i = 0; i < side_; ++i) {
      for (Index j = 0; j < side_; ++j) {
        largest = larger(largest, magnitude(a(i, j)));
        skew = larger(skew, a(i, j) / 2 - a(j, i) / 2);
        poison += 0 * a(i, j);
      }
    }
    Verdict const verdict{poison == 0, skew <= constant<E>(symmetry_tolerance / 2) * largest};
    Mask<E> const holds = verdict.is_finite && verdict.is_symmetric;
    auto const exponent = Mask<E>(constant<E>(HUGE_VAL));
    E const power = E(Mask<E>(larger(largest, constant<E>(smallest_normal<T>))) & exponent);
    state.unit = holds && largest > 0 ? 1 / power : constant<E>(1);
    for (Index i = 0; i < side_; ++i) {
      for (Index j = 0; j < side_; ++j)
        state.rows(i, j) = holds ? (state.unit * a(i, j) + state.unit * a(j, i)) / 2 : E{};
    }
    return verdict;
  }

  ccnn::Cpu& backend_;
  Workspace<ccnn::Cpu> memory_;
  Index side_;
  Index k_;
  View<T, 3> states_;
  Scratch<E> lanes_;
};

}  // namespace grassmann::detail::inline CCNN_ISA::dense
