// TopK on a CPU: a team is one thread, and the k vectors lie across its SIMD lanes.
#pragma once

#include "grassmann/svd/detail/cpu/eigenpairs.hpp"
#include "grassmann/svd/detail/cpu/householder.hpp"
#include "grassmann/svd/detail/cpu/quad_reflections.hpp"

namespace grassmann::detail {
inline namespace CCNN_ISA {

/// Takes a few packs of columns through all the reflections, so that they stay in cache, and each
/// entry of a reflector that is loaded serves them all.
template <int Packs, Real W>
void reflect_strip(W const* reflectors, W* columns, int side, Index pitch, bool transposed) {
  using Layout = ReflectorLayout<most_grouped>;
  using Pack = simd::Pack<W>;
  int const groups = Layout::groups(side);
  for (int step = 0; step < groups; ++step) {
    int const group = transposed ? groups - 1 - step : step;
    Index const length = Layout::length(group);
    W const* const first = reflectors + Layout::start(group);
    Pack amounts[Packs][most_grouped]{};
    auto const visit_rows = [&]<bool Subtracts>() __attribute__((always_inline)) {
      for (Index row = 0; row < std::min<Index>(length, side); ++row) {
        W* const entries = columns + row * pitch;
        Pack x[Packs];
        CCNN_UNROLL
        for (int j = 0; j < Packs; ++j) x[j] = simd::load(entries + j * simd::width<W>);
        CCNN_UNROLL
        for (int i = 0; i < most_grouped * Packs; ++i) {
          W const u = first[i / Packs * length + row];
          Pack& amount = amounts[i % Packs][i / Packs];
          Subtracts ? x[i % Packs] -= u* amount : amount += u * x[i % Packs];
        }
        CCNN_UNROLL
        for (int j = 0; j < Packs && Subtracts; ++j)
          simd::store(entries + j * simd::width<W>, x[j]);
      }
    };
    visit_rows.template operator()<false>();
    CCNN_UNROLL
    for (auto& of_pack : amounts) Layout::couple(reflectors, group, transposed, of_pack);
    visit_rows.template operator()<true>();
  }
}

template <Real W>
struct SimdLanes {
  using Scalar = W;
  using Vector = simd::Pack<W>;
  static constexpr int width = simd::width<W>;
  static constexpr int slices = 1;
  static constexpr int group = most_grouped;

  CCNN_INLINE static Vector load(W const* source) { return simd::load(source); }
  CCNN_INLINE static void store(W* target, Vector values) { simd::store(target, values); }
  CCNN_INLINE static Vector counting_from(int first) { return simd::counting_from<W>(first); }
};

template <Real W>
struct SimdRemoval {
  W* overlap;

  SimdRemoval(auto& memory, int k)
      : overlap(memory.template take<W>(k * round_up(k, simd::width<W>))) {}

  void run(auto& /*team*/, View<W, 2> const& kept, auto const& block) const {
    View<W, 2> const columns = block.view();
    View<W, 2> const along(overlap, {kept.extent(1), columns.extent(1)});
    dense::multiply(kept.transposed(), columns, along);
    dense::multiply(kept, along, columns, -1, columns.data());
  }
};

template <Real W>
struct SimdBasisChange {
  int side;

  SimdBasisChange(auto& /*memory*/, int size) : side(size) {}

  void run(auto& /*team*/, W const* reflectors, auto const& block, bool transposed) const {
    constexpr int width = simd::width<W>;
    if constexpr (simd::registers == 32 && width >= 8) {
      for (int column = 0; column < block.pitch(); column += width)
        QuadReflections<W>(block.at(0, column), side, block.pitch()).apply(reflectors, transposed);
    } else {
      constexpr int most_packs = 3;
      for (int column = 0; column < block.pitch(); column += most_packs * width) {
        simd::with_constant<most_packs>((block.pitch() - column) / width, [&]<int Packs>() {
          reflect_strip<Packs>(reflectors, block.at(0, column), side, block.pitch(), transposed);
        });
      }
    }
  }
};

template <Real W>
class SimdFrontEnd {
 public:
  SimdFrontEnd(auto& memory, int side, Index /*depth*/, int k)
      : matrix_(memory, side),
        mean_(memory.template take<W>(matrix_.padded)),
        householder_(memory, matrix_),
        gram_(memory, matrix_, std::same_as<W, float> ? k : 0) {}

  template <Real T>
  Reduction<W> run(auto& team, View<T const, 2> map, bool is_symmetric, Tridiagonal<W> const& t,
                   W* reflectors) const {
    Reduction<W> reduction;
    auto const lead = [&](Crew& crew) {
      reduction = is_symmetric ? load(map) : gram_.run(crew, map, mean_);
      if (reduction.scale != 0)
        reduction.spike =
            static_cast<W>(map.extent(1)) * householder_.run(crew, mean_, t, reflectors);
    };
    if constexpr (requires { team.with_crew(1, lead); }) {
      constexpr int rows_per_thread = 64;
      team.with_crew(t.side / rows_per_thread, lead);
    } else {
      Crew alone;
      lead(alone);
    }
    return reduction;
  }

 private:
  /// The rows are dense.
  template <Real T>
  [[nodiscard]] Reduction<W> load(View<T const, 2> symmetric) const {
    std::fill_n(mean_, matrix_.padded, W{0});
    for (int i = 0; i < matrix_.padded; ++i) {
      int const length = round_up(i + 1, matrix_.width);
      int const given = i < matrix_.side ? std::min(length, matrix_.side) : 0;
      if (given > 0) std::copy_n(&symmetric(i, 0), given, matrix_.row(i));
      std::fill(matrix_.row(i) + given, matrix_.row(i) + length, W{0});
    }
    return {.scale = 1};
  }

  PackedSymmetric<W> matrix_;
  W* mean_;
  SimdHouseholder<W> householder_;
  SimdGram<W> gram_;
};

}  // namespace CCNN_ISA

template <class B>
struct TopKTuning<SimdTuning, B> {
  template <Real W>
  using Lanes = SimdLanes<W>;
  template <Real W>
  using FrontEnd = SimdFrontEnd<W>;
  template <Real W>
  using Eigenvalues = SimdEigenvalues<W>;
  template <Real W>
  using SeparateVectors = TwistedVectors<W>;
  template <Real W>
  using BasisChange = SimdBasisChange<W>;
  template <Real W>
  using Removal = SimdRemoval<W>;
  template <Real W>
  static constexpr int most_workers = 1;

  static int decompose_workers(int /*side*/) { return 1; }
  static int resolve_workers(int /*k*/) { return 1; }
};

}  // namespace grassmann::detail
