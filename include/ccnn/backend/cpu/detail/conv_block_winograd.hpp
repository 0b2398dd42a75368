// The fused block for 5×5 filters, by Winograd's algorithm. Its tile of outputs is one pooling
// cell, and takes 36 products, not 100. The lanes run across the channels, and then across the
// filters.
#pragma once

#include "ccnn/backend/cpu/detail/conv_block_forward.hpp"
#include "ccnn/backend/cpu/detail/winograd_transforms.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
class ConvBlockWinogradThread {
  using Transforms = WinogradTransforms<T, 5>;
  using Pack = simd::Pack<T>;
  static constexpr int width = simd::width<T>;
  static constexpr int points = Transforms::points;
  static constexpr int tile_rows = simd::registers / 4;
  static constexpr int batch_of_cells = 16;             ///< They may be of several samples.
  static constexpr int plane = batch_of_cells * width;  ///< One pack of each cell.

 public:
  /// With fewer channels, or a third of the lanes empty, the transforms cost more than they save.
  static bool suits(ConvGeometry const& g) {
    return g.kernel == 5 && g.stride == 1 && g.channels >= 8 &&
           2 * round_up(g.filters, width) < 3 * g.filters;
  }

  static Index scratch_size(ConvGeometry const& g) {
    return PaddedImage<T>::size(g) + 6 * row_pitch(g) +
           points * (pitch_of(g.channels) + pitch_of(g.filters)) +
           Index{(points + 25) * g.channels + 1} * round_up(g.filters, width);
  }

  ConvBlockWinogradThread(ConvBlockForward<T> const& call, T* scratch)
      : call_(call),
        g_(call.geometry),
        image_(g_, scratch),
        pitch_(round_up(g_.filters, width)),
        rows_(scratch + PaddedImage<T>::size(g_)),
        inputs_(rows_ + 6 * row_pitch(g_)),
        products_(inputs_ + points * pitch_of(g_.channels)),
        biases_(products_ + points * pitch_of(g_.filters)),
        weights_(biases_ + pitch_) {
    std::fill(rows_, products_, T{0});
  }

  void run(Index begin, Index end) {
    int loaded_node = -1;
    for (Index position = begin; position < end; ++position) {
      Index const sample = call_.routes.sample(position);
      int const node = call_.routes.node(sample);
      if (std::exchange(loaded_node, node) != node) {
        finish_cells();
        load_filters(node);
      }
      image_.read(call_.input + sample * g_.image_size());
      Index const next = call_.routes.sample(std::min(position + 1, end - 1));
      next_input_ = Prefetcher(call_.input + next * g_.image_size(), g_.image_size());
      for (int y = 0; y < g_.pooled_height(); ++y) {
        transform_rows(y);
        for (int x = 0; x < g_.pooled_width(); ++x)
          add_cell(x, sample * g_.cells() + y * g_.pooled_width() + x);
      }
    }
    finish_cells();
  }

 private:
  static Index row_pitch(ConvGeometry const& g) {
    return round_up(g.padded_width() * g.channels + width, width);
  }

  /// From one point to the next, kept off the powers of two.
  static Index pitch_of(int lanes) {
    return Index{divide_up(lanes, width)} * plane + 64 / Index{sizeof(T)};
  }

  void load_filters(int node) const {
    Index const size = Index{g_.channels} * pitch_;
    T* const plain = weights_ + points * size;
    pack_block_filters(call_, node, plain, biases_);
    Transforms::transform_filters(plain, size, weights_, size);
  }

  /// Down the six rows that a row of cells reads.
  void transform_rows(int y) const {
    Index const pitch = image_.pitch();
    Index const target_pitch = row_pitch(g_);
    T const* const source = image_.data() + 2 * y * pitch;
    T* const target = rows_;
    for (Index at = 0; at < pitch; at += width) {
      Transforms::apply_b(
          [&](int i) { return simd::load(source + i * pitch + at); },
          [&](int i, Pack value) { simd::store(target + i * target_pitch + at, value); });
    }
  }

  void add_cell(int x, Index cell) {
    Index const channels = g_.channels;
    Index const pitch = pitch_of(g_.channels);
    for (int i = 0; i < 6; ++i) {
      T const* const source = rows_ + i * row_pitch(g_) + 2 * x * channels;
      T* target = inputs_ + 6 * i * pitch + count_ * width;
      for (Index lane = 0; lane < channels; lane += width, target += plane) {
        Transforms::apply_b([&](int j) { return simd::load(source + j * channels + lane); },
                            [&](int j, Pack value) { simd::store(target + j * pitch, value); });
      }
    }
    cells_[count_++] = cell;
    if (count_ == batch_of_cells) finish_cells();
  }

  void finish_cells() {
    if (count_ == 0) return;
    for (int pack = 0, packs = 0; pack < pitch_ / width; pack += packs) {
      packs = next_packs(pitch_ / width - pack);
      simd::with_constant<3>(packs, [&]<int Packs>() { multiply<Packs>(pack); });
    }
    for (int pack = 0; pack < pitch_ / width; ++pack) {
      for (int i = 0; i < count_; ++i) pool(i, pack);
    }
    count_ = 0;
  }

  /// The rest of the last tile is computed from earlier cells, and dropped.
  template <int Packs>
  __attribute__((noinline)) void multiply(int pack) {
    Index const channels = g_.channels;
    Index const pitch = pitch_;
    Index const count = count_;
    for (int point = 0; point < points; ++point) {
      next_input_.advance();
      T const* const weights = weights_ + point * channels * pitch + pack * width;
      T const* const inputs = inputs_ + point * pitch_of(g_.channels);
      T* const products = products_ + point * pitch_of(g_.filters) + pack * plane;
      for (Index cell = 0; cell < count; cell += tile_rows) {
        Pack tile[tile_rows][Packs]{};
        for (Index first = 0; first < channels; first += width) {
          T const* rows[tile_rows];
          CCNN_UNROLL
          for (int i = 0; i < tile_rows; ++i)
            rows[i] = inputs + first * batch_of_cells + (cell + i) * width;
          multiply_tile(rows, 1, weights + first * pitch, pitch, 0,
                        std::min<Index>(width, channels - first), tile);
        }
        CCNN_UNROLL
        for (int i = 0; i < tile_rows; ++i) {
          CCNN_UNROLL
          for (int j = 0; j < Packs; ++j)
            simd::store(products + j * plane + (cell + i) * width, tile[i][j]);
        }
      }
    }
  }

  CCNN_INLINE void pool(int cell, int pack) const {
    Index const pitch = pitch_of(g_.filters);
    T const* const products = products_ + pack * plane + cell * width;
    Pack half[6][2];
    CCNN_UNROLL
    for (int i = 0; i < 6; ++i) {
      Transforms::apply_a([&](int j) { return simd::load(products + (6 * i + j) * pitch); },
                          [&](int j, Pack value) { half[i][j] = value; });
    }
    Pack const bias = simd::load(biases_ + pack * width);
    Pack window[4];
    CCNN_UNROLL
    for (int j = 0; j < 2; ++j) {
      Transforms::apply_a([&](int i) { return half[i][j]; },
                          [&](int i, Pack value) { window[2 * i + j] = value + bias; });
    }
    Index const at = cells_[cell] * g_.filters + pack * width;
    pool_window<T>(window, call_.floor, call_.output + at, call_.winners + at,
                   g_.filters - pack * width);
  }

  ConvBlockForward<T> const& call_;
  ConvGeometry g_;
  PaddedImage<T> image_;
  int pitch_;  ///< The filters, rounded up to whole packs.
  T* rows_;
  T* inputs_;    ///< (points, packs of channels, cells, lanes)
  T* products_;  ///< (points, packs of filters, cells, lanes)
  T* biases_;
  T* weights_;  ///< (points, channels, pitch), and then the plain ones
  Index cells_[batch_of_cells]{};
  int count_ = 0;
  Prefetcher next_input_;
};

}  // namespace ccnn::detail::inline CCNN_ISA
