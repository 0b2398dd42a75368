// The fused block for a number of filters that would leave many lanes empty, such as 20 of 32. Each
// filter takes four lanes. With few channels they hold the four positions of a cell. With many they
// hold four taps of one position, and are added up at the end.
#pragma once

#include "ccnn/backend/cpu/detail/conv_block_forward.hpp"
#include "ccnn/backend/cpu/detail/quad_image.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
class ConvBlockQuadsThread {
  using Pack = simd::Pack<T>;
  static constexpr int width = simd::width<T>;
  static constexpr int filters_per_pack = width / 4;
  static constexpr int most_packs = 3;
  static constexpr int tile_rows = simd::registers / 4;
  static constexpr int batch_of_cells = 32;  ///< Their sums wait in cache to be pooled.

 public:
  static bool suits(ConvGeometry const& g) {
    return 5 * round_up(g.filters, width) >= 6 * g.filters && g.filters % filters_per_pack == 0 &&
           (QuadImage<T>::suits(g) || g.kernel * g.channels % 4 == 0);
  }

  static Index scratch_size(ConvGeometry const& g) {
    return PaddedImage<T>::size(g) + QuadImage<T>::size(g) +
           Index{4} * g.filters * (steps(g) + 1 + batch_of_cells) + 4 * width;
  }

  ConvBlockQuadsThread(ConvBlockForward<T> const& call, T* scratch)
      : call_(call),
        g_(call.geometry),
        by_cells_(QuadImage<T>::suits(g_)),
        pitch_(4 * g_.filters),
        image_(g_, scratch),
        quads_(g_, scratch + PaddedImage<T>::size(g_)),
        biases_(scratch + PaddedImage<T>::size(g_) + QuadImage<T>::size(g_)),
        weights_(biases_ + pitch_),
        sums_(weights_ + Index{steps(g_)} * pitch_) {
    std::fill_n(sums_, batch_of_cells * pitch_ + 4 * width, T{0});
  }

  void run(Index begin, Index end) {
    int loaded_node = -1;
    for (Index position = begin; position < end; ++position) {
      Index const sample = call_.routes.sample(position);
      int const node = call_.routes.node(sample);
      if (std::exchange(loaded_node, node) != node) load_filters(node);
      image_.read(call_.input + sample * g_.image_size());
      if (by_cells_) quads_.read(image_, g_);
      if (position + 1 < end) {
        Index const next = call_.routes.sample(position + 1);
        Index const outputs = Index{g_.cells()} * g_.filters;
        next_input_ = Prefetcher(call_.input + next * g_.image_size(), g_.image_size());
        next_output_ = Prefetcher(call_.output + next * outputs, outputs);
      }
      for (int cell = 0; cell < g_.cells(); cell += batch_of_cells)
        convolve(sample, cell, std::min(batch_of_cells, g_.cells() - cell));
    }
  }

 private:
  /// A step multiplies by one quad.
  static int steps(ConvGeometry const& g) {
    return QuadImage<T>::suits(g) ? g.taps() : g.taps() / 4;
  }

  /// The weights become (packs, steps, filters of a pack, 4).
  void load_filters(int node) const {
    int const count = steps(g_);
    for (int filter = 0; filter < g_.filters; ++filter) {
      std::fill_n(biases_ + 4 * filter, 4, call_.filters.biases[node][filter]);
      T const* const source = call_.filters.weights[node] + Index{filter} * g_.taps();
      T* const target = weights_ + Index{filter / filters_per_pack} * count * width +
                        filter % filters_per_pack * 4;
      if (by_cells_) {
        for (int i = 0; i < count; ++i) std::fill_n(target + i * width, 4, source[i]);
      } else {
        for (int i = 0; i < count; ++i)
          simd::store(target + i * width, simd::load<T, 4>(source + 4 * i));
      }
    }
  }

  void convolve(Index sample, int first_cell, int cells) {
    // A tile's rows are cells or positions. Those past the end repeat the last cell.
    T const* corners[4 * batch_of_cells];
    int const rows = round_up(by_cells_ ? cells : 4 * cells, tile_rows);
    for (int cell = 0; cell < (by_cells_ ? rows : rows / 4); ++cell) {
      int const offset = image_.cell_offset(first_cell + std::min(cell, cells - 1));
      if (by_cells_) corners[cell] = quads_.data() + 4 * offset;
      for (int position = 0; !by_cells_ && position < 4; ++position)
        corners[4 * cell + position] = image_.data() + offset + image_.position_offset(position);
    }
    for (int pack = 0, packs = 0; pack < pitch_ / width; pack += packs) {
      packs = next_packs(pitch_ / width - pack);
      simd::with_constant<most_packs>(packs, [&]<int Packs>() {
        for (int row = 0; row < rows; row += tile_rows) convolve_tile<Packs>(corners, row, pack);
      });
    }
    Index const first = (sample * g_.cells() + first_cell) * g_.filters;
    int const count = cells * g_.filters;
    T const floor = call_.floor;
    for (int i = 0; i < count; i += width) {
      Pack window[4];
      simd::load_deinterleaved(sums_ + 4 * i, window);
      pool_window<T>(window, floor, call_.output + first + i, call_.winners + first + i, count - i);
    }
  }

  template <int Packs>
  __attribute__((noinline)) void convolve_tile(T const* const* corners, int row, int pack) {
    Index const run = Index{g_.kernel} * g_.channels * (by_cells_ ? 4 : 1);
    Index const down = Index{image_.pitch()} * (by_cells_ ? 4 : 1);
    Index const between_packs = Index{steps(g_)} * width;
    T const* sources[tile_rows];
    CCNN_UNROLL
    for (int i = 0; i < tile_rows; ++i) sources[i] = corners[row + i];
    T const* weights = weights_ + pack * between_packs;
    Pack tile[tile_rows][Packs]{};
    if (by_cells_) next_output_.advance();
    for (Index start = 0; start < g_.kernel * down; start += down) {
      if (!by_cells_) next_input_.advance();
      for (Index offset = start; offset < start + run; offset += 4, weights += width) {
        Pack weight[Packs];
        CCNN_UNROLL
        for (int j = 0; j < Packs; ++j) weight[j] = simd::load(weights + j * between_packs);
        CCNN_UNROLL
        for (int i = 0; i < tile_rows; ++i) {
          Pack const quad = simd::repeat_quad(sources[i] + offset);
          CCNN_UNROLL
          for (int j = 0; j < Packs; ++j) tile[i][j] += quad * weight[j];
        }
      }
    }
    Index const pitch = pitch_;
    T* const target = sums_ + (by_cells_ ? row : row / 4) * pitch + pack * width;
    bool const by_cells = by_cells_;
    CCNN_UNROLL
    for (int j = 0; j < Packs; ++j) {
      Pack const bias = simd::load(biases_ + (pack + j) * width);
      if (by_cells) {
        CCNN_UNROLL
        for (int i = 0; i < tile_rows; ++i)
          simd::store(target + i * pitch + j * width, bias + tile[i][j]);
      } else {
        CCNN_UNROLL
        for (int i = 0; i < tile_rows; i += 4) {
          simd::store(
              target + i / 4 * pitch + j * width,
              bias + simd::sum_quads(tile[i][j], tile[i + 1][j], tile[i + 2][j], tile[i + 3][j]));
        }
      }
    }
  }

  ConvBlockForward<T> const& call_;
  ConvGeometry g_;
  bool by_cells_;
  int pitch_;
  PaddedImage<T> image_;
  QuadImage<T> quads_;
  T* biases_;  ///< (filters, 4)
  T* weights_;
  T* sums_;  ///< (cells, filters, positions)
  Prefetcher next_input_;
  Prefetcher next_output_;
};

}  // namespace ccnn::detail::inline CCNN_ISA
