// A team's copy of one image in shared memory, with its zero border.
#pragma once

#include "ccnn/backend/conv_block_call.hpp"

namespace ccnn::detail {

/// Pixels lie an odd number of values apart, which spreads neighbouring cells over the banks. Where
/// the channel count is even, the extra value is zero.
struct StagedImage {
  ConvGeometry g;

  [[nodiscard]] CCNN_HD int pixel_pitch() const { return g.channels | 1; }
  [[nodiscard]] CCNN_HD int row_pitch() const { return g.padded_width() * pixel_pitch(); }
  /// The values in one row of a patch, which are contiguous.
  [[nodiscard]] CCNN_HD int run() const { return g.kernel * pixel_pitch(); }
  [[nodiscard]] CCNN_HD Index size() const {
    return round_up(Index{g.padded_height()} * g.padded_width() * pixel_pitch(), 4);
  }

  /// Where the patch of one of a cell's four positions starts.
  [[nodiscard]] CCNN_HD int patch(int cell, int position) const {
    int const y = cell / g.pooled_width() * 2 + position / 2;
    int const x = cell % g.pooled_width() * 2 + position % 2;
    return g.stride * (y * row_pitch() + x * pixel_pitch());
  }

  template <Real T>
  CCNN_HD void stage(auto& team, T const* image, T* staged) const {
    team.each(g.padded_height(), row_pitch(), [&](int row, int offset) {
      int const y = row - g.padding;
      int const x = offset / pixel_pitch() - g.padding;
      int const channel = offset % pixel_pitch();
      bool const inside = 0 <= y && y < g.height && 0 <= x && x < g.width && channel < g.channels;
      staged[row * row_pitch() + offset] =
          inside ? image[(y * g.width + x) * g.channels + channel] : 0;
    });
  }
};

}  // namespace ccnn::detail
