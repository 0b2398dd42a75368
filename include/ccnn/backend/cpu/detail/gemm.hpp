// The matrix product on one thread: a register tile over a packed panel of b. Unlike Eigen's, it
// takes its packing memory from the caller, so a training step never allocates.
#pragma once

#include <algorithm>

#include "ccnn/backend/concept.hpp"
#include "ccnn/backend/cpu/detail/simd.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// pack_panel for a source whose columns are dense: whole squares are transposed in registers.
template <class T>
void pack_transposed(View<T const, 2> source, T* panel, Index pitch) {
  constexpr int width = simd::width<T>;
  for (Index column = 0; column < source.extent(1); column += width) {
    Index const lanes = source.extent(1) - column;
    for (Index row = 0; row < source.extent(0); row += width) {
      Index const first = std::min(row, source.extent(0) - width);  // The last square overlaps.
      simd::Pack<T> square[width];
      CCNN_UNROLL
      for (int i = 0; i < width; ++i) {
        square[i] = i < lanes ? simd::load(&source(first, column + i)) : simd::Pack<T>{};
      }
      simd::transpose<T>(square);
      CCNN_UNROLL
      for (int i = 0; i < width; ++i) simd::store(panel + (first + i) * pitch + column, square[i]);
    }
  }
}

/// Copies `source` into rows of `pitch` values, padding each with zeros to whole packs.
template <class T, class Source>
void pack_panel(View<Source const, 2> source, T* panel, Index pitch) {
  constexpr int width = simd::width<T>;
  Index const columns = source.extent(1);
  if constexpr (std::same_as<T, Source>) {
    if (source.stride(1) != 1 && source.stride(0) == 1 && source.extent(0) >= width) {
      return pack_transposed(source, panel, pitch);
    }
  }
  for (Index row = 0; row < source.extent(0); ++row, panel += pitch) {
    Index column = 0;
    if constexpr (std::same_as<T, Source>) {
      for (; source.stride(1) == 1 && column + width <= columns; column += width) {
        simd::store(panel + column, simd::load(&source(row, column)));
      }
    }
    if (column < columns) simd::store(panel + (columns - 1) / width * width, simd::Pack<T>{});
    for (; column < columns; ++column) panel[column] = source(row, column);
  }
}

/// tile[i] += Σₖ rows[i][k · step] · panel[k · pitch …], for Rows rows of Packs packs.
template <class T, int Rows, int Packs>
CCNN_INLINE void multiply_tile(T const* const (&rows)[Rows], Index step, T const* panel,
                               Index pitch, Index depth, simd::Pack<T> (&tile)[Rows][Packs]) {
  for (Index k = 0; k < depth; ++k) {
    simd::Pack<T> right[Packs];
    CCNN_UNROLL
    for (int j = 0; j < Packs; ++j) right[j] = simd::load(panel + k * pitch + j * simd::width<T>);
    CCNN_UNROLL
    for (int i = 0; i < Rows; ++i) {
      T const left = rows[i][k * step];
      CCNN_UNROLL
      for (int j = 0; j < Packs; ++j) tile[i][j] += left * right[j];
    }
  }
}

template <Real T>
class Gemm {
  static constexpr int width = simd::width<T>;
  static constexpr int most_packs = simd::registers / 8;

 public:
  /// The values in a panel: two thirds of a level-1 cache.
  static constexpr Index panel_size = 32768 / sizeof(T);

  /// Fastest where the rows of c are dense.
  static void run(View<T const, 2> a, View<T const, 2> b, View<T, 2> c, Product product, T* panel) {
    constexpr Index row_block = 384;  // Keeps this much of a and c in the level-2 cache.
    constexpr Index column_block = most_packs * width;
    for (Index row = 0; row < c.extent(0); row += row_block) {
      Index const rows = std::min(row_block, c.extent(0) - row);
      for (Index column = 0; column < c.extent(1); column += column_block) {
        Index const columns = std::min(column_block, c.extent(1) - column);
        simd::with_constant<most_packs>(divide_up(columns, width), [&]<int Packs>() {
          multiply_block<Packs>({&a(row, 0), {rows, a.extent(1)}, a.strides()},
                                {&b(0, column), {b.extent(0), columns}, b.strides()},
                                {&c(row, column), {rows, columns}, c.strides()}, product, panel);
        });
      }
    }
  }

 private:
  template <int Packs>
  static void multiply_block(View<T const, 2> a, View<T const, 2> b, View<T, 2> c, Product product,
                             T* panel) {
    constexpr int tile_rows = Packs <= most_packs / 2 ? 8 : 6;
    constexpr Index pitch = Packs * width;
    Index const slab = divide_up(b.extent(0), divide_up(b.extent(0), panel_size / pitch));
    for (Index k = 0; k < b.extent(0); k += slab) {
      Index const depth = std::min(slab, b.extent(0) - k);
      pack_panel<T, T>({&b(k, 0), {depth, b.extent(1)}, b.strides()}, panel, pitch);
      Index row = 0;
      auto const multiply = [&]<int Rows>() {
        for (; row + Rows <= c.extent(0); row += Rows) {
          multiply_rows<Rows, Packs>({&a(row, k), {Rows, depth}, a.strides()}, panel,
                                     {&c(row, 0), {Rows, c.extent(1)}, c.strides()},
                                     static_cast<T>(product.scale), product.accumulate || k > 0);
        }
      };
      multiply.template operator()<tile_rows>();
      multiply.template operator()<2>();
      multiply.template operator()<1>();
    }
  }

  /// Inlined, it would lose the registers that hold its rows' addresses.
  template <int Rows, int Packs>
  __attribute__((noinline)) static void multiply_rows(View<T const, 2> const& a, T const* panel,
                                                      View<T, 2> const& c, T scale,
                                                      bool accumulate) {
    T const* rows[Rows];
    CCNN_UNROLL
    for (int i = 0; i < Rows; ++i) rows[i] = &a(i, 0);
    simd::Pack<T> tile[Rows][Packs]{};
    multiply_tile(rows, a.stride(1), panel, Packs * width, a.extent(1), tile);

    if (c.stride(1) == 1 && c.extent(1) == Packs * width) {
      CCNN_UNROLL
      for (int i = 0; i < Rows; ++i) {
        CCNN_UNROLL
        for (int j = 0; j < Packs; ++j) {
          T* const target = c.data() + i * c.stride(0) + j * width;
          simd::store(target,
                      accumulate ? simd::load(target) + scale * tile[i][j] : scale * tile[i][j]);
        }
      }
      return;
    }
    T spilled[Rows][Packs * width];
    CCNN_UNROLL
    for (int i = 0; i < Rows; ++i) {
      CCNN_UNROLL
      for (int j = 0; j < Packs; ++j) simd::store(spilled[i] + j * width, scale * tile[i][j]);
    }
    write_ragged({spilled[0], c.shape(), {Packs * width, 1}}, c, accumulate);
  }

  __attribute__((noinline)) static void write_ragged(View<T const, 2> tile, View<T, 2> c,
                                                     bool accumulate) {
    for (Index i = 0; i < c.extent(0); ++i) {
      for (Index j = 0; j < c.extent(1); ++j)
        c(i, j) = accumulate ? c(i, j) + tile(i, j) : tile(i, j);
    }
  }
};

}  // namespace ccnn::detail::inline CCNN_ISA
