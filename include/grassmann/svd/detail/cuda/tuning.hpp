// TopK on a GPU: a team is one block, and the Gram matrix stays in its shared memory where it fits,
// which for float on an H100 is up to a side of about 270.
#pragma once

#include "ccnn/backend/detail/team_memory.hpp"
#include "grassmann/svd/detail/cuda/bisection.hpp"
#include "grassmann/svd/detail/cuda/householder.hpp"

namespace grassmann::detail {

template <Real W>
struct WorkerLanes {
  using Scalar = W;
  using Vector = W;
  static constexpr int width = 1;
  static constexpr int slices = 16;
  static constexpr int group = 1;

  CCNN_HD static W load(W const* source) { return *source; }
  CCNN_HD static void store(W* target, W value) { *target = value; }
  CCNN_HD static W counting_from(int first) { return static_cast<W>(first); }
};

template <Real W>
struct BlockRemoval {
  CCNN_HD BlockRemoval(auto& /*memory*/, int /*k*/) {}

  CCNN_HD static void run(auto& team, View<W, 2> const& kept, auto const& block) {
    for (int j = 0; j < kept.extent(1); ++j) {
      block.deflate(team, static_cast<int>(kept.extent(0)),
                    [column = kept.data() + j, pitch = kept.stride(0)](int row) {
                      return column[row * pitch];
                    });
    }
  }
};

template <Real W>
struct BlockBasisChange {
  using Layout = ReflectorLayout<1>;
  int side;
  W* staged;

  CCNN_HD BlockBasisChange(auto& memory, int size)
      : side(size), staged(memory.template take<W>(Layout::size(size))) {}

  CCNN_HD void run(auto& team, W const* reflectors, auto const& block, bool transposed) const {
    team.each(Layout::size(side), [&](int i) { staged[i] = reflectors[i]; });
    for (int step = 0; step < side; ++step) {
      int const length = transposed ? side - step : step + 1;
      block.deflate(team, length,
                    [u = staged + Layout::vector(length)](int row) { return u[row]; });
    }
  }
};

template <Real W>
class BlockFrontEnd {
 public:
  CCNN_HD BlockFrontEnd(auto& memory, int side, Index /*depth*/, int /*k*/)
      : mean_(memory.template take<W>(side)),
        matrix_(memory, side),
        gram_(stage_in<BlockGram<W>>(memory, matrix_)),
        householder_(stage_in<BlockHouseholder<W>>(memory, matrix_)) {}

  template <Real T, class Space>
  CCNN_HD Reduction<W> run(auto& team, View<T const, 2, Space> map, bool is_symmetric,
                           Tridiagonal<W> const& t, W* reflectors) const {
    Reduction<W> reduction = is_symmetric ? load(team, map) : gram_.run(team, map, mean_);
    if (reduction.scale != 0)
      reduction.spike =
          static_cast<W>(map.extent(1)) * householder_.run(team, mean_, t, reflectors);
    return reduction;
  }

 private:
  CCNN_HD Reduction<W> load(auto& team, auto const& symmetric) const {
    int const side = matrix_.side;
    team.each(side, [&](int i) { mean_[i] = 0; });
    team.each(4, matrix_.tiles, [&](int row, int tile) {
      int const block_row = matrix_.block_row_of(tile);
      int const i = 4 * block_row + row;
      int const first = 4 * (tile - matrix_.tiles_before(block_row));
      Quad<W> entries{};
      for (int lane = 0; lane < 4 && i < side && first + lane < side; ++lane)
        entries.lane[lane] = static_cast<W>(symmetric(i, first + lane));
      matrix_.row_of(tile, row) = entries;
    });
    return {.scale = 1};
  }

  W* mean_;
  TiledSymmetric<W> matrix_;
  BlockGram<W> gram_;
  BlockHouseholder<W> householder_;
};

template <class B>
struct TopKTuning<BlockTuning, B> {
  template <Real W>
  using Lanes = WorkerLanes<W>;
  template <Real W>
  using Eigenvalues = Bisection<W>;
  template <Real W>
  using SeparateVectors = ByInverseIteration;
  template <Real W>
  using FrontEnd = BlockFrontEnd<W>;
  template <Real W>
  using BasisChange = BlockBasisChange<W>;
  template <Real W>
  using Removal = BlockRemoval<W>;
  /// With more, each has too few registers and spills.
  template <Real W>
  static constexpr int most_workers = std::same_as<W, float> ? 512 : 384;

  static int decompose_workers(int side) { return std::clamp(4 * side, 128, 512); }
  static int resolve_workers(int k) { return std::max(128, k * WorkerLanes<float>::slices); }
};

}  // namespace grassmann::detail
