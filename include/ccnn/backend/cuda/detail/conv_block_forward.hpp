// Direct convolution with bias, ReLU and 2×2 pooling fused in. A team takes one image, whichever
// node it belongs to; a worker takes the four positions of one cell for four filters.
#pragma once

#include "ccnn/backend/cuda/detail/kernels.hpp"
#include "ccnn/backend/cuda/detail/staged_image.hpp"

namespace ccnn::detail {

/// Lays the filters out as (node, kernel rows · run + 1, filters rounded up to 4): the taps in the
/// order of a staged patch, then the biases.
template <Real T>
struct PackFiltersByTap {
  StagedImage image;
  FilterBanks<T const> filters;
  T* packed;

  CCNN_HD void operator()(Index node_and_tap, Index filter) const {
    ConvGeometry const& g = image.g;
    int const taps = g.kernel * image.run();
    auto const node = static_cast<int>(node_and_tap / (taps + 1));
    auto const tap = static_cast<int>(node_and_tap % (taps + 1));
    int const channel = tap % image.pixel_pitch();
    T value = 0;
    if (filter < g.filters && tap == taps) {
      value = filters.biases[node][filter];
    } else if (filter < g.filters && channel < g.channels) {
      value =
          filters
              .weights[node][filter * g.taps() + tap / image.pixel_pitch() * g.channels + channel];
    }
    packed[node_and_tap * round_up(g.filters, 4) + filter] = value;
  }
};

template <Real T>
struct ConvBlockForwardTeams {
  StagedImage image;
  Routes routes;
  Quad<T> const* packed_filters;
  T const* input;
  T* output;
  std::uint8_t* winners;
  T floor;

  CCNN_HD void operator()(auto& team) const {
    ConvGeometry const& g = image.g;
    Index const sample = routes.sample(team.index());
    auto* const staged = reinterpret_cast<T*>(team.shared());
    image.stage(team, input + sample * g.image_size(), staged);

    int const quads = divide_up(g.filters, 4);
    Quad<T> const* const bank =
        packed_filters + Index{routes.node(sample)} * (g.kernel * image.run() + 1) * quads;
    team.each(g.cells(), quads, [&](int cell, int quad) {
      Quad<T> window[4];
      convolve(staged + image.patch(cell, 0), bank + quad, quads, window);
      CCNN_UNROLL
      for (int lane = 0; lane < 4; ++lane) {
        T best = floor;
        std::uint8_t winner = no_winner;
        CCNN_UNROLL
        for (int position = 0; position < 4; ++position) {
          if (beats(window[position].lane[lane], best)) {
            best = window[position].lane[lane];
            winner = static_cast<std::uint8_t>(position);
          }
        }
        if (4 * quad + lane < g.filters) {
          Index const at = (sample * g.cells() + cell) * g.filters + 4 * quad + lane;
          output[at] = best;
          winners[at] = winner;
        }
      }
    });
  }

 private:
  CCNN_HD CCNN_INLINE void convolve(T const* corner, Quad<T> const* weights, int quads,
                                    Quad<T> (&window)[4]) const {
    int const run = image.run();
    int const right = image.g.stride * image.pixel_pitch();
    int const down = image.g.stride * image.row_pitch();
    CCNN_UNROLL
    for (Quad<T>& sums : window) sums = weights[image.g.kernel * run * quads];  // The biases.
    for (int ky = 0; ky < image.g.kernel; ++ky, corner += image.row_pitch()) {
      for (int i = 0; i < run; ++i, weights += quads) {
        Quad<T> const weight = *weights;
        CCNN_UNROLL
        for (int position = 0; position < 4; ++position) {
          T const pixel = corner[position / 2 * down + position % 2 * right + i];
          CCNN_UNROLL
          for (int lane = 0; lane < 4; ++lane)
            window[position].lane[lane] += pixel * weight.lane[lane];
        }
      }
    }
  }
};

}  // namespace ccnn::detail
