// The matrix product on one thread: a register tile over a packed panel of b. Unlike Eigen's, it
// takes its packing memory from the caller, so a training step never allocates.
#pragma once

#include "ccnn/backend/concept.hpp"
#include "ccnn/backend/cpu/detail/prefetcher.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// Part of a matrix, without the checks of slice().
template <class T>
CCNN_INLINE View<T, 2> block(View<T, 2> const& m, Index row, Index column, Index rows,
                             Index columns) {
  return {m.data() + row * m.stride(0) + column * m.stride(1), {rows, columns}, m.strides()};
}

/// pack_panel for a source whose columns are dense: whole squares are transposed in registers.
template <class T, class Source>
void pack_transposed(View<Source const, 2> source, T* panel, Index pitch) {
  constexpr int width = simd::width<T>;
  for (Index column = 0; column < source.extent(1); column += width) {
    Index const lanes = source.extent(1) - column;
    for (Index row = 0; row < source.extent(0); row += width) {
      Index const first = std::min(row, source.extent(0) - width);  // The last square overlaps.
      simd::Pack<T> square[width];
      CCNN_UNROLL
      for (int i = 0; i < width; ++i) {
        square[i] = i < lanes ? simd::load_as<T>(&source(first, column + i)) : simd::Pack<T>{};
      }
      simd::transpose<T>(square);
      CCNN_UNROLL
      for (int i = 0; i < width; ++i) simd::store(panel + (first + i) * pitch + column, square[i]);
    }
  }
}

/// pack_panel for a source whose rows are dense.
template <class T, class Source>
void pack_rows(View<Source const, 2> source, T* panel, Index pitch) {
  constexpr int width = simd::width<T>;
  Index const whole = source.extent(1) / width * width;
  Index const rest = source.extent(1) - whole;
  for (Index row = 0; row < source.extent(0); ++row, panel += pitch) {
    Source const* const values = source.data() + row * source.stride(0);
    for (Index column = 0; column < whole; column += width)
      simd::store(panel + column, simd::load_as<T>(simd::in_own_register(values + column)));
    if (rest == 0) continue;
    Source padded[simd::width<Source>];
    simd::store(padded, simd::load_first(values + whole, rest));
    simd::store(panel + whole, simd::load_as<T>(padded));
  }
}

/// Copies `source` into rows of `pitch` values, padding each with zeros to whole packs.
template <class T, class Source>
void pack_panel(View<Source const, 2> source, T* panel, Index pitch) {
  constexpr int width = simd::width<T>;
  Index const columns = source.extent(1);
  if (source.stride(1) == 1) return pack_rows(source, panel, pitch);
  if (source.stride(0) == 1 && source.extent(0) >= width)
    return pack_transposed(source, panel, pitch);
  for (Index row = 0; row < source.extent(0); ++row, panel += pitch) {
    if (columns > 0) simd::store(panel + (columns - 1) / width * width, simd::Pack<T>{});
    for (Index column = 0; column < columns; ++column) panel[column] = source(row, column);
  }
}

/// tile[i] += Σₖ rows[i][k · step] · panel[k · pitch …] for first ≤ k < last, for Rows rows of
/// Packs packs.
template <class T, int Rows, int Packs>
CCNN_INLINE void multiply_tile(T const* const (&rows)[Rows], Index step, T const* panel,
                               Index pitch, Index first, Index last,
                               simd::Pack<T> (&tile)[Rows][Packs]) {
  for (Index k = first; k < last; ++k) {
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

/// The same for `Steps` values of dense rows from `first` on, and a dense panel.
template <int Steps, class T, int Rows, int Packs>
CCNN_INLINE void multiply_steps(T const* const (&rows)[Rows], Index first, T const* panel,
                                simd::Pack<T> (&tile)[Rows][Packs]) {
  T const* starts[Rows];
  CCNN_UNROLL
  for (int i = 0; i < Rows; ++i) starts[i] = rows[i] + first;
  constexpr Index pitch = Packs * simd::width<T>;
  if constexpr (Packs > 2) {
    multiply_tile(starts, 1, panel, pitch, 0, Steps, tile);
  } else {  // A loop's own instructions would compete with so few products.
    CCNN_UNROLL
    for (int k = 0; k < Steps; ++k) multiply_tile(starts, 1, panel, pitch, k, k + 1, tile);
  }
}

template <Real T>
class Gemm {
  using Pack = simd::Pack<T>;
  static constexpr int width = simd::width<T>;
  static constexpr int most_packs = simd::registers / 8;

 public:
  /// The values in a panel: two thirds of a level-1 cache.
  static constexpr Index panel_size = 32768 / sizeof(T);
  /// The columns of a panel. A dense b of just this many is not packed.
  static constexpr Index column_block = most_packs * width;

  /// Fastest where the rows of c are dense.
  static void run(View<T const, 2> a, View<T const, 2> b, View<T, 2> c, Product product, T* panel) {
    if (c.empty()) return;
    if (c.extent(1) <= column_block) return multiply_part(a, b, c, product, panel);
    // Each step down a tile of a would go to another page.
    bool const copies = c.extent(1) >= 4 * column_block && a.stride(1) * Index{sizeof(T)} >= 1024;
    Index const rows = even_part(c.extent(0), copies ? copied_rows : most_rows, 6);
    Index const depth = even_part(b.extent(0), most_depth, 8);
    for (Index row = 0; row < c.extent(0); row += rows) {
      for (Index k = 0; k < b.extent(0); k += depth) {
        Shape const shape{std::min(rows, c.extent(0) - row), std::min(depth, b.extent(0) - k)};
        (copies ? multiply_copy : multiply_part)(
            block(a, row, k, shape[0], shape[1]), block(b, k, 0, shape[1], b.extent(1)),
            block(c, row, 0, shape[0], c.extent(1)),
            {.scale = product.scale, .accumulate = product.accumulate || k > 0}, panel);
      }
    }
  }

 private:
  /// A part of a stays in the level-2 cache while all the panels of b go by.
  static constexpr Index most_depth = 256;
  static constexpr Index most_rows = 1536 / sizeof(T);
  static constexpr Index copied_rows = 480 / sizeof(T);

  /// The size, in whole units, of the pieces that part `total` most evenly.
  static Index even_part(Index total, Index most, Index unit) {
    return total <= most ? most : round_up(divide_up(total, divide_up(total, most)), unit);
  }

  __attribute__((noinline)) static void multiply_copy(View<T const, 2> a, View<T const, 2> b,
                                                      View<T, 2> c, Product product, T* panel) {
    constexpr Index pitch = most_depth + width;
    alignas(64) T copy[copied_rows * pitch];
    pack_panel<T, T>(a, copy, pitch);
    multiply_part({copy, a.shape(), {pitch, 1}}, b, c, product, panel);
  }

  static void multiply_part(View<T const, 2> a, View<T const, 2> b, View<T, 2> c, Product product,
                            T* panel) {
    for (Index column = 0; column < c.extent(1); column += column_block) {
      Index const columns = std::min(column_block, c.extent(1) - column);
      Index const following = std::min(column_block, c.extent(1) - column - columns);
      simd::with_constant<most_packs>(divide_up(columns, width), [&]<int Packs>() {
        multiply_block<Packs>(a, block(b, 0, column, b.extent(0), columns),
                              block(c, 0, column, c.extent(0), columns), following, product, panel);
      });
    }
  }

  /// What the tiles of one panel have in common.
  struct Sweep {
    View<T const, 2> a;
    T const* panel;
    View<T, 2> c;
    T scale;
    bool accumulate;
    Prefetcher next_b;
    Prefetcher next_c;
  };

  /// `following` columns come after the block, in b and in c.
  template <int Packs>
  static void multiply_block(View<T const, 2> a, View<T const, 2> b, View<T, 2> c, Index following,
                             Product product, T* panel) {
    constexpr int tile_rows = Packs <= most_packs / 2 ? 8 : 6;
    constexpr Index pitch = Packs * width;
    Index const columns = b.extent(1);
    Index const slab = divide_up(b.extent(0), divide_up(b.extent(0), panel_size / pitch));
    for (Index k = 0; k < b.extent(0); k += slab) {
      Index const depth = std::min(slab, b.extent(0) - k);
      bool const is_packed = columns == pitch && b.stride(0) == pitch && b.stride(1) == 1;
      if (!is_packed) pack_panel<T, T>(block(b, k, 0, depth, columns), panel, pitch);
      Sweep sweep{{&a(0, k), {a.extent(0), depth}, a.strides()},
                  is_packed ? &b(k, 0) : panel,
                  c,
                  static_cast<T>(product.scale),
                  product.accumulate || k > 0,
                  {},
                  {}};
      if (Index const left = b.extent(0) - k - depth; left > 0) {
        sweep.next_b = Prefetcher(block(b, k + depth, 0, std::min(slab, left), columns));
      } else if (following > 0) {
        sweep.next_b = Prefetcher(block(b, 0, columns, slab, following));
        sweep.next_c = Prefetcher(block(c, 0, columns, c.extent(0), following));
      }
      Index row = 0;
      if constexpr (Packs == 1 && simd::has_masks) {
        if (a.stride(0) == 1) row = multiply_thin<16, true>(sweep);
        if (a.stride(0) != 1 && a.stride(1) == 1) row = multiply_thin<8, false>(sweep);
      }
      if (row + tile_rows <= c.extent(0)) row = multiply_rows<tile_rows, Packs>(sweep, row);
      if (row + 1 < c.extent(0)) row = multiply_rows<2, Packs>(sweep, row);
      if (row < c.extent(0)) multiply_rows<1, Packs>(sweep, row);
    }
  }

  /// Takes tiles from `row` on while they fit, and returns where it stopped. Inlined, it would lose
  /// the registers that hold its rows' addresses.
  template <int Rows, int Packs>
  __attribute__((noinline)) static Index multiply_rows(Sweep& sweep, Index row) {
    constexpr Index pitch = Packs * width;
    constexpr int between_prefetches = 32 / most_packs;
    constexpr int lines = pitch * sizeof(T) / 64 + 1;
    Index const depth = sweep.a.extent(1);
    Index const step = sweep.a.stride(1);
    for (; row + Rows <= sweep.c.extent(0); row += Rows) {
      T const* rows[Rows];
      CCNN_UNROLL
      for (int i = 0; i < Rows; ++i) rows[i] = &sweep.a(row + i, 0);
      Pack tile[Rows][Packs]{};
      Index k = 0;
      if constexpr (Packs == most_packs) {
        for (; k + between_prefetches <= depth; k += between_prefetches) {
          sweep.next_b.template advance<lines>();
          sweep.next_c.template advance<lines>();
          if (Packs == 2 && step == 1) {
            multiply_steps<between_prefetches>(rows, k, sweep.panel + k * pitch, tile);
          } else {
            multiply_tile(rows, step, sweep.panel, pitch, k, k + between_prefetches, tile);
          }
        }
      }
      multiply_tile(rows, step, sweep.panel, pitch, k, depth, tile);
      write(tile, sweep, row);
    }
    return row;
  }

  /// The same for one pack, where a has a dense axis. Each value of a then serves one instruction,
  /// which can read it at no cost only from a fixed offset.
  template <int Rows, bool DenseColumns>
  __attribute__((noinline)) static Index multiply_thin(Sweep const& sweep) {
    constexpr int pointers = DenseColumns ? 1 : Rows;
    constexpr int steps = DenseColumns ? 1 : 8;
    Index const depth = sweep.a.extent(1);
    Index const step = DenseColumns ? sweep.a.stride(1) : 1;
    Index row = 0;
    for (; row + Rows <= sweep.c.extent(0); row += Rows) {
      T const* rows[pointers];
      CCNN_UNROLL
      for (int i = 0; i < pointers; ++i) rows[i] = &sweep.a(row + i, 0);
      T const* panel = sweep.panel;
      Pack tile[Rows][1]{};
      auto const advance = [&]<int Steps>() {
        CCNN_UNROLL
        for (int k = 0; k < Steps; ++k, panel += width) {
          CCNN_UNROLL
          for (int i = 0; i < Rows; ++i)
            tile[i][0] += (DenseColumns ? rows[0][i] : rows[i % pointers][k]) * simd::load(panel);
        }
        CCNN_UNROLL
        for (T const*& pointer : rows) pointer = simd::in_own_register(pointer + Steps * step);
      };
      Index left = depth;
      for (; left >= steps; left -= steps) advance.template operator()<steps>();
      for (; left > 0; --left) advance.template operator()<1>();
      write(tile, sweep, row);
    }
    return row;
  }

  CCNN_INLINE static void write_pack(T* target, Pack sums, Index count, T scale, bool accumulate) {
    simd::store_first(
        target, accumulate ? simd::load_first(target, count) + scale * sums : scale * sums, count);
  }

  template <int Rows, int Packs>
  CCNN_INLINE static void write(Pack const (&tile)[Rows][Packs], Sweep const& sweep, Index row) {
    View<T, 2> const c = block(sweep.c, row, 0, Rows, sweep.c.extent(1));
    T const scale = sweep.scale;
    bool const accumulate = sweep.accumulate;
    if (c.stride(1) == 1 && (simd::has_masks || c.extent(1) == Packs * width)) {
      CCNN_UNROLL
      for (int i = 0; i < Rows; ++i) {
        CCNN_UNROLL
        for (int j = 0; j < Packs; ++j) {
          T* const target = c.data() + i * c.stride(0) + j * width;
          Index const count = simd::has_masks && j + 1 == Packs ? c.extent(1) - j * width : width;
          write_pack(target, tile[i][j], count, scale, accumulate);
        }
      }
      return;
    }
    T spilled[Rows][Packs * width];
    CCNN_UNROLL
    for (int i = 0; i < Rows; ++i) {
      CCNN_UNROLL
      for (int j = 0; j < Packs; ++j) simd::store(spilled[i] + j * width, tile[i][j]);
    }
    write_ragged({spilled[0], c.shape(), {Packs * width, 1}}, c, scale, accumulate);
  }

  __attribute__((noinline)) static void write_ragged(View<T const, 2> tile, View<T, 2> c, T scale,
                                                     bool accumulate) {
    for (Index i = 0; i < c.extent(0); ++i) {
      if (c.stride(1) != 1) {
        for (Index j = 0; j < c.extent(1); ++j)
          c(i, j) = accumulate ? c(i, j) + scale * tile(i, j) : scale * tile(i, j);
        continue;
      }
      for (Index j = 0; j < c.extent(1); j += width)
        write_pack(&c(i, j), simd::load(&tile(i, j)), c.extent(1) - j, scale, accumulate);
    }
  }
};

}  // namespace ccnn::detail::inline CCNN_ISA
