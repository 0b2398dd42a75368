// An image in which each value is replaced by a quad: itself, and the values that the same tap
// reads for the other three positions of a pooling cell. One short load then serves a whole cell.
#pragma once

#include "ccnn/backend/cpu/detail/padded_image.hpp"
#include "ccnn/backend/cpu/detail/simd_quads.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// The kernels on quads need room for two of them in a pack.
template <Real T>
inline constexpr bool has_quad_kernels = simd::width<T> >= 8;

template <Real T>
class QuadImage {
  static constexpr int width = simd::width<T>;

 public:
  /// It is four times as large as the image, so it suits only the few channels of a photo.
  static bool suits(ConvGeometry const& g) { return has_quad_kernels<T> && g.channels <= 3; }

  static Index size(ConvGeometry const& g) { return suits(g) ? 4 * PaddedImage<T>::size(g) : 0; }

  QuadImage(ConvGeometry const& geometry, T* memory) : quads_(memory) {
    std::fill_n(quads_, size(geometry), T{0});
  }

  /// The quad of the image's value i starts at 4i.
  [[nodiscard]] T const* data() const { return quads_; }

  void read(PaddedImage<T> const& image, ConvGeometry const& g) const {
    int const count = g.padded_height() * image.pitch() - image.position_offset(3);
    T const* sources[4];
    for (int position = 0; position < 4; ++position)
      sources[position] = image.data() + image.position_offset(position);
    for (int i = 0; i < count; i += width) {
      simd::Pack<T> packs[4];
      CCNN_UNROLL
      for (int position = 0; position < 4; ++position)
        packs[position] = simd::load(sources[position] + i);
      simd::interleave(packs);
      CCNN_UNROLL
      for (int j = 0; j < 4; ++j) simd::store(quads_ + 4 * i + j * width, packs[j]);
    }
  }

 private:
  T* quads_;
};

}  // namespace ccnn::detail::inline CCNN_ISA
