// One thread's copy of an image with its zero border, so that the fused kernels test no bounds.
#pragma once

#include "ccnn/backend/conv_block_call.hpp"
#include "ccnn/backend/cpu/detail/simd.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
class PaddedImage {
 public:
  /// Rows are read in whole packs, so one pack of slack follows the last.
  static Index size(ConvGeometry const& g) {
    return round_up(Index{g.padded_height()} * g.padded_width() * g.channels + simd::width<T>,
                    simd::width<T>);
  }

  PaddedImage(ConvGeometry const& geometry, T* memory) : g_(geometry), pixels_(memory) { clear(); }

  [[nodiscard]] T* data() const { return pixels_; }
  /// The values from one row to the next.
  [[nodiscard]] int pitch() const { return g_.padded_width() * g_.channels; }

  /// Where the patch of a cell's first position starts.
  [[nodiscard]] int cell_offset(int cell) const {
    return 2 * g_.stride *
           (cell / g_.pooled_width() * pitch() + cell % g_.pooled_width() * g_.channels);
  }

  /// From there to the patch of one of the cell's four positions.
  [[nodiscard]] int position_offset(int position) const {
    return g_.stride * (position / 2 * pitch() + position % 2 * g_.channels);
  }

  void clear() const { std::fill_n(pixels_, size(g_), T{0}); }

  void read(T const* image) const {
    for (int y = 0; y < g_.height; ++y) std::copy_n(image + y * row_size(), row_size(), row(y));
  }

  void write(T* image) const {
    for (int y = 0; y < g_.height; ++y) std::copy_n(row(y), row_size(), image + y * row_size());
  }

 private:
  [[nodiscard]] Index row_size() const { return Index{g_.width} * g_.channels; }
  [[nodiscard]] T* row(int y) const {
    return pixels_ + (y + g_.padding) * pitch() + g_.padding * g_.channels;
  }

  ConvGeometry g_;
  T* pixels_;
};

}  // namespace ccnn::detail::inline CCNN_ISA
