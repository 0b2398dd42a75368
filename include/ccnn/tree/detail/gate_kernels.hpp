// The kernels of GatedBlocks.
#pragma once

#include "ccnn/backend/conv_block_call.hpp"
#include "ccnn/core/random.hpp"
#include "ccnn/nn/detail/samples.hpp"

namespace ccnn::detail {

/// What gates are conditioned on in Eq. (2) of the tree paper: each channel's mean over the cells
/// of a grid, and then the gates of all the blocks below.
struct GateInputLayout {
  int height;
  int width;
  int channels;
  int grid;
  Index gates_below;

  [[nodiscard]] CCNN_HD Index means() const { return Index{grid} * grid * channels; }
  [[nodiscard]] CCNN_HD Index size() const { return means() + gates_below; }
  /// Position i of `extent` lies in the cell i · grid / extent, which starts here.
  [[nodiscard]] CCNN_HD int start(int cell, int extent) const {
    return divide_up(cell * extent, grid);
  }
  [[nodiscard]] CCNN_HD int area(int row, int column) const {
    return larger(1, (start(row + 1, height) - start(row, height)) *
                         (start(column + 1, width) - start(column, width)));
  }
};

/// A team takes one sample.
template <Real T>
struct MeansOverGrid {
  GateInputLayout layout;
  T const* features;
  T* summary;

  CCNN_HD void operator()(auto& team) const {
    GateInputLayout const l = layout;
    T const* const image = features + team.index() * l.height * l.width * l.channels;
    T* const means = summary + team.index() * l.size();
    team.each(l.grid * l.grid, l.channels, [=](int cell, int c) {
      int const row = cell / l.grid;
      int const column = cell % l.grid;
      int const left = l.start(column, l.width);
      int const right = l.start(column + 1, l.width);
      T sum = 0;
      for (int y = l.start(row, l.height), end = l.start(row + 1, l.height); y < end; ++y) {
        for (int x = left; x < right; ++x) sum += image[(y * l.width + x) * l.channels + c];
      }
      means[cell * l.channels + c] = sum / static_cast<T>(l.area(row, column));
    });
  }
};

/// Adds the means' gradient to that of the features. A team takes one sample.
template <Real T>
struct SpreadOverGrid {
  GateInputLayout layout;
  T const* summary_gradient;
  T const* source;
  T* target;

  CCNN_HD void operator()(auto& team) const {
    GateInputLayout const l = layout;
    Index const first = team.index() * l.height * l.width * l.channels;
    T const* const means = summary_gradient + team.index() * l.size();
    team.each(l.height * l.width, l.channels, [=, *this](int position, int c) {
      int const row = position / l.width * l.grid / l.height;
      int const column = position % l.width * l.grid / l.width;
      Index const i = first + position * l.channels + c;
      target[i] = source[i] + means[(row * l.grid + column) * l.channels + c] /
                                  static_cast<T>(l.area(row, column));
    });
  }
};

enum class Gating : std::uint8_t { soft, drawn, likeliest };

template <Real T>
struct OpenGates {
  T const* logits;
  T* probabilities;
  T* gates;
  Index filters;
  Gating gating;
  Samples samples;
  Random random;

  CCNN_HD void operator()(Index n, Index k) const {
    T const p = 1 / (1 + std::exp(-logits[n * filters + k]));
    T const cut = gating == Gating::drawn ? T{random.fork(samples.id(n)).uniform(k)} : T{0.5};
    probabilities[n * filters + k] = p;
    gates[n * filters + k] = gating == Gating::soft ? p : static_cast<T>(p > cut ? 1 : 0);
  }
};

/// A sample's cost is spend · (mean p − budget)² + doubt · mean p (1 − p). A team takes one sample.
template <Real T>
struct GateCost {
  T const* probabilities;
  Index filters;
  T budget, spend, doubt;
  double* costs;
  T* derivatives;  ///< By each p.

  CCNN_HD void operator()(auto& team) const {
    T const* const p = probabilities + team.index() * filters;
    T const share = 1 / static_cast<T>(filters);
    T const excess = team.sum(filters, [&](Index k) { return p[k]; }) * share - budget;
    T const variance = team.sum(filters, [&](Index k) { return p[k] * (1 - p[k]); }) * share;
    team.each(filters, [&](Index k) {
      derivatives[team.index() * filters + k] =
          (2 * spend * excess + doubt * (1 - 2 * p[k])) * share;
      if (k == 0) costs[team.index()] = spend * excess * excess + doubt * variance;
    });
  }
};

/// target = source · gate, Eq. (1) of the tree paper. A team takes one sample.
template <Real T>
struct ApplyGates {
  T const* source;
  T const* gates;
  T* target;
  int cells;
  int filters;

  CCNN_HD void operator()(auto& team) const {
    team.each(cells, filters, [*this, n = team.index()](int cell, int k) {
      Index const i = (n * cells + cell) * filters + k;
      target[i] = source[i] * gates[n * filters + k];
    });
  }
};

/// The straight-through estimate: a drawn gate passes its gradient on as if it were p.
template <Real T>
struct GateGradient {
  T const* ungated;
  T const* output_gradient;
  T const* probabilities;
  T const* cost_derivatives;  ///< Null if the gates cost nothing.
  T const* from_above;        ///< (n, pitch): what the gates of later blocks make of these.
  Index pitch;
  T* logit_gradient;
  Index cells;
  Index filters;

  CCNN_HD void operator()(Index n, Index k) const {
    T sum = from_above[n * pitch + k];
    if (cost_derivatives != nullptr) sum += cost_derivatives[n * filters + k];
    for (Index i = n * cells * filters + k, cell = 0; cell < cells; ++cell, i += filters)
      sum += ungated[i] * output_gradient[i];
    T const p = probabilities[n * filters + k];
    logit_gradient[n * filters + k] = sum * p * (1 - p);
  }
};

/// One pooled value of a sample, computed only if its filter is on.
template <Real T>
struct GatedCell {
  GatedBlockCall<T> call;

  CCNN_HD void operator()(Index n, Index i) const {
    ConvGeometry const& g = call.geometry;
    auto const filter = static_cast<int>(i % g.filters);
    auto const cell = static_cast<int>(i / g.filters);
    T best = 0;
    for (int position = 0; position < 4 && call.gates[n * g.filters + filter] != 0; ++position) {
      T const sum = convolve(n, filter, cell / g.pooled_width() * 2 + position / 2 - g.padding,
                             cell % g.pooled_width() * 2 + position % 2 - g.padding);
      if (beats(sum, best)) best = sum;
    }
    call.output[n * g.cells() * g.filters + i] = best;
  }

  [[nodiscard]] CCNN_HD T convolve(Index n, int filter, int top, int left) const {
    ConvGeometry const& g = call.geometry;
    T sum = call.biases[filter];
    for (int c = 0; c < g.channels; ++c) {
      if (call.input_gates != nullptr && call.input_gates[n * g.channels + c] == 0) continue;
      for (int y = larger(top, 0); y < smaller(top + g.kernel, g.height); ++y) {
        for (int x = larger(left, 0); x < smaller(left + g.kernel, g.width); ++x) {
          sum +=
              call.input[((n * g.height + y) * g.width + x) * g.channels + c] *
              call.weights[((filter * g.kernel + y - top) * g.kernel + x - left) * g.channels + c];
        }
      }
    }
    return sum;
  }
};

}  // namespace ccnn::detail
