// The sums of batch normalisation: two for each channel, in double and in a fixed order.
#pragma once

#include "ccnn/backend/workspace.hpp"

namespace ccnn::detail {

struct TwoTerms {
  double first;
  double second;
};

/// A dense matrix, cut into slabs of rows. terms(offset, column) gives what an entry adds.
template <class Terms>
struct Slabs {
  Terms terms;
  Index rows;
  Index columns;
  Index slab_rows;
  double* sums;  ///< (slabs, 2, columns)
};

/// For a team of one, which takes a slab row by row.
template <class Terms>
struct SumSlabs {
  Slabs<Terms> slabs;

  CCNN_HD void operator()(auto& team) const {
    Index const columns = slabs.columns;
    Index const first = team.index() * slabs.slab_rows;
    double* const plain = slabs.sums + 2 * team.index() * columns;
    double* const products = plain + columns;
    team.each(2 * columns, [=](Index i) { plain[i] = 0; });
    for (Index row = first; row < smaller(slabs.rows, first + slabs.slab_rows); ++row) {
      team.each(columns, [=, terms = slabs.terms](Index i) {
        TwoTerms const both = terms(row * columns + i, i);
        plain[i] += both.first;
        products[i] += both.second;
      });
    }
  }
};

/// For a block, which takes `width` columns of a slab. A worker sums a slice of one in registers.
template <class Terms>
struct SumSlabTiles {
  static constexpr int width = 32;
  static constexpr int slices = 8;
  static constexpr int workers = width * slices;
  static constexpr Index shared_bytes = Index{2} * workers * sizeof(double);
  Slabs<Terms> slabs;

  CCNN_HD void operator()(auto& team) const {
    Index const tiles = divide_up(slabs.columns, width);
    Index const slab = team.index() / tiles;
    Index const first = team.index() % tiles * width;
    auto const count = static_cast<int>(smaller<Index>(width, slabs.columns - first));
    Index const end = smaller(slabs.rows, (slab + 1) * slabs.slab_rows) * slabs.columns;
    auto* const partial = reinterpret_cast<double*>(team.shared());
    team.each(slices, count, [&](int slice, int column) {
      double plain = 0;
      double products = 0;
      for (Index at = (slab * slabs.slab_rows + slice) * slabs.columns + first + column; at < end;
           at += slices * slabs.columns) {
        TwoTerms const both = slabs.terms(at, first + column);
        plain += both.first;
        products += both.second;
      }
      partial[slice * width + column] = plain;
      partial[workers + slice * width + column] = products;
    });
    team.each(2, count, [&](int kind, int column) {
      double sum = 0;
      for (int slice = 0; slice < slices; ++slice)
        sum += partial[kind * workers + slice * width + column];
      slabs.sums[(2 * slab + kind) * slabs.columns + first + column] = sum;
    });
  }
};

struct AddSlabs {
  double const* sums;
  Index length;
  double rows;
  double* own;
  double* copy;

  [[nodiscard]] CCNN_HD double term(Index i, Index slab) const { return sums[slab * length + i]; }
  CCNN_HD void store(Index i, double sum) const {
    own[i] = copy[i] = sum;
    if (i == 0) own[length] = copy[length] = rows;
  }
};

/// Two alike rows, so that one can be summed across processes. Each holds the first sum of every
/// channel, then the second of every channel, and last the number of terms.
template <Backend B, class Terms>
Out<B, double, 2> sum_channels(Shape<4> shape, Terms const& terms, Workspace<B>& memory) {
  constexpr bool in_tiles = IsGpu<B>;
  B& backend = memory.backend();
  Index const channels = shape[3];
  Index const rows = shape.size() / channels;
  auto const totals = memory.template take<double>(2, 2 * channels + 1);

  using Tiles = SumSlabTiles<Terms>;
  constexpr Index blocks_to_fill_a_gpu = 2048;
  Index const tiles = divide_up(channels, Tiles::width);
  Index const slab_rows =
      in_tiles ? std::max<Index>(4 * Tiles::slices, rows * tiles / blocks_to_fill_a_gpu) : 256;
  Index const count = divide_up(rows, slab_rows);
  Workspace scratch(backend);
  double* const sums = scratch.template take<double>(count, 2, channels).data();
  Slabs<Terms> const slabs{terms, rows, channels, slab_rows, sums};
  if constexpr (in_tiles) {
    backend.for_each_team({count * tiles, Tiles::workers, Tiles::shared_bytes}, Tiles{slabs});
  } else {
    backend.for_each_team({count}, SumSlabs<Terms>{slabs});
  }
  backend.reduce(
      2 * channels, count,
      AddSlabs{sums, 2 * channels, static_cast<double>(rows), totals[0].data(), totals[1].data()});
  return totals;
}

}  // namespace ccnn::detail
