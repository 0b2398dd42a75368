// One level of Strassen's algorithm for a large 1×1 convolution. Two positions, two halves of the
// channels and two panels of filters make 2×2 matrices, whose product takes 7 products and not 8.
#pragma once

#include "ccnn/backend/cpu/backend.hpp"
#include "ccnn/backend/cpu/detail/filter_panel.hpp"
#include "ccnn/backend/cpu/detail/lookahead.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// A method for convolve_by_panels(), whose blocks are of pairs of positions in one sample. What
/// that takes as a panel is a group of filters, which is wide enough to repay the input's sums.
template <Real T>
class Strassen {
  using Panel = FilterPanel<T>;
  using Pack = simd::Pack<T>;
  using Span = typename Lookahead<T>::Span;
  static constexpr int width = Panel::width;
  static constexpr int stride = Panel::stride;
  static constexpr int products = 7;
  static constexpr int strip = 2 * Panel::filters;
  static constexpr Index most_pairs = 11 * Panel::rows;
  static constexpr Index line = alignment / sizeof(T);
  static constexpr Index ahead =
      2 * Panel::rows * stride;  ///< Of the inputs, in the level-1 cache.

 public:
  /// It does not depend on the batch, so neither does a sample's rounding.
  static bool suits(ConvGeometry const& g) {
    return g.kernel == 1 && g.stride == 1 && g.padding == 0 && g.height * g.width >= 128 &&
           g.channels >= 256 && g.channels % (2 * stride * slabs(g)) == 0 &&
           g.filters % group(g) == 0;
  }

  static int panels(ConvGeometry const& g) { return g.filters / group(g); }
  /// (slabs, strips, products, depth, filters of a FilterPanel), and then the biases.
  static Index panel_size(ConvGeometry const& g) {
    return Index{g.channels / 4 * products + 1} * group(g);
  }
  static Index packing_room(ConvGeometry const& g) { return 2 * Panel::size(g); }
  static void pack(FusedConvCall<T> const& call, int index, T* panel, T* room) {
    ConvGeometry const& g = call.geometry;
    Index const piece = depth(g) * Panel::filters;
    int const strips = group(g) / strip;
    T* const biases = panel + panel_size(g) - group(g);
    for (int i = 0; i < strips; ++i) {
      T* const sides[] = {room, room + Panel::size(g)};
      for (int side = 0; side < 2; ++side) {
        Panel::pack(call, 2 * (index * strips + i) + side, sides[side]);
        std::copy_n(sides[side] + g.channels * Panel::filters, Panel::filters,
                    biases + i * strip + side * Panel::filters);
      }
      for (int slab = 0; slab < slabs(g); ++slab) {
        T const* const left = sides[0] + 2 * slab * piece;
        T const* const right = sides[1] + 2 * slab * piece;
        for (Index at = 0; at < piece; at += width) {
          Pack const b11 = simd::load(left + at);
          Pack const b12 = simd::load(right + at);
          Pack const b21 = simd::load(left + piece + at);
          Pack const b22 = simd::load(right + piece + at);
          scatter({b11 + b22, b11, b12 - b22, b21 - b11, b22, b11 + b12, b21 + b22},
                  panel + (slab * strips + i) * products * piece + at, piece);
        }
      }
    }
  }

  Strassen(FusedConvCall<T> const& call, Workspace<Cpu>& scratch)
      : call_(call),
        g_(call.geometry),
        depth_(depth(g_)),
        positions_(Index{g_.height} * g_.width),
        pairs_(call.samples * divide_up(positions_, 2)) {
    int const threads = scratch.backend().threads();
    block_ = Panel::even_block(pairs_, std::min(most_pairs, divide_up(pairs_, threads)));
    inputs_ = scratch.take<T>(threads, products, most_pairs * depth_ + ahead + line);
    sums_ = scratch.take<T>(threads, most_pairs, products * Panel::filters);
    spans_ = scratch.take<Span>(threads, 6 * most_pairs);
  }

  [[nodiscard]] Index blocks() const { return divide_up(pairs_, block_); }

  void enter(Index block, int part) const {
    if (slabs(g_) == 1) add_inputs(block, 0, part);
  }

  void multiply(Index block, int index, T const* panel, T const* next_panel, int part) const {
    Index const count = count_in(block);
    Index const piece = depth_ * Panel::filters;
    Index const pauses = divide_up(count, Panel::rows) * (depth_ / stride);
    T const* const biases = panel + panel_size(g_) - group(g_);
    Span room{};
    Lookahead<T> weights(&room);
    Lookahead<T> features(&spans_(part, 0));
    for (int slab = 0; slab < slabs(g_); ++slab) {
      if (slabs(g_) > 1) add_inputs(block, slab, part);
      for (int column = 0; column < group(g_); column += strip) {
        look_ahead(block, index, slab, column, features);
        features.pace(products * pauses);
        for (int product = 0; product < products; ++product, panel += piece) {
          T const* const next = panel + piece == biases ? next_panel : panel + piece;
          weights.clear();
          if (next != nullptr) weights.add(next, piece);
          weights.pace(pauses);
          multiply_rows(&inputs_(part, product, 0), count, panel,
                        &sums_(part, 0, product * Panel::filters), weights, features);
        }
        write(block, slab, index * group(g_) + column, biases + column, part);
      }
    }
  }

 private:
  /// The channels go in slabs, so that a block's sums stay in the level-2 cache.
  static int slabs(ConvGeometry const& g) {
    return divide_up(g.channels, g.channels % 384 == 0 ? 384 : 512);
  }
  static Index depth(ConvGeometry const& g) { return g.channels / slabs(g) / 2; }
  static int group(ConvGeometry const& g) { return g.filters % 384 == 0 ? 384 : 256; }

  [[nodiscard]] Index count_in(Index block) const {
    return std::min(block_, pairs_ - block * block_);
  }

  /// Calls visit(i, position, has_second) for each pair. A sample's last position may be alone.
  CCNN_INLINE void for_each_pair(Index block, auto const& visit) const {
    Index const per_sample = divide_up(positions_, 2);
    Index const first = block * block_;
    Index end = (first / per_sample + 1) * positions_;
    Index position = end - positions_ + first % per_sample * 2;
    for (Index i = 0, count = count_in(block); i < count; ++i) {
      visit(i, position, position + 1 < end);
      position = std::min(position + 2, end);
      if (position == end) end += positions_;
    }
  }

  CCNN_INLINE static void scatter(Pack const (&factors)[products], T* target, Index pitch) {
    CCNN_UNROLL
    for (int i = 0; i < products; ++i) simd::store(target + i * pitch, factors[i]);
  }

  /// Each product's factors become (register tiles, strides, rows of a tile, stride).
  void add_inputs(Index block, int slab, int part) const {
    Index const depth = depth_;
    Index const channels = g_.channels;
    Index const pitch = inputs_.stride(1);
    auto const row_of = [&](Index i) {
      return &inputs_(part, 0, (i - i % Panel::rows) * depth + i % Panel::rows * stride);
    };
    auto const place = [](Index k) { return (k & -stride) * Panel::rows + (k & (stride - 1)); };
    for_each_pair(block, [&](Index i, Index position, bool has_second) {
      T const* const upper = call_.input + position * channels + 2 * slab * depth;
      T* const target = row_of(i);
      for (Index k = 0; k < depth; k += width) {
        Pack const a11 = simd::load(upper + k);
        Pack const a12 = simd::load(upper + depth + k);
        Pack const a21 = has_second ? simd::load(upper + channels + k) : Pack{};
        Pack const a22 = has_second ? simd::load(upper + channels + depth + k) : Pack{};
        scatter({a11 + a22, a21 + a22, a11, a22, a11 + a12, a21 - a11, a12 - a22},
                target + place(k), pitch);
      }
    });
    for (Index i = count_in(block); i % Panel::rows != 0; ++i) {  // Computed, but not written.
      for (Index k = 0; k < depth; k += width) scatter({}, row_of(i) + place(k), pitch);
    }
  }

  /// What a strip will write, and its share of the input that is added up next.
  void look_ahead(Index block, int index, int slab, int column, Lookahead<T>& features) const {
    features.clear();
    if (slab == 0) {
      for_each_pair(block, [&](Index /*i*/, Index position, bool has_second) {
        for (Index row = position; row <= position + Index{has_second}; ++row) {
          Index const at = row * g_.filters + index * group(g_) + column;
          features.add(call_.output + at, strip);
          if (call_.addend != nullptr) features.add(call_.addend + at, strip);
        }
      });
    }
    slab = (slab + 1) % slabs(g_);
    if (slab == 0 && index + 1 == panels(g_)) {
      if (++block == blocks()) return;
    } else if (slabs(g_) == 1) {
      return;
    }
    Index const first = column * block_ / group(g_);
    Index const end = (column + strip) * block_ / group(g_);
    for_each_pair(block, [&](Index i, Index position, bool has_second) {
      if (i < first || i >= end) return;
      for (Index row = position; row <= position + Index{has_second}; ++row)
        features.add(call_.input + row * g_.channels + 2 * slab * depth_, 2 * depth_);
    });
  }

  __attribute__((noinline)) void multiply_rows(T const* inputs, Index count, T const* filters,
                                               T* sums, Lookahead<T>& weights,
                                               Lookahead<T>& features) const {
    T const* const end = filters + depth_ * Panel::filters;
    for (Index row = 0; row < count; row += Panel::rows) {
      Pack tile[Panel::rows][Panel::packs]{};
      for (T const* panel = filters; panel != end; panel += stride * Panel::filters) {
        weights.advance();
        features.advance();
        CCNN_UNROLL
        for (Index i = 0; i < Panel::rows * stride; i += line)
          __builtin_prefetch(inputs + ahead + i);
        T const* rows[Panel::rows];
        CCNN_UNROLL
        for (T const*& start : rows) start = std::exchange(inputs, inputs + stride);
        multiply_steps<stride>(rows, 0, panel, tile);
      }
      CCNN_UNROLL
      for (int i = 0; i < Panel::rows; ++i, sums += products * Panel::filters) {
        CCNN_UNROLL
        for (int j = 0; j < Panel::packs; ++j) simd::store(sums + j * width, tile[i][j]);
      }
    }
  }

  /// The output itself holds the sums from one slab to the next.
  void write(Index block, int slab, Index filter, T const* biases, int part) const {
    typename Panel::Output const output{call_.output, slab == 0 ? call_.addend : call_.output,
                                        call_.relu && slab + 1 == slabs(g_)};
    bool const gelu = call_.gelu && slab + 1 == slabs(g_);
    Index const filters = g_.filters;
    for_each_pair(block, [&](Index i, Index position, bool has_second) {
      T const* const sums = &sums_(part, i, 0);
      for (int lane = 0; lane < Panel::filters; lane += width) {
        auto const m = [&](int n) { return simd::load(sums + (n - 1) * Panel::filters + lane); };
        Pack const left = slab == 0 ? simd::load(biases + lane) : Pack{};
        Pack const right = slab == 0 ? simd::load(biases + Panel::filters + lane) : Pack{};
        Pack const c[] = {m(1) + m(4) - m(5) + m(7) + left, m(3) + m(5) + right, m(2) + m(4) + left,
                          m(1) - m(2) + m(3) + m(6) + right};
        Index const at = position * filters + filter + lane;
        CCNN_UNROLL
        for (int j = 0; j < 4; ++j) {
          if (j < 2 || has_second)
            output.write(at + j / 2 * filters + j % 2 * Panel::filters, c[j], width);
        }
      }
      if (!gelu) return;
      for (Index row = position; row <= position + Index{has_second}; ++row)
        apply_gelu(output.values + row * filters + filter, strip);
    });
  }

  FusedConvCall<T> call_;
  ConvGeometry g_;
  Index depth_;      ///< Half of a slab's channels.
  Index positions_;  ///< Of one sample.
  Index pairs_;
  Index block_ = 0;
  View<T, 3> inputs_;  ///< (threads, products, block · depth)
  View<T, 3> sums_;    ///< (threads, block, products · filters of a FilterPanel)
  View<Span, 2> spans_;
};

}  // namespace ccnn::detail::inline CCNN_ISA
