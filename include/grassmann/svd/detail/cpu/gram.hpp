// The centred Gram matrix on a CPU. X is read once, in slabs of positions. Each slab is packed and
// centred on its own mean, and register tiles add it to the lower triangle. One more position, the
// weighted difference of that mean from the mean so far, makes up for the change of centre.
#pragma once

#include "ccnn/backend/cpu/detail/crew.hpp"
#include "ccnn/backend/cpu/detail/gemm.hpp"
#include "grassmann/svd/detail/cpu/dense/matrix.hpp"
#include "grassmann/svd/detail/tridiagonal/reflection.hpp"

namespace grassmann::detail::inline CCNN_ISA {

/// A symmetric matrix in whole packs: the lower triangle, and all of each square on the diagonal.
template <Real W>
struct PackedSymmetric {
  static constexpr int width = simd::width<W>;
  int side;
  int padded;  ///< The side in whole packs.
  int pitch;   ///< An odd number of packs, so that a column spreads over the cache's sets.
  W* values;

  PackedSymmetric(auto& memory, int size)
      : side(size),
        padded(round_up(size, width)),
        pitch((padded / width | 1) * width),
        values(memory.template take<W>(Index{padded} * pitch)) {}

  [[nodiscard]] W* row(int i) const { return values + Index{i} * pitch; }
};

template <Real W>
class SimdGram {
  using Pack = simd::Pack<W>;
  static constexpr int width = PackedSymmetric<W>::width;
  static constexpr int tile_rows = std::min(simd::registers / 4, width);
  static constexpr int tile_packs = 3;
  static constexpr Index most_positions = 128;  ///< Of a slab: in cache, and a short sum.
  static constexpr Index panel_size = (most_positions + 1) * width;

 public:
  /// With a `rank`, it gives up on a map that seems too steep for W at that rank.
  SimdGram(auto& memory, PackedSymmetric<W> const& gram, int rank)
      : gram_(gram),
        panels_(memory.template take<W>(gram.padded / width * panel_size)),
        largest_(memory.template take<W>(gram.padded)),
        rank_(rank),
        factor_(memory.template take<W>(Index{rank + 1} * gram.padded)) {}

  /// Fills the matrix and `mean`, both for the scaled map. The scale is known only at the end, so a
  /// map whose squares are not safe without it is read again.
  template <Real T>
  Reduction<W> run(Crew& crew, View<T const, 2> map, W* mean) const {
    constexpr W safe = 1 << 20;
    if (!add_slabs(crew, map, 1, mean)) return {.is_too_steep = true};
    W const largest = *std::max_element(largest_, largest_ + gram_.side);
    bool const finite = std::all_of(mean, mean + gram_.side, is_finite<W>);
    if (!finite || largest == 0) return {.finite = finite};

    auto const scale = static_cast<W>(scale_for<W>(largest));
    bool const stands = 1 / safe <= scale && scale <= safe;
    if (!stands && !add_slabs(crew, map, scale, mean)) return {.is_too_steep = true};
    for (int i = 0; i < gram_.padded; ++i) mean[i] *= stands ? 2 * scale : 2;
    for (int i = 0; stands && i < gram_.side; ++i) {
      W* const row = gram_.row(i);
      for (int j = 0; j <= i; j += width) simd::store(row + j, square(scale) * simd::load(row + j));
    }
    return {.scale = scale};
  }

 private:
  /// The slab's values for a pack of X's rows: (positions, width).
  [[nodiscard]] W* panel(int row) const { return panels_ + row / width * panel_size; }

  /// Leaves half the mean, which cannot overflow, so that it is finite exactly if the map is.
  template <Real T>
  bool add_slabs(Crew& crew, View<T const, 2> map, W scale, W* half_mean) const {
    std::fill_n(half_mean, gram_.padded, W{0});
    std::fill_n(largest_, gram_.padded, W{0});
    Index const depth = map.extent(1);
    Index const slab = round_up(divide_up(depth, divide_up(depth, most_positions)), Index{width});
    int const threads = crew.threads();
    for (Index first = 0; first < depth; first += slab) {
      Index const count = std::min(slab, depth - first);
      auto const positions = map.slice(1, first, count).transposed();
      crew.share(threads, [&](int thread) {
        for (int row = thread * width; row < gram_.side; row += threads * width) {
          pack_panel(positions.slice(1, row, std::min(width, gram_.side - row)), panel(row), width);
          centre(row, first, count, scale, half_mean + row);
        }
      });
      crew.share(threads, [&](int thread) {
        Prefetcher next(map.slice(1, first + count, std::min(slab, depth - first - count)));
        for (int column = 0; column < gram_.side; column += tile_packs * width) {
          for (int row = column; row < gram_.side; row += tile_rows) {
            if (threads > 1 && row / tile_rows % threads != thread) continue;
            simd::with_constant<tile_packs>((row - column) / width + 1, [&]<int Packs>() {
              add_tile<Packs>(row, column, first == 0 ? count : count + 1, first == 0, next);
            });
          }
        }
      });
      bool const tells =
          first + count >= std::min<Index>(depth, 3 * rank_) && (first == 0 || first < 3 * rank_);
      if (tells && seems_too_steep(4 * static_cast<W>(first + count) *
                                   dense::dot(gram_.side, half_mean, half_mean)))
        return false;
    }
    return true;
  }

  /// Whether rank − 1 steps of Cholesky's factorisation, with pivoting, leave less of the trace
  /// than a kept eigenvalue must have. It stops where the trace falls too slowly to get there.
  [[nodiscard]] bool seems_too_steep(W spike) const {
    constexpr auto least_share = static_cast<W>(1 / square(most_coarseness));
    int const side = gram_.side;
    W* const left = factor_ + Index{rank_} * gram_.padded;
    if (rank_ < 2) return false;
    for (int i = 0; i < side; ++i) left[i] = gram_.row(i)[i];
    W const fall = std::pow(least_share, W(0.6) / static_cast<W>(rank_));
    auto const find_trace = [&] { return dense::sum_of(side, [](auto x) { return x; }, left); };
    W expected = W(1.1) * find_trace();
    W top = 0;
    for (int step = 0; step + 1 < rank_; ++step, expected *= fall) {
      auto const pivot = static_cast<int>(std::max_element(left, left + side) - left);
      if (!(left[pivot] > 0)) return top > 0;
      W* const column = factor_ + Index{step} * gram_.padded;
      for (int i = 0; i < side; ++i) column[i] = gram_.row(std::max(i, pivot))[std::min(i, pivot)];
      for (W const* earlier = factor_; earlier < column; earlier += gram_.padded)
        dense::subtract(side, column, earlier[pivot], earlier);
      dense::scale<W>({column, {1, side}}, 1 / std::sqrt(left[pivot]));
      dense::transform(side, left, [](auto x, auto y) { return x - y * y; }, left, column);
      top = larger(top, dense::dot(side, column, column));
      W const trace = find_trace();
      if (trace < least_share * top * (top / (top + spike))) return true;
      if (!(trace < expected)) break;
    }
    return false;
  }

  /// Takes a panel of `count` positions, which follow `before` others.
  void centre(int row, Index before, Index count, W scale, W* half_mean) const {
    constexpr int chains = 4;
    W* const values = panel(row);
    W const weight = W{0.5} / static_cast<W>(count);
    Pack sums[chains]{};
    Pack tops[chains]{};
    auto const visit = [&](Index i, int chain) {
      Pack const x = scale * simd::load(values + i * width);
      sums[chain] += weight * x;
      tops[chain] = simd::larger_magnitude(tops[chain], x);
    };
    Index whole = 0;
    for (; whole + chains <= count; whole += chains) {
      CCNN_UNROLL
      for (int chain = 0; chain < chains; ++chain) visit(whole + chain, chain);
    }
    for (Index i = whole; i < count; ++i) visit(i, 0);
    Pack largest = simd::load(largest_ + row);
    CCNN_UNROLL
    for (Pack const top : tops) largest = simd::larger_magnitude(largest, top);
    simd::store(largest_ + row, largest);

    Pack const half = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (Index i = 0; i < count; ++i)
      simd::store(values + i * width, scale * simd::load(values + i * width) - 2 * half);
    W const share = static_cast<W>(count) / static_cast<W>(before + count);
    Pack const so_far = simd::load(half_mean);
    simd::store(values + count * width,
                2 * std::sqrt(static_cast<W>(before) * share) * (half - so_far));
    simd::store(half_mean, so_far + (share * half - share * so_far));
  }

  template <int Packs>
  __attribute__((noinline)) void add_tile(int row, int column, Index count, bool overwrite,
                                          Prefetcher& next) const {
    constexpr Index between_prefetches = 8;
    W const* const left = panel(row) + row % width;
    W const* const right = panel(column);
    Pack tile[tile_rows][Packs]{};
    for (Index first = 0; first < count; first += between_prefetches) {
      next.advance();
      for (Index k = first; k < std::min(count, first + between_prefetches); ++k) {
        Pack others[Packs];
        CCNN_UNROLL
        for (int j = 0; j < Packs; ++j) others[j] = simd::load(right + j * panel_size + k * width);
        CCNN_UNROLL
        for (int i = 0; i < tile_rows; ++i) {
          CCNN_UNROLL
          for (int j = 0; j < Packs; ++j) tile[i][j] += left[k * width + i] * others[j];
        }
      }
    }
    Index const pitch = gram_.pitch;
    W* const corner = gram_.row(row) + column;
    CCNN_UNROLL
    for (int i = 0; i < tile_rows; ++i) {
      CCNN_UNROLL
      for (int j = 0; j < Packs; ++j) {
        W* const target = corner + i * pitch + j * width;
        simd::store(target, overwrite ? tile[i][j] : simd::load(target) + tile[i][j]);
      }
    }
  }

  PackedSymmetric<W> gram_;
  W* panels_;
  W* largest_;  ///< (padded): each row's largest magnitude
  int rank_;
  W* factor_;  ///< (rank + 1, padded): Cholesky's columns, and what is left of the diagonal
};

}  // namespace grassmann::detail::inline CCNN_ISA
