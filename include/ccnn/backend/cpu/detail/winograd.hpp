// Winograd's F(4×4, 3×3) on the points 0, ±1, ±2 and ∞: a 4×4 tile of outputs is
// Aᵀ [Σ over channels of (G w Gᵀ) ⊙ (Bᵀ x B)] A, which takes 36 products where 144 were needed.
//
// A block of tiles is transformed once. Each thread then transforms one panel of filters at a time
// and multiplies it by the block, so that neither the filters nor the products leave the cache.
#pragma once

#include <algorithm>

#include "ccnn/backend/cpu/backend.hpp"
#include "ccnn/backend/cpu/detail/filter_panel.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
class Winograd {
  using Panel = FilterPanel<T>;
  using Pack = simd::Pack<T>;
  static constexpr int width = Panel::width;
  static constexpr int points = 36;
  static constexpr int group = 4 * Panel::rows;  ///< The tiles whose products are held together.
  static constexpr int most_tiles = 10 * group;
  static constexpr int line = alignment / sizeof(T);  ///< Keeps strides off the powers of two.

 public:
  /// It does not depend on the batch, so neither does a sample's rounding.
  static bool suits(ConvGeometry const& g) {
    return g.kernel == 3 && g.stride == 1 && g.channels >= 32 && g.channels % width == 0 &&
           std::min(g.out_height(), g.out_width()) >= 7;
  }

  Winograd(Cpu& backend, ConvCall<T> const& call)
      : backend_(backend),
        call_(call),
        g_(call.geometry),
        down_(divide_up(g_.out_height(), 4)),
        across_(divide_up(g_.out_width(), 4)) {}

  void run() const {
    Index const tiles = call_.samples * down_ * across_;
    Index const block = round_up(divide_up(tiles, divide_up(tiles, most_tiles)), Panel::rows);
    Workspace<Cpu> scratch(backend_);
    auto const zeros = scratch.take<T>(g_.channels);
    std::fill_n(zeros.data(), g_.channels, T{0});
    auto const inputs = scratch.take<T>(divide_up(block, group), points, input_pitch());
    auto const panels = scratch.take<T>(backend_.threads(), Panel::size(g_));
    auto const filters = scratch.take<T>(backend_.threads(), points, filter_pitch());
    auto const products = scratch.take<T>(backend_.threads(), group, points, Panel::filters);

    for (Index first = 0; first < tiles; first += block) {
      Index const count = std::min(block, tiles - first);
      backend_.in_parallel(round_up(count, Panel::rows), [&](Index begin, Index end, int /*part*/) {
        for (Index i = begin; i < end; ++i) {
          transform_input(first + std::min(i, count - 1), zeros.data(),
                          &inputs(i / group, 0, i % group * g_.channels));
        }
      });
      Index const groups = divide_up(count, group);
      backend_.in_parallel(Panel::count(g_) * groups, [&](Index begin, Index end, int part) {
        T* const panel = &panels(part, 0);
        for (Index item = begin; item < end; ++item) {
          auto const index = static_cast<int>(item / groups);
          if (item == begin || item % groups == 0) {
            Panel::pack(call_, index, panel);
            transform_filters(panel, &filters(part, 0, 0));
          }
          Index const offset = item % groups * group;
          Index const present = std::min<Index>(group, count - offset);
          multiply(&inputs(item % groups, 0, 0), &filters(part, 0, 0), present,
                   &products(part, 0, 0, 0));
          for (Index i = 0; i < present; ++i) {
            transform_output(first + offset + i, index * Panel::filters, &products(part, i, 0, 0),
                             panel + Index{g_.taps()} * Panel::filters);
          }
        }
      });
    }
  }

 private:
  struct Corner {
    Index sample;
    int y, x;
  };

  [[nodiscard]] Corner corner_of(Index tile) const {
    return {tile / across_ / down_, 4 * static_cast<int>(tile / across_ % down_),
            4 * static_cast<int>(tile % across_)};
  }

  [[nodiscard]] Index input_pitch() const { return Index{group} * g_.channels + line; }
  [[nodiscard]] Index filter_pitch() const { return Index{g_.channels} * Panel::filters + line; }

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

  void transform_input(Index tile, T const* zeros, T* target) const {
    Corner const corner = corner_of(tile);
    T const* pixels[6][6];
    for (int i = 0; i < points; ++i) {
      int const y = corner.y + i / 6 - g_.padding;
      int const x = corner.x + i % 6 - g_.padding;
      bool const inside = 0 <= y && y < g_.height && 0 <= x && x < g_.width;
      pixels[i / 6][i % 6] =
          inside ? call_.input + ((corner.sample * g_.height + y) * g_.width + x) * g_.channels
                 : zeros;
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
  void transform_filters(T const* panel, T* target) const {
    Index const size = Index{g_.channels} * Panel::filters;
    Index const pitch = filter_pitch();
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

  void multiply(T const* inputs, T const* filters, Index tiles, T* products) const {
    Index const channels = g_.channels;
    for (int point = 0; point < points; ++point) {
      for (Index first = 0; first < tiles; first += Panel::rows) {
        T const* rows[Panel::rows];
        CCNN_UNROLL
        for (int i = 0; i < Panel::rows; ++i) rows[i] = inputs + (first + i) * channels;
        Pack tile[Panel::rows][Panel::packs]{};
        multiply_tile(rows, 1, filters, Panel::filters, channels, tile);
        T* const target = products + (first * points + point) * Panel::filters;
        CCNN_UNROLL
        for (int i = 0; i < Panel::rows; ++i) {
          CCNN_UNROLL
          for (int j = 0; j < Panel::packs; ++j)
            simd::store(target + i * points * Panel::filters + j * width, tile[i][j]);
        }
      }
      inputs += input_pitch();
      filters += filter_pitch();
    }
  }

  void transform_output(Index tile, int filter, T const* products, T const* biases) const {
    Corner const corner = corner_of(tile);
    int const height = g_.out_height();
    int const length = g_.out_width();
    Index const filters = g_.filters;
    bool const relu = call_.relu;
    T* const output =
        call_.output + ((corner.sample * height + corner.y) * length + corner.x) * filters + filter;
    for (int lane = 0; lane < std::min(Panel::filters, g_.filters - filter); lane += width) {
      Pack half[4][6];
      for (int j = 0; j < 6; ++j) {
        apply_a([&](int i) { return simd::load(products + (6 * i + j) * Panel::filters + lane); },
                [&](int i, Pack value) { half[i][j] = value; });
      }
      Pack const bias = simd::load(biases + lane);
      int const count = g_.filters - filter - lane;
      for (int i = 0; i < std::min(4, height - corner.y); ++i) {
        Pack row[4];
        apply_a([&](int j) { return half[i][j]; }, [&](int j, Pack value) { row[j] = value; });
        for (int j = 0; j < std::min(4, length - corner.x); ++j)
          Panel::write(output + (i * length + j) * filters + lane, row[j] + bias, count, relu);
      }
    }
  }

  Cpu& backend_;
  ConvCall<T> call_;
  ConvGeometry g_;
  int down_;  ///< The tiles of one image.
  int across_;
};

}  // namespace ccnn::detail::inline CCNN_ISA
