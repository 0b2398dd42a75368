// Winograd's F(4×4, 3×3) on the points 0, ±1, ±2 and ∞: a 4×4 tile of outputs is
// Aᵀ [Σ over channels of (G w Gᵀ) ⊙ (Bᵀ x B)] A, which takes 36 products where 144 were needed.
#pragma once

#include "ccnn/backend/cpu/backend.hpp"
#include "ccnn/backend/cpu/detail/filter_panel.hpp"
#include "ccnn/backend/cpu/detail/lookahead.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// A method for convolve_by_panels(), whose blocks are of tiles.
template <Real T>
class Winograd {
  using Panel = FilterPanel<T>;
  using Pack = simd::Pack<T>;
  using Span = typename Lookahead<T>::Span;
  static constexpr int width = Panel::width;
  static constexpr int points = 36;
  static constexpr int line = alignment / sizeof(T);  ///< Keeps strides off the powers of two.

 public:
  /// It does not depend on the batch, so neither does a sample's rounding.
  static bool suits(ConvGeometry const& g) {
    return g.kernel == 3 && g.stride == 1 && g.channels >= 32 && g.channels % width == 0 &&
           std::min(g.out_height(), g.out_width()) >= 7;
  }

  static int panels(ConvGeometry const& g) { return Panel::count(g); }
  /// (6, 6, channels, filters), and then the biases.
  static Index panel_size(ConvGeometry const& g) {
    return points * filter_pitch(g) + round_up(Panel::filters, line);
  }
  static Index packing_room(ConvGeometry const& g) { return Panel::size(g); }
  static void pack(FusedConvCall<T> const& call, int index, T* panel, T* room) {
    ConvGeometry const& g = call.geometry;
    Panel::pack(call, index, room);
    transform_filters(g, room, panel);
    std::copy_n(room + Index{g.taps()} * Panel::filters, Panel::filters,
                panel + points * filter_pitch(g));
  }

  Winograd(FusedConvCall<T> const& call, Workspace<Cpu>& scratch)
      : call_(call),
        g_(call.geometry),
        down_(divide_up(g_.out_height(), 4)),
        across_(divide_up(g_.out_width(), 4)),
        tiles_(call.samples * down_ * across_),
        block_(block_size()) {
    int const threads = scratch.backend().threads();
    auto const zeros = scratch.take<T>(g_.channels);
    std::fill_n(zeros.data(), g_.channels, T{0});
    zeros_ = zeros.data();
    inputs_ = scratch.take<T>(threads, points, input_pitch());
    products_ = scratch.take<T>(threads, block_, product_pitch);
  }

  [[nodiscard]] Index blocks() const { return divide_up(tiles_, block_); }

  void enter(Index block, int part) const {
    Index const count = count_in(block);
    for (Index i = 0; i < round_up(count, Panel::rows); ++i)
      transform_input(block * block_ + std::min(i, count - 1), &inputs_(part, 0, i * g_.channels));
  }

  void multiply(Index block, int index, T const* panel, T const* next_panel, int part) const {
    Index const count = count_in(block);
    Index const pauses = divide_up(count, Panel::rows) * (g_.channels / Panel::stride);
    Span room[2]{};
    Lookahead<T> factors(room);
    for (int point = 0; point < points; ++point) {
      T const* const filters = panel + point * filter_pitch(g_);
      T const* const next = point + 1 < points ? filters + filter_pitch(g_) : next_panel;
      factors.clear();
      if (!stays_in_cache()) {
        if (next != nullptr) factors.add(next, Index{g_.channels} * Panel::filters);
        factors.add(&inputs_(part, (point + 1) % points, 0), count * g_.channels);
      }
      factors.pace(pauses);
      for (Index row = 0; row < count; row += Panel::rows) {
        multiply_rows(&inputs_(part, point, row * g_.channels), filters,
                      &products_(part, row, point * Panel::filters), factors);
      }
    }
    for (Index i = 0; i < count; ++i) {
      transform_output(block * block_ + i, index, &products_(part, i, 0),
                       panel + points * filter_pitch(g_));
    }
  }

 private:
  static constexpr Index product_pitch = points * Panel::filters + line;

  struct Corner {
    Index sample;
    int y, x;
  };

  /// Whether the filters are few enough, in a level-2 cache of about a megabyte.
  [[nodiscard]] bool stays_in_cache() const { return g_.channels * g_.filters <= 64 * 64; }

  /// Filters that leave the cache are read anew for each block, so then blocks are large.
  [[nodiscard]] Index block_size() const {
    int const register_tiles = stays_in_cache() ? 2 : g_.channels <= 128 ? 8 : 11;
    return Panel::even_block(tiles_, register_tiles * Panel::rows);
  }

  [[nodiscard]] Index count_in(Index block) const {
    return std::min(block_, tiles_ - block * block_);
  }

  [[nodiscard]] Corner corner_of(Index tile) const {
    return {tile / across_ / down_, 4 * static_cast<int>(tile / across_ % down_),
            4 * static_cast<int>(tile % across_)};
  }

  [[nodiscard]] Index input_pitch() const { return block_ * g_.channels + line; }
  static Index filter_pitch(ConvGeometry const& g) {
    return Index{g.channels} * Panel::filters + line;
  }

  /// y = Bᵀ x. These three read x(i) and call y(i, value).
  CCNN_INLINE static void apply_b(auto const& x, auto const& y) {
    Pack const x1 = x(1);
    Pack const x2 = x(2);
    Pack const x3 = x(3);
    Pack const x4 = x(4);
    y(0, T{4} * x(0) - T{5} * x2 + x4);
    y(1, (x4 - T{4} * x2) + (x3 - T{4} * x1));
    y(2, (x4 - T{4} * x2) - (x3 - T{4} * x1));
    y(3, (x4 - x2) + T{2} * (x3 - x1));
    y(4, (x4 - x2) - T{2} * (x3 - x1));
    y(5, T{4} * x1 - T{5} * x3 + x(5));
  }

  /// y = G x
  CCNN_INLINE static void apply_g(auto const& x, auto const& y) {
    constexpr T sixth = T{1} / 6;
    Pack const x0 = x(0);
    Pack const x1 = x(1);
    Pack const x2 = x(2);
    y(0, T{0.25} * x0);
    y(1, -sixth * (x0 + x2 + x1));
    y(2, -sixth * (x0 + x2 - x1));
    y(3, sixth * (T{0.25} * x0 + x2 + T{0.5} * x1));
    y(4, sixth * (T{0.25} * x0 + x2 - T{0.5} * x1));
    y(5, x2);
  }

  /// y = Aᵀ x
  CCNN_INLINE static void apply_a(auto const& x, auto const& y) {
    Pack const inner_sum = x(1) + x(2);
    Pack const inner_difference = x(1) - x(2);
    Pack const outer_sum = x(3) + x(4);
    Pack const outer_difference = x(3) - x(4);
    y(0, x(0) + inner_sum + outer_sum);
    y(1, inner_difference + T{2} * outer_difference);
    y(2, inner_sum + T{4} * outer_sum);
    y(3, inner_difference + T{8} * outer_difference + x(5));
  }

  void transform_input(Index tile, T* target) const {
    Corner const corner = corner_of(tile);
    T const* pixels[6][6];
    for (int i = 0; i < points; ++i) {
      int const y = corner.y + i / 6 - g_.padding;
      int const x = corner.x + i % 6 - g_.padding;
      bool const inside = 0 <= y && y < g_.height && 0 <= x && x < g_.width;
      pixels[i / 6][i % 6] =
          inside ? call_.input + ((corner.sample * g_.height + y) * g_.width + x) * g_.channels
                 : zeros_;
    }
    Index const pitch = input_pitch();
    for (int channel = 0; channel < g_.channels; channel += width) {
      Pack half[6][6];
      for (int j = 0; j < 6; ++j) {
        apply_b([&](int i) { return simd::load(pixels[i][j] + channel); },
                [&](int i, Pack value) { half[i][j] = value; });
      }
      for (int i = 0; i < 6; ++i) {
        T* const row = target + 6 * i * pitch + channel;
        apply_b([&](int j) { return half[i][j]; },
                [&](int j, Pack value) { simd::store(row + j * pitch, value); });
      }
    }
  }

  /// From (3, 3, channels, filters) to (6, 6, channels, filters).
  static void transform_filters(ConvGeometry const& g, T const* panel, T* target) {
    Index const size = Index{g.channels} * Panel::filters;
    Index const pitch = filter_pitch(g);
    for (Index at = 0; at < size; at += width) {
      Pack half[6][3];
      for (int j = 0; j < 3; ++j) {
        apply_g([&](int i) { return simd::load(panel + (3 * i + j) * size + at); },
                [&](int i, Pack value) { half[i][j] = value; });
      }
      for (int i = 0; i < 6; ++i) {
        T* const row = target + 6 * i * pitch + at;
        apply_g([&](int j) { return half[i][j]; },
                [&](int j, Pack value) { simd::store(row + j * pitch, value); });
      }
    }
  }

  /// Inlined, it would lose the registers that hold its rows' addresses.
  __attribute__((noinline)) void multiply_rows(T const* inputs, T const* filters, T* products,
                                               Lookahead<T>& factors) const {
    T const* rows[Panel::rows];
    CCNN_UNROLL
    for (int i = 0; i < Panel::rows; ++i) rows[i] = inputs + i * g_.channels;
    Pack tile[Panel::rows][Panel::packs]{};
    Panel::multiply(rows, 0, filters, g_.channels, tile, [&] { factors.advance(); });
    CCNN_UNROLL
    for (int i = 0; i < Panel::rows; ++i) {
      CCNN_UNROLL
      for (int j = 0; j < Panel::packs; ++j)
        simd::store(products + i * product_pitch + j * width, tile[i][j]);
    }
  }

  void transform_output(Index tile, int index, T const* products, T const* biases) const {
    Corner const corner = corner_of(tile);
    int const rows = std::min(4, g_.out_height() - corner.y);
    int const columns = std::min(4, g_.out_width() - corner.x);
    int const present = Panel::present(g_, index);
    Index const filters = g_.filters;
    Index const pitch = g_.out_width() * filters;
    Index const first = (corner.sample * g_.out_height() + corner.y) * pitch + corner.x * filters +
                        index * Panel::filters;
    typename Panel::Output const output{call_.output, call_.addend, call_.relu};
    for (int lane = 0; lane < present; lane += width) {
      Pack half[4][6];
      for (int j = 0; j < 6; ++j) {
        apply_a([&](int i) { return simd::load(products + (6 * i + j) * Panel::filters + lane); },
                [&](int i, Pack value) { half[i][j] = value; });
      }
      Pack const bias = simd::load(biases + lane);
      for (int i = 0; i < rows; ++i) {
        Pack row[4];
        apply_a([&](int j) { return half[i][j]; }, [&](int j, Pack value) { row[j] = value; });
        for (int j = 0; j < columns; ++j)
          output.write(first + i * pitch + j * filters + lane, row[j] + bias, present - lane);
      }
    }
  }

  FusedConvCall<T> call_;
  ConvGeometry g_;
  int down_;  ///< The tiles of one image.
  int across_;
  Index tiles_;
  Index block_;
  T const* zeros_ = nullptr;
  View<T, 3> inputs_;    ///< (threads, points, block · channels)
  View<T, 3> products_;  ///< (threads, block, points · filters of a panel)
};

}  // namespace ccnn::detail::inline CCNN_ISA
