// Local binary patterns: the texture descriptor that the Cluster_CNN baseline clusters images by.
#pragma once

#include "ccnn/backend/operations.hpp"

namespace ccnn::detail {

/// 59 bins in each cell of a 4×4 grid.
inline constexpr Index lbp_length = Index{16} * 59;

/// A team takes one image, and a worker one cell.
template <class Space, Real T>
struct CountPatterns {
  View<T const, 4, Space> images;
  T* histograms;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    Index const height = images.extent(1) - 2;
    Index const width = images.extent(2) - 2;
    team.each(16, [&](int cell) {
      T* const bins = histograms + n * lbp_length + cell * 59;
      for (int bin = 0; bin < 59; ++bin) bins[bin] = 0;
      for (Index y = cell / 4 * height / 4; y < (cell / 4 + 1) * height / 4; ++y) {
        for (Index x = cell % 4 * width / 4; x < (cell % 4 + 1) * width / 4; ++x)
          bins[pattern(n, y + 1, x + 1)] += 1;
      }
      for (int bin = 0; bin < 59; ++bin) bins[bin] = std::sqrt(bins[bin]);
    });
  }

  [[nodiscard]] CCNN_HD T brightness(Index n, Index y, Index x) const {
    T sum = 0;
    for (Index c = 0; c < images.extent(3); ++c) sum += images(n, y, x, c);
    return sum;
  }

  /// The neighbours that are at least as bright form one arc, numbered 0 … 55 by its length and its
  /// start; or they are none (56), all (57), or several arcs (58).
  [[nodiscard]] CCNN_HD int pattern(Index n, Index y, Index x) const {
    int const around[] = {-1, -1, -1, 0, 1, 1, 1, 0, -1, -1};
    T const centre = brightness(n, y, x);
    bool previous = brightness(n, y + around[7], x + around[9]) >= centre;
    int length = 0;
    int arcs = 0;
    int start = 0;
    for (int i = 0; i < 8; ++i) {
      bool const bright = brightness(n, y + around[i], x + around[i + 2]) >= centre;
      int const begins = static_cast<int>(bright) & static_cast<int>(!previous);
      length += static_cast<int>(bright);
      arcs += begins;
      start += begins * i;
      previous = bright;
    }
    return arcs == 1 ? 8 * (length - 1) + start : arcs == 0 ? 56 + length / 8 : 58;
  }
};

/// Counts the local binary patterns of images (n, height, width, channels) into dense `histograms`
/// (n, lbp_length). It writes the counts' square roots, so that Euclidean distance is Hellinger's.
template <Backend B, Real T>
void lbp_histograms(B& backend, In<B, T, 4> images, Out<B, T, 2> histograms) {
  require<ShapeError>(std::min(images.extent(1), images.extent(2)) >= 3,
                      "lbp_histograms: the images of shape ", images.shape(),
                      " have no pixel with eight neighbours");
  backend.for_each_team({images.extent(0), 32},
                        CountPatterns<typename B::Space, T>{images, histograms.flat().data()});
}

}  // namespace ccnn::detail
