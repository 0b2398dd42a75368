// Matrix products with a short side, which read their factors where they lie. Packing a factor, as
// Gemm does, pays only if it is then read many times.
#pragma once

#include "grassmann/svd/detail/cpu/dense/copy.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// c = addend + scale · a b. The addend has c's strides, and may be c or null.
template <class E>
struct Multiplication {
  Matrix<E> a;
  Matrix<E> b;
  Matrix<E> c;
  Scalar<E> scale;
  E const* addend;

  [[nodiscard]] CCNN_INLINE Index rows() const { return c.extent(0); }
  [[nodiscard]] CCNN_INLINE Index columns() const { return c.extent(1); }
  [[nodiscard]] CCNN_INLINE Index depth() const { return a.extent(1); }

  /// Calls run(part) for slabs of the depth, each of which adds to the last.
  CCNN_INLINE void in_slabs(Index slab, auto const& run) const {
    for (Index first = 0; first < depth(); first += slab) {
      Index const count = std::min(slab, depth() - first);
      run(Multiplication{block(a, 0, first, rows(), count), block(b, first, 0, count, columns()), c,
                         scale, first == 0 ? addend : c.data()});
    }
  }
};

template <Real T>
class ThinProduct {
  static constexpr int width = simd::width<T>;
  static constexpr int most_packs = simd::registers / 8;
  static constexpr Index strip = most_packs * width;
  static constexpr Index small_result = 256;
  static constexpr Index cached_values = 16384 / sizeof(T);  ///< Of a factor, in the level-1 cache.

 public:
  /// The rows of c are dense.
  static void run(Multiplication<T> const& p) {
    constexpr Index short_side = 96;
    Index const rows = p.rows();
    Index const columns = p.columns();
    Index const depth = p.depth();
    if (depth > 8 * cached_values && p.c.size() <= small_result) return by_halves(p);
    bool const has_dots = p.a.stride(1) == 1 && p.b.stride(0) == 1;
    if (has_dots && (p.b.stride(1) != 1 || columns == 1) &&
        (rows <= 4 || (depth >= 8 * width && std::min(rows, columns) <= short_side / 2))) {
      return p.in_slabs(cached_values / 4, by_dots);
    }
    bool const is_thin = (rows <= short_side) + (columns <= short_side) + (depth <= short_side) > 1;
    if ((p.b.stride(1) != 1 && columns > 1) || (!is_thin && rows > 8 && columns > strip))
      return by_packing(p);
    if (depth <= 32) return by_rows(p);
    // A slab of b stays in cache for all the rows, or else is few enough streams to be prefetched.
    p.in_slabs(
        columns > short_side && rows <= 8 ? 32 : std::max<Index>(96, cached_values / columns),
        by_rows);
  }

 private:
  /// Independent sums to run side by side, so that a small tile does not wait for its own.
  static constexpr int chains_for(int sums) { return sums > 4 ? 1 : sums > 2 ? 2 : 4; }

  /// A long sum is added up in pairs, so that it keeps its digits.
  __attribute__((noinline)) static void by_halves(Multiplication<T> const& p) {
    T room[small_result];
    Matrix<T> const second(room, p.c.shape());
    Index const half = p.depth() / 2;
    Index const rest = p.depth() - half;
    run({p.a.slice(1, 0, half), p.b.slice(0, 0, half), p.c, p.scale, p.addend});
    run({p.a.slice(1, half, rest), p.b.slice(0, half, rest), second, p.scale, nullptr});
    for (Index i = 0; i < p.rows(); ++i) subtract(p.columns(), &p.c(i, 0), T{-1}, &second(i, 0));
  }

  /// b has dense rows, which are added up with a's entries as the weights.
  static void by_rows(Multiplication<T> const& p) {
    constexpr Index row_block = 192;
    Index const whole = (p.columns() - 1) / strip * strip;
    for (Index row = 0; row < p.rows(); row += row_block) {
      Index const end = std::min(row + row_block, p.rows());
      if (whole > 0) add_strips<most_packs>(p, row, end, 0, whole);
      simd::with_constant<most_packs>(divide_up(p.columns() - whole, width), [&]<int Packs>() {
        add_strips<Packs>(p, row, end, whole, p.columns());
      });
    }
  }

  template <int Packs>
  CCNN_INLINE static void add_strips(Multiplication<T> const& p, Index row, Index end, Index first,
                                     Index last) {
    constexpr int tile_rows = Packs <= most_packs / 2 ? 8 : 6;
    Index const rest = (end - row) % tile_rows;
    Index const tiled = end - rest;
    if (row < tiled) add_tiles<tile_rows, Packs>(p, row, tiled, first, last);
    if (rest > 4) add_tiles<tile_rows, Packs>(p, tiled, end, first, last);
    if (rest == 3 || rest == 4) add_tiles<4, Packs>(p, tiled, end, first, last);
    if (rest == 2) add_tiles<2, Packs>(p, tiled, end, first, last);
    if (rest == 1) add_tiles<1, Packs>(p, tiled, end, first, last);
  }

  /// The rows are whole tiles, or else fewer than one, which then repeats the last of them.
  template <int Rows, int Packs>
  __attribute__((noinline)) static void add_tiles(Multiplication<T> const& given, Index begin,
                                                  Index end, Index first, Index last) {
    constexpr int chains = chains_for(Rows * Packs);
    auto const p = given;  // No store can alias a local.
    Index const count = std::min<Index>(Rows, end - begin);
    Index offsets[Rows];
    CCNN_UNROLL
    for (int i = 0; i < Rows; ++i) offsets[i] = std::min<Index>(i, count - 1) * p.a.stride(0);
    Index const in_last = std::min<Index>(width, last - first - (Packs - 1) * width);
    simd::FirstLanes<T> const ragged(in_last);
    for (Index column = first; column < last; column += Packs * width) {
      for (Index row = begin; row < end; row += Rows) {
        T const* a = p.a.data() + row * p.a.stride(0);
        T const* b = p.b.data() + column;
        Pack<T> tile[chains][Rows][Packs]{};
        auto const advance = [&](Pack<T>(&sums)[Rows][Packs]) __attribute__((always_inline)) {
          Pack<T> right[Packs];
          CCNN_UNROLL
          for (int j = 0; j < Packs; ++j)
            right[j] = j + 1 < Packs ? simd::load(b + j * width) : ragged.load(b + j * width);
          CCNN_UNROLL
          for (int i = 0; i < Rows; ++i) {
            CCNN_UNROLL
            for (int j = 0; j < Packs; ++j) sums[i][j] += a[offsets[i]] * right[j];
          }
          a = simd::in_own_register(a + p.a.stride(1));
          b += p.b.stride(0);
        };
        Index left = p.depth();
        for (; left >= chains; left -= chains) {
          CCNN_UNROLL
          for (int chain = 0; chain < chains; ++chain) advance(tile[chain]);
        }
        for (; chains > 1 && left > 0; --left) advance(tile[0]);
        CCNN_UNROLL
        for (int i = 0; i < Rows * Packs * (chains - 1); ++i)
          tile[0][i % Rows][i / Rows % Packs] +=
              tile[1 + i / (Rows * Packs)][i % Rows][i / Rows % Packs];
        write(p, tile[0], row, count, column, in_last, ragged);
      }
    }
  }

  /// Every load comes before the stores, since a load cannot take a part of one.
  template <int Rows, int Packs>
  CCNN_INLINE static void write(Multiplication<T> const& p, Pack<T> (&tile)[Rows][Packs], Index row,
                                Index count, Index column, Index in_last,
                                simd::FirstLanes<T> const& ragged) {
    Index const pitch = p.c.stride(0);
    Index const corner = row * pitch + column;
    if (p.addend != nullptr) {
      T const* addend = p.addend + corner;
      CCNN_UNROLL
      for (int i = 0; i < Rows; ++i, addend += i < count ? pitch : 0) {
        CCNN_UNROLL
        for (int j = 0; j < Packs; ++j)
          tile[i][j] = p.scale * tile[i][j] + (j + 1 < Packs ? simd::load(addend + j * width)
                                                             : ragged.load(addend + j * width));
      }
    } else if (p.scale != 1) {
      CCNN_UNROLL
      for (int i = 0; i < Rows * Packs; ++i) tile[i / Packs][i % Packs] *= p.scale;
    }
    T* target = p.c.data() + corner;
    auto const store_rows = [&](auto const& store_last) __attribute__((always_inline)) {
      CCNN_UNROLL
      for (int i = 0; i < Rows; ++i, target = simd::in_own_register(target + pitch)) {
        if (i == count) break;
        CCNN_UNROLL
        for (int j = 0; j + 1 < Packs; ++j) simd::store(target + j * width, tile[i][j]);
        store_last(target + (Packs - 1) * width, tile[i][Packs - 1], i);
      }
    };
    if (in_last == width)
      return store_rows([](T* to, Pack<T> x, int /*row*/) { simd::store(to, x); });
    if constexpr (Packs == 1 && Rows > 4) {
      // A short row takes a power of two of lanes, if the rest of those fall on the next row.
      auto const stores = [&]<int Lanes>() __attribute__((always_inline)) {
        if (in_last > Lanes) return false;
        store_rows([&](T* to, Pack<T> x, int i) {
          if (i + 1 < count && (in_last == Lanes || pitch == in_last)) {
            std::memcpy(to, &x, std::min(Lanes, width) * sizeof(T));
          } else {
            simd::store_first(to, x, in_last);
          }
        });
        return true;
      };
      if (stores.template operator()<1>() || stores.template operator()<2>() ||
          stores.template operator()<4>() || stores.template operator()<8>())
        return;
    }
    store_rows([&](T* to, Pack<T> x, int /*row*/) { simd::store_first(to, x, in_last); });
  }

  /// a has dense rows and b dense columns, so the lanes run along the depth.
  static void by_dots(Multiplication<T> const& p) {
    constexpr int tile_rows = simd::registers == 32 ? 4 : 3;
    for (Index row = 0; row < p.rows(); row += tile_rows) {
      simd::with_constant<tile_rows>(p.rows() - row, [&]<int Rows>() {
        p.columns() > 2 ? add_dots<Rows, std::min(4, width)>(p, row) : add_dots<Rows, 2>(p, row);
      });
    }
  }

  template <int Rows, int Columns>
  __attribute__((noinline)) static void add_dots(Multiplication<T> const& p, Index row) {
    constexpr int chains = Rows * Columns > 4 ? 1 : 2;
    Index const depth = p.depth();
    Index const columns = p.columns();
    Index const whole = (depth - 1) / width * width;
    simd::FirstLanes<T> const ragged(depth - whole);
    T const* left[Rows];
    CCNN_UNROLL
    for (int i = 0; i < Rows; ++i) left[i] = &p.a(row + i, 0);
    for (Index column = 0; column < columns; column += Columns) {
      T const* right[Columns];
      CCNN_UNROLL
      for (int j = 0; j < Columns; ++j) right[j] = &p.b(0, std::min(column + j, columns - 1));
      Pack<T> tile[chains][Rows][Columns]{};
      auto const advance = [&](auto& sums, auto const& load) __attribute__((always_inline)) {
        Pack<T> of_rows[Rows];
        CCNN_UNROLL
        for (int i = 0; i < Rows; ++i) of_rows[i] = load(left[i]);
        CCNN_UNROLL
        for (int j = 0; j < Columns; ++j) {
          Pack<T> const of_column = simd::in_own_register(load(right[j]));
          CCNN_UNROLL
          for (int i = 0; i < Rows; ++i) sums[i][j] += of_rows[i] * of_column;
        }
      };
      Index k = 0;
      auto const next = [&](T const* source) { return simd::load(source + k); };
      while (k + chains * width <= whole) {
        CCNN_UNROLL
        for (int chain = 0; chain < chains; ++chain, k += width) advance(tile[chain], next);
      }
      if (chains > 1 && k < whole) advance(tile[chains - 1], next);
      advance(tile[0], [&](T const* source) { return ragged.load(source + whole); });
      CCNN_UNROLL
      for (int i = 0; i < Rows; ++i) {
        CCNN_UNROLL
        for (int j = 0; j < Columns && chains > 1; ++j) tile[0][i][j] += tile[chains - 1][i][j];
        auto sums = p.scale * simd::sums(tile[0][i]);
        Index const place = (row + i) * p.c.stride(0) + column;
        if (p.addend != nullptr) {
          CCNN_UNROLL
          for (int j = 0; j < Columns; ++j)
            sums[j] += p.addend[place + std::min<Index>(j, columns - 1 - column)];
        }
        simd::store_first<T, Columns>(p.c.data() + place, sums, columns - column);
      }
    }
  }

  __attribute__((noinline)) static void by_packing(Multiplication<T> const& p) {
    alignas(alignment) T panel[Gemm<T>::panel_size];
    if (p.b.stride(1) != 1 && p.b.size() <= std::min(cached_values, Gemm<T>::panel_size)) {
      Matrix<T> const packed(panel, p.b.shape());
      copy(p.b, packed);
      return by_rows({p.a, packed, p.c, p.scale, p.addend});
    }
    if (p.addend != nullptr && p.addend != p.c.data())
      copy<T>({const_cast<T*>(p.addend), p.c.shape(), p.c.strides()}, p.c);
    Gemm<T>::run(p.a, p.b, p.c, {.scale = p.scale, .accumulate = p.addend != nullptr}, panel);
  }
};

}  // namespace grassmann::detail::inline CCNN_ISA::dense
