// Direct convolution: a matrix product whose rows are read in place, since one row of a
// channels-last patch is contiguous. The output is written once, with its bias, addend and ReLU.
#pragma once

#include "ccnn/backend/cpu/backend.hpp"
#include "ccnn/backend/cpu/detail/filter_panel.hpp"
#include "ccnn/backend/cpu/detail/lookahead.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// A method for convolve_by_panels(), whose blocks are of output positions.
template <Real T>
class DirectConvolution {
  using Panel = FilterPanel<T>;
  using Pack = simd::Pack<T>;
  using Span = typename Lookahead<T>::Span;
  static constexpr Index most_positions = 16 * Panel::rows;  ///< They stay in the cache together.
  static constexpr Index slab = 512;  ///< The most taps of a panel that they go through at a time.

 public:
  static int panels(ConvGeometry const& g) { return Panel::count(g); }
  static Index panel_size(ConvGeometry const& g) { return Panel::size(g); }
  static Index packing_room(ConvGeometry const& /*g*/) { return 0; }
  static void pack(FusedConvCall<T> const& call, int index, T* panel, T* /*room*/) {
    Panel::pack(call, index, panel);
  }

  DirectConvolution(FusedConvCall<T> const& call, Workspace<Cpu>& scratch)
      : call_(call),
        g_(call.geometry),
        run_(Index{g_.kernel} * g_.channels),
        positions_(call.samples * g_.out_height() * g_.out_width()),
        block_(Panel::even_block(positions_, most_positions)) {
    int const threads = scratch.backend().threads();
    auto const zeros = scratch.take<T>(run_);
    std::fill_n(zeros.data(), run_, T{0});
    zeros_ = zeros.data();
    // For the largest block, so that a tree's node needs no more when it is sent more samples.
    starts_ = scratch.take<T const*>(threads, g_.kernel, most_positions);
    edges_ = scratch.take<T>(threads, g_.padding > 0 ? most_positions * g_.taps() : 0);
    sums_ = scratch.take<T>(threads, most_positions, Panel::filters);
    spans_ = scratch.take<Span>(threads, 3 * most_positions);
  }

  [[nodiscard]] Index blocks() const { return divide_up(positions_, block_); }

  /// Finds where each row of each patch starts. Only one that reaches into the padding is copied.
  void enter(Index block, int part) const {
    Index const count = count_in(block);
    T* edge = edges_[part].data();
    Corner corner = corner_of(block * block_);
    for (Index i = 0; i < count; ++i, step(corner)) {
      int const first = std::clamp(-corner.x, 0, g_.kernel);
      int const end = std::clamp(g_.width - corner.x, first, g_.kernel);
      for (int ky = 0; ky < g_.kernel; ++ky) {
        T const*& start = starts_(part, ky, i);
        int const y = corner.y + ky;
        if (y < 0 || y >= g_.height || first == end) {
          start = zeros_;
          continue;
        }
        start = pixel(corner.sample, y, corner.x + first);
        if (end - first == g_.kernel) continue;
        std::fill_n(edge, run_, T{0});
        std::copy_n(start, (end - first) * g_.channels, edge + first * g_.channels);
        start = std::exchange(edge, edge + run_);
      }
    }
    for (int ky = 0; ky < g_.kernel; ++ky)  // The rest of the last tile is computed, not written.
      std::fill_n(&starts_(part, ky, 0) + count, block_ - count, zeros_);
  }

  void multiply(Index block, int index, T const* panel, T const* next_panel, int part) const {
    Index const count = count_in(block);
    Index const tiles = divide_up(count, Panel::rows);
    // Shallow filters go in one piece, and deep ones in slabs of one row of the kernel.
    int const kernel_rows = run_ < slab / 2 ? g_.kernel : 1;
    Index const depth = round_up(divide_up(run_, divide_up(run_, slab)), Panel::stride);
    Span room{};
    Job job{.weights = Lookahead<T>(&room), .features = Lookahead<T>(&spans_(part, 0))};
    job.biases = panel + Index{g_.taps()} * Panel::filters;
    job.filters = Panel::present(g_, index);
    job.kernel_rows = kernel_rows;
    look_beyond(block, index, job.features);
    job.features.pace(tiles * g_.kernel * (run_ / Panel::stride));
    for (int ky = 0; ky < g_.kernel; ky += kernel_rows) {
      for (job.first = 0; job.first < run_; job.first += depth) {
        job.depth = std::min(depth, run_ - job.first);
        job.panel = panel + (ky * run_ + job.first) * Panel::filters;
        T const* const after = job.panel + kernel_rows * job.depth * Panel::filters;
        job.opens = job.panel == panel;
        job.closes = after == job.biases;
        job.weights.clear();
        if (!job.closes) {
          job.weights.add(after, std::min(depth * Panel::filters, job.biases - after));
        } else if (next_panel != nullptr) {
          job.weights.add(next_panel, kernel_rows * std::min(depth, run_) * Panel::filters);
        }
        job.weights.pace(tiles * kernel_rows * (job.depth / Panel::stride));
        for (Index row = 0; row < count; row += Panel::rows) {
          multiply_rows(job, &starts_(part, ky, row), &sums_(part, row, 0),
                        output_at(block * block_ + row, index), count - row);
        }
      }
    }
  }

 private:
  /// Of a patch. It lies outside the image where the patch begins in the padding.
  struct Corner {
    Index sample;
    int y, x;
  };

  /// One slab of one panel.
  struct Job {
    Lookahead<T> weights;
    Lookahead<T> features;
    T const* panel = nullptr;
    T const* biases = nullptr;
    Index first = 0;  ///< In a row of the patch.
    Index depth = 0;
    int kernel_rows = 0;
    int filters = 0;
    bool opens = false;
    bool closes = false;
  };

  [[nodiscard]] Index count_in(Index block) const {
    return std::min(block_, positions_ - block * block_);
  }

  [[nodiscard]] Corner corner_of(Index position) const {
    Index const line = position / g_.out_width();
    return {line / g_.out_height(),
            static_cast<int>(line % g_.out_height()) * g_.stride - g_.padding,
            static_cast<int>(position % g_.out_width()) * g_.stride - g_.padding};
  }

  void step(Corner& corner) const {
    corner.x += g_.stride;
    if (corner.x + g_.kernel <= g_.width + g_.padding) return;
    corner.x = -g_.padding;
    corner.y += g_.stride;
    if (corner.y + g_.kernel <= g_.height + g_.padding) return;
    corner.y = -g_.padding;
    ++corner.sample;
  }

  [[nodiscard]] T const* pixel(Index sample, int y, int x) const {
    return call_.input + ((sample * g_.height + y) * g_.width + x) * g_.channels;
  }

  [[nodiscard]] Index output_at(Index position, int index) const {
    return position * g_.filters + index * Panel::filters;
  }

  /// What the next call of multiply() will touch for the first time.
  void look_beyond(Index block, int index, Lookahead<T>& features) const {
    if (++index == Panel::count(g_)) {
      index = 0;
      if (++block == blocks()) return;
      look_at_input(block, features);
    }
    for (Index i = 0; i < count_in(block); ++i) {
      Index const at = output_at(block * block_ + i, index);
      features.add(call_.output + at, Panel::present(g_, index));
      if (call_.addend != nullptr) features.add(call_.addend + at, Panel::present(g_, index));
    }
  }

  void look_at_input(Index block, Lookahead<T>& features) const {
    auto const nearest = [&](Corner const& corner, int down, int right) {
      return pixel(corner.sample, std::clamp(corner.y + down, 0, g_.height - 1),
                   std::clamp(corner.x + right, 0, g_.width - 1));
    };
    Corner corner = corner_of(block * block_);
    if (g_.kernel == 1) {
      for (Index i = 0; i < count_in(block); ++i, step(corner))
        features.add(nearest(corner, 0, 0), g_.channels);
      return;
    }
    // The rows above these were read for the block before.
    T const* const start = nearest(corner, std::max(0, g_.kernel - g_.stride), 0);
    Corner const last = corner_of(block * block_ + count_in(block) - 1);
    T const* const end = nearest(last, g_.kernel - 1, g_.kernel - 1) + g_.channels;
    features.add(start, std::min(end - start, block_ * g_.taps()));
  }

  /// Inlined, it would lose the registers that hold its rows' addresses.
  __attribute__((noinline)) void multiply_rows(Job& job, T const* const* starts, T* sums, Index at,
                                               Index positions) const {
    Pack tile[Panel::rows][Panel::packs];
    auto const for_each_pack = [&](auto const& visit) __attribute__((always_inline)) {
      CCNN_UNROLL
      for (int i = 0; i < Panel::rows; ++i) {
        CCNN_UNROLL
        for (int j = 0; j < Panel::packs; ++j) visit(i, j * Panel::width, tile[i][j]);
      }
    };
    T const* const so_far = job.opens ? job.biases : sums;
    int const pitch = job.opens ? 0 : Panel::filters;
    for_each_pack([&](int i, int lane, Pack& sum) { sum = simd::load(so_far + i * pitch + lane); });
    for (int ky = 0; ky < job.kernel_rows; ++ky) {
      Panel::multiply(starts + ky * most_positions, job.first,
                      job.panel + ky * run_ * Panel::filters, job.depth, tile, [&] {
                        job.weights.advance();
                        job.features.advance();
                      });
    }
    typename Panel::Output const output{call_.output, call_.addend, call_.relu};
    Index const filters = g_.filters;
    if (job.closes && positions >= Panel::rows && job.filters == Panel::filters) {
      return for_each_pack([&](int i, int lane, Pack& sum) {
        output.write(at + i * filters + lane, sum, Panel::width);
      });
    }
    for_each_pack(
        [&](int i, int lane, Pack& sum) { simd::store(sums + i * Panel::filters + lane, sum); });
    if (!job.closes) return;
    for (Index i = 0; i < std::min<Index>(positions, Panel::rows); ++i) {
      for (int lane = 0; lane < job.filters; lane += Panel::width) {
        output.write(at + i * filters + lane, simd::load(sums + i * Panel::filters + lane),
                     job.filters - lane);
      }
    }
  }

  FusedConvCall<T> call_;
  ConvGeometry g_;
  Index run_;  ///< The values in one row of a patch.
  Index positions_;
  Index block_;
  T const* zeros_ = nullptr;
  View<T const*, 3> starts_;  ///< (threads, kernel, block)
  View<T, 2> edges_;
  View<T, 3> sums_;  ///< (threads, block, filters of a panel), from one slab to the next
  View<Span, 2> spans_;
};

}  // namespace ccnn::detail::inline CCNN_ISA
