// A 3×3 convolution by Winograd's algorithm, whose tile of 4×4 outputs takes 36 products, not 144.
#pragma once

#include "ccnn/backend/cpu/backend.hpp"
#include "ccnn/backend/cpu/detail/filter_panel.hpp"
#include "ccnn/backend/cpu/detail/lookahead.hpp"
#include "ccnn/backend/cpu/detail/winograd_transforms.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// A method for convolve_by_panels(), whose blocks are of tiles.
template <Real T>
class Winograd {
  using Panel = FilterPanel<T>;
  using Transforms = WinogradTransforms<T, 3>;
  using Pack = simd::Pack<T>;
  using Span = typename Lookahead<T>::Span;
  static constexpr int width = Panel::width;
  static constexpr int points = Transforms::points;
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
    Transforms::transform_filters(room, Index{g.channels} * Panel::filters, panel, filter_pitch(g));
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
        Transforms::apply_b([&](int i) { return simd::load(pixels[i][j] + channel); },
                            [&](int i, Pack value) { half[i][j] = value; });
      }
      for (int i = 0; i < 6; ++i) {
        T* const row = target + 6 * i * pitch + channel;
        Transforms::apply_b([&](int j) { return half[i][j]; },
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
        Transforms::apply_a(
            [&](int i) { return simd::load(products + (6 * i + j) * Panel::filters + lane); },
            [&](int i, Pack value) { half[i][j] = value; });
      }
      Pack const bias = simd::load(biases + lane);
      for (int i = 0; i < rows; ++i) {
        Pack row[4];
        Transforms::apply_a([&](int j) { return half[i][j]; },
                            [&](int j, Pack value) { row[j] = value; });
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
