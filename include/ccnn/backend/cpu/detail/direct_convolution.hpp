// Direct convolution: a matrix product whose rows are read in place, since one row of a
// channels-last patch is contiguous. The output is written once, with its bias and ReLU.
#pragma once

#include <algorithm>

#include "ccnn/backend/cpu/backend.hpp"
#include "ccnn/backend/cpu/detail/filter_panel.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
class DirectConvolution {
  using Panel = FilterPanel<T>;
  static constexpr int block = 16 * Panel::rows;  ///< The positions that stay in cache together.

 public:
  DirectConvolution(Cpu& backend, ConvCall<T> const& call)
      : backend_(backend), call_(call), g_(call.geometry) {}

  void run() const {
    Workspace<Cpu> scratch(backend_);
    T const* const images = g_.padding > 0 ? padded(scratch) : call_.input;
    auto const panels = scratch.take<T>(Panel::count(g_), Panel::size(g_));
    backend_.in_parallel(Panel::count(g_), [&](Index begin, Index end, int /*part*/) {
      for (Index i = begin; i < end; ++i) Panel::pack(call_, static_cast<int>(i), &panels(i, 0));
    });
    Index const positions = call_.samples * g_.out_height() * g_.out_width();
    backend_.in_parallel(divide_up(positions, Panel::rows), [&](Index begin, Index end, int) {
      Index const last = std::min(positions, end * Panel::rows);
      for (Index first = begin * Panel::rows; first < last; first += block)
        convolve_block(images, panels, first, std::min<Index>(block, last - first));
    });
  }

 private:
  [[nodiscard]] Index pitch() const { return Index{g_.padded_width()} * g_.channels; }

  T const* padded(Workspace<Cpu>& scratch) const {
    auto const rows = scratch.take<T>(call_.samples * g_.padded_height(), pitch());
    Index const length = Index{g_.width} * g_.channels;
    backend_.in_parallel(rows.extent(0), [&](Index begin, Index end, int /*part*/) {
      for (Index row = begin; row < end; ++row) {
        Index const y = row % g_.padded_height() - g_.padding;
        std::fill_n(&rows(row, 0), pitch(), T{0});
        if (y < 0 || y >= g_.height) continue;
        std::copy_n(call_.input + (row / g_.padded_height() * g_.height + y) * length, length,
                    &rows(row, g_.padding * g_.channels));
      }
    });
    return rows.data();
  }

  void convolve_block(T const* images, View<T const, 2> panels, Index first, Index count) const {
    T const* patches[block]{};
    int const height = g_.out_height();
    int const width = g_.out_width();
    Index n = first / width / height;
    Index y = first / width % height;
    Index x = first % width;
    for (int i = 0; i < count; ++i) {
      patches[i] =
          images + (n * g_.padded_height() + y * g_.stride) * pitch() + x * g_.stride * g_.channels;
      if (++x == width) x = 0, ++y;
      if (y == height) y = 0, ++n;
    }
    std::fill(patches + count, patches + block, patches[0]);  // Computed, but not written.
    for (int panel = 0; panel < panels.extent(0); ++panel) {
      int const filter = panel * Panel::filters;
      for (int row = 0; row < count; row += Panel::rows) {
        convolve_tile(patches + row, &panels(panel, 0),
                      call_.output + (first + row) * g_.filters + filter, count - row,
                      g_.filters - filter);
      }
    }
  }

  void convolve_tile(T const* const* patches, T const* panel, T* output, Index positions,
                     int filters) const {
    typename Panel::Pack tile[Panel::rows][Panel::packs];
    T const* rows[Panel::rows];
    T const* const biases = panel + Index{g_.taps()} * Panel::filters;
    CCNN_UNROLL
    for (int i = 0; i < Panel::rows; ++i) {
      CCNN_UNROLL
      for (int j = 0; j < Panel::packs; ++j) tile[i][j] = simd::load(biases + j * Panel::width);
    }
    Index const run = Index{g_.kernel} * g_.channels;
    for (int ky = 0; ky < g_.kernel; ++ky, panel += run * Panel::filters) {
      CCNN_UNROLL
      for (int i = 0; i < Panel::rows; ++i) rows[i] = patches[i] + ky * pitch();
      multiply_tile(rows, 1, panel, Panel::filters, run, tile);
    }
    Index const stride = g_.filters;
    bool const relu = call_.relu;
    CCNN_UNROLL
    for (int i = 0; i < Panel::rows; ++i) {
      CCNN_UNROLL
      for (int j = 0; j < Panel::packs; ++j) {
        int const lane = j * Panel::width;
        if (i < positions && lane < filters)
          Panel::write(output + i * stride + lane, tile[i][j], filters - lane, relu);
      }
    }
  }

  Cpu& backend_;
  ConvCall<T> call_;
  ConvGeometry g_;
};

}  // namespace ccnn::detail::inline CCNN_ISA
