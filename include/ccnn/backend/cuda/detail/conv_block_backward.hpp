// The fused block's gradients, over the winners alone. All three kernels gather, so there are no
// atomics and the sums repeat to the bit.
#pragma once

#include "ccnn/backend/cuda/detail/kernels.hpp"
#include "ccnn/backend/cuda/detail/staged_image.hpp"

namespace ccnn::detail {

/// A winner's gradient, and where it won.
template <Real T>
struct alignas(2 * sizeof(T)) WinnerTerm {
  T gradient;
  int place;
};

/// Team t sums the filter gradients of `share` samples that follow each other in routing order.
/// Those of node j go to slot t + j, which no other team and node can have.
template <Real T>
struct FilterGradientTeams {
  static constexpr int most_workers = 512;
  StagedImage image;
  Routes routes;
  Index share;
  T const* input;
  std::uint8_t const* winners;
  T const* output_gradient;
  T* slots;  ///< (teams + nodes, filters · taps + filters)

  [[nodiscard]] static Index shared_bytes(ConvGeometry const& g, Index scalar_bytes) {
    return (StagedImage{g}.size() + 2 * Index{g.cells()} * g.filters) * scalar_bytes;
  }

  CCNN_HD void operator()(auto& team) const {
    ConvGeometry const& g = image.g;
    auto* const staged = reinterpret_cast<T*>(team.shared());
    auto* const terms = reinterpret_cast<WinnerTerm<T>*>(staged + image.size());
    Index const begin = team.index() * share;
    for (Index position = begin; position < smaller(begin + share, routes.samples); ++position) {
      Index const sample = routes.sample(position);
      int const node = routes.node(sample);
      image.stage(team, input + sample * g.image_size(), staged);
      team.each(g.cells(), g.filters, [&](int cell, int filter) {
        Index const at = (sample * g.cells() + cell) * g.filters + filter;
        terms[filter * g.cells() + cell] = {winners[at] == no_winner ? 0 : output_gradient[at],
                                            image.patch(cell, winners[at] % no_winner)};
      });
      add_sample(team, staged, terms, slots + (team.index() + node) * g.filters * (g.taps() + 1),
                 position == begin || position == routes.begin(node));
    }
  }

 private:
  /// A worker takes one column of a filter's patch, a few rows at a time.
  CCNN_HD void add_sample(auto& team, T const* staged, WinnerTerm<T> const* terms, T* slot,
                          bool first) const {
    constexpr int most_rows = 5;
    ConvGeometry const& g = image.g;
    int const run = g.kernel * g.channels;
    int const pitch = image.row_pitch();
    int const cells = g.cells();
    team.each(g.filters, run, [&](int filter, int column) {
      T const* const source =
          staged + column / g.channels * image.pixel_pitch() + column % g.channels;
      for (int top = 0; top < g.kernel; top += most_rows) {
        int const rows = g.kernel - top;
        T sums[most_rows]{};
        T bias_sum = 0;
        for (int cell = 0; cell < cells; ++cell) {
          WinnerTerm<T> const term = terms[filter * cells + cell];
          bias_sum += term.gradient;
          CCNN_UNROLL
          for (int row = 0; row < most_rows; ++row) {
            if (row < rows) sums[row] += term.gradient * source[term.place + (top + row) * pitch];
          }
        }
        auto const add = [&](int at, T sum) { slot[at] = first ? sum : slot[at] + sum; };
        CCNN_UNROLL
        for (int row = 0; row < most_rows; ++row) {
          if (row < rows) add(filter * g.taps() + (top + row) * run + column, sums[row]);
        }
        if (top == 0 && column == 0) add(g.filters * g.taps() + filter, bias_sum);
      }
    });
  }
};

/// Adds each node's slots to its gradients. A team takes `columns` values of one node.
template <Real T>
struct SumSlotTeams {
  static constexpr int columns = 32;
  static constexpr int slices = 16;
  static constexpr int most_workers = columns * slices;
  Routes routes;
  Index share;
  int weight_count;
  int slot_size;
  T const* slots;
  FilterBanks<T> gradients;

  CCNN_HD void operator()(auto& team) const {
    int const teams_per_node = divide_up(slot_size, columns);
    auto const node = static_cast<int>(team.index() / teams_per_node);
    auto const first = static_cast<int>(team.index() % teams_per_node) * columns;
    int const count = smaller(int{columns}, slot_size - first);
    if (routes.begin(node) == routes.begin(node + 1)) return;
    Index const first_slot = routes.begin(node) / share + node;
    Index const last_slot = (routes.begin(node + 1) - 1) / share + node;

    auto* const partial = reinterpret_cast<T*>(team.shared());
    team.each(slices, count, [&](int slice, int column) {
      T sum = 0;
      for (Index slot = first_slot + slice; slot <= last_slot; slot += slices) {
        sum += slots[slot * slot_size + first + column];
      }
      partial[slice * columns + column] = sum;
    });
    team.each(count, [&](int column) {
      T sum = 0;
      for (int slice = 0; slice < slices; ++slice) sum += partial[slice * columns + column];
      int const at = first + column;
      (at < weight_count ? gradients.weights[node][at]
                         : gradients.biases[node][at - weight_count]) += sum;
    });
  }
};

/// Lays the weights out as (node, filter, ky, kx, channels rounded up to 4).
template <Real T>
struct PackFiltersByChannel {
  ConvGeometry g;
  FilterBanks<T const> filters;
  T* packed;

  CCNN_HD void operator()(Index row, Index channel) const {
    Index const rows_per_node = Index{g.filters} * g.kernel * g.kernel;
    packed[row * round_up(g.channels, 4) + channel] =
        channel < g.channels
            ? filters.weights[row / rows_per_node][row % rows_per_node * g.channels + channel]
            : 0;
  }
};

/// A team takes one image. A worker takes four channels of one pixel, and visits the winners of
/// the cells that can reach it.
template <Real T>
struct ImageGradientTeams {
  static constexpr int most_workers = 512;
  ConvGeometry g;
  Routes routes;
  Quad<T> const* packed_filters;
  std::uint8_t const* winners;
  T const* output_gradient;
  T* input_gradient;

  CCNN_HD void operator()(auto& team) const {
    Index const sample = routes.sample(team.index());
    int const outputs = g.cells() * g.filters;
    auto* const terms = reinterpret_cast<WinnerTerm<T>*>(team.shared());
    team.each(outputs, [&](int i) {
      terms[i] = {output_gradient[sample * outputs + i], winners[sample * outputs + i]};
    });

    int const quads = divide_up(g.channels, 4);
    Quad<T> const* const bank =
        packed_filters + Index{routes.node(sample)} * g.filters * g.kernel * g.kernel * quads;
    team.each(g.height * g.width, quads, [&](int pixel, int quad) {
      Quad<T> const sum = gather(pixel / g.width + g.padding, pixel % g.width + g.padding, terms,
                                 bank + quad, quads);
      T* const target = input_gradient + sample * g.image_size() + pixel * g.channels + 4 * quad;
      CCNN_UNROLL
      for (int lane = 0; lane < 4; ++lane) {
        if (4 * quad + lane < g.channels) target[lane] = sum.lane[lane];
      }
    });
  }

 private:
  [[nodiscard]] CCNN_HD int first_cell(int coordinate) const {
    return divide_up(larger(0, coordinate - g.stride - g.kernel + 1), 2 * g.stride);
  }

  [[nodiscard]] CCNN_HD bool is_tap(int offset) const { return 0 <= offset && offset < g.kernel; }

  CCNN_HD CCNN_INLINE Quad<T> gather(int y, int x, WinnerTerm<T> const* terms, Quad<T> const* bank,
                                     int quads) const {
    int const step = 2 * g.stride;
    int const filter_pitch = g.kernel * g.kernel * quads;
    Quad<T> sum{};
    for (int cy = first_cell(y); cy < g.pooled_height() && cy * step <= y; ++cy) {
      for (int cx = first_cell(x); cx < g.pooled_width() && cx * step <= x; ++cx) {
        int const ky = y - cy * step;
        int const kx = x - cx * step;
        unsigned reaches = 0;  // Bit p is set if the patch of position p covers this pixel.
        CCNN_UNROLL
        for (int p = 0; p < 4; ++p) {
          if (is_tap(ky - p / 2 * g.stride) && is_tap(kx - p % 2 * g.stride)) reaches |= 1U << p;
        }
        WinnerTerm<T> const* const cell = terms + (cy * g.pooled_width() + cx) * g.filters;
        for (int filter = 0; filter < g.filters; ++filter) {
          WinnerTerm<T> const term = cell[filter];
          if ((reaches >> term.place & 1U) == 0) continue;
          int const tap =
              ky * g.kernel + kx - ((term.place >> 1) * g.kernel + (term.place & 1)) * g.stride;
          Quad<T> const weight = bank[filter * filter_pitch + tap * quads];
          CCNN_UNROLL
          for (int lane = 0; lane < 4; ++lane) sum.lane[lane] += term.gradient * weight.lane[lane];
        }
      }
    }
    return sum;
  }
};

}  // namespace ccnn::detail
