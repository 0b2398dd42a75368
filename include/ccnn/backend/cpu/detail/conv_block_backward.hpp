// The fused block's gradients. At most one of a cell's four positions has any, so the kernel lists
// the winners and visits only their patches. The lanes run along a patch's rows.
#pragma once

#include <algorithm>
#include <cstdint>

#include "ccnn/backend/cpu/backend.hpp"
#include "ccnn/backend/cpu/detail/padded_image.hpp"

namespace ccnn::detail::inline CCNN_ISA {

/// A filter as whole packs: each of its rows is padded, so that a pack is one load from an image.
template <Real T>
struct PackedFilterLayout {
  explicit PackedFilterLayout(ConvGeometry const& g)
      : run(g.kernel * g.channels),
        row_packs(divide_up(run, simd::width<T>)),
        packs(g.kernel * row_packs),
        size(Index{packs} * simd::width<T>),
        bank_size(g.filters * size + round_up(g.filters, simd::width<T>)) {}

  /// Where a bank holds one row of one filter. The biases follow the last filter.
  [[nodiscard]] Index row(Index filter_row) const {
    return filter_row * row_packs * simd::width<T>;
  }

  int run;
  int row_packs;
  int packs;
  Index size;
  Index bank_size;
};

template <Real T>
class ConvBlockBackwardThread {
  using Pack = simd::Pack<T>;
  static constexpr int width = simd::width<T>;
  static constexpr int most_packs = 9;  ///< With as many addresses, they fit in 16 registers.

 public:
  /// A winner's gradient, and the offset of its patch or of its filter.
  struct Term {
    T gradient;
    int offset;
  };

  struct Scratch {
    T* values;
    int* offsets;
    Term* terms;
  };

  static Index value_count(ConvGeometry const& g) {
    return 2 * PaddedImage<T>::size(g) + PackedFilterLayout<T>(g).bank_size;
  }
  static Index offset_count(ConvGeometry const& g) {
    return round_up(g.cells() + PackedFilterLayout<T>(g).packs, 16);
  }
  static Index term_count(ConvGeometry const& g) {
    return round_up(std::max(g.cells(), (no_winner + 1) * g.filters), 16);
  }

  ConvBlockBackwardThread(ConvBlockBackward<T> const& call, Scratch scratch)
      : call_(call),
        g_(call.geometry),
        layout_(g_),
        image_(g_, scratch.values),
        image_gradient_(g_, scratch.values + PaddedImage<T>::size(g_)),
        weights_(scratch.values + 2 * PaddedImage<T>::size(g_)),
        cell_offsets_(scratch.offsets),
        pack_offsets_(scratch.offsets + g_.cells()),
        terms_(scratch.terms) {
    for (int cell = 0; cell < g_.cells(); ++cell) cell_offsets_[cell] = image_.cell_offset(cell);
    for (int position = 0; position < 4; ++position) {
      position_offsets_[position] = image_.position_offset(position);
    }
    for (int pack = 0; pack < layout_.packs; ++pack) {
      pack_offsets_[pack] =
          pack / layout_.row_packs * image_.pitch() + pack % layout_.row_packs * width;
    }
    std::fill_n(weights_, layout_.bank_size, T{0});
  }

  /// Adds the filter gradients of node j to the bank at banks + j · bank_size.
  void run(Index begin, Index end, T* banks) {
    int loaded_node = -1;
    for (Index position = begin; position < end; ++position) {
      Index const sample = call_.routes.sample(position);
      int const node = call_.routes.node(sample);
      Index const outputs = sample * g_.cells() * g_.filters;
      image_.read(call_.input + sample * g_.image_size());
      add_filter_gradients(call_.output_gradient + outputs, call_.winners + outputs,
                           banks + node * layout_.bank_size);
      if (call_.input_gradient == nullptr) continue;
      if (std::exchange(loaded_node, node) != node) load_filters(node);
      compute_image_gradient(call_.output_gradient + outputs, call_.winners + outputs);
      image_gradient_.write(call_.input_gradient + sample * g_.image_size());
    }
  }

 private:
  void load_filters(int node) {
    for (Index row = 0; row < g_.filters * g_.kernel; ++row) {
      std::copy_n(call_.filters.weights[node] + row * layout_.run, layout_.run,
                  weights_ + layout_.row(row));
    }
  }

  /// Calls body<Packs>(first) over a filter's packs, in groups of nearly equal size.
  CCNN_INLINE void for_each_pack_group(auto const& body) const {
    int const group = divide_up(layout_.packs, divide_up(layout_.packs, most_packs));
    for (int first = 0; first < layout_.packs; first += group) {
      simd::with_constant<most_packs>(std::min(group, layout_.packs - first),
                                      [&]<int Packs>() { body.template operator()<Packs>(first); });
    }
  }

  /// dW[filter] += Σ over the filter's winners of gradient · patch.
  void add_filter_gradients(T const* gradients, std::uint8_t const* winners, T* bank) const {
    int const filters = g_.filters;
    int const cells = g_.cells();
    for (int filter = 0; filter < filters; ++filter) {
      int count = 0;
      for (int cell = 0; cell < cells; ++cell) {  // Branch-free: half of the terms are dropped.
        int const winner = winners[cell * filters + filter];
        T const gradient = gradients[cell * filters + filter];
        terms_[count] = {gradient, cell_offsets_[cell] + position_offsets_[winner]};
        count += static_cast<int>(winner != no_winner) & static_cast<int>(gradient != 0);
      }
      if (count == 0) continue;
      T bias_gradient = 0;
      for_each_pack_group([&]<int Packs>(int first) {
        T const* sources[Packs];
        CCNN_UNROLL
        for (int j = 0; j < Packs; ++j) sources[j] = image_.data() + pack_offsets_[first + j];
        Pack sums[Packs]{};
        bias_gradient = 0;
        for (Term const* term = terms_; term != terms_ + count; ++term) {
          bias_gradient += term->gradient;
          CCNN_UNROLL
          for (int j = 0; j < Packs; ++j)
            sums[j] += term->gradient * simd::load(sources[j] + term->offset);
        }
        T* const target = bank + filter * layout_.size + first * width;
        CCNN_UNROLL
        for (int j = 0; j < Packs; ++j)
          simd::store(target + j * width, simd::load(target + j * width) + sums[j]);
      });
      bank[filters * layout_.size + filter] += bias_gradient;
    }
  }

  /// dX[patch] += Σ over the filters that the patch won of gradient · W[filter].
  void compute_image_gradient(T const* gradients, std::uint8_t const* winners) const {
    image_gradient_.clear();
    int const filters = g_.filters;
    for (int cell = 0; cell < g_.cells(); ++cell, gradients += filters, winners += filters) {
      int counts[no_winner + 1]{};
      for (int filter = 0; filter < filters; ++filter) {
        int const list = gradients[filter] != 0 ? winners[filter] : no_winner;
        terms_[list * filters + counts[list]++] = {gradients[filter],
                                                   filter * static_cast<int>(layout_.size)};
      }
      for (int position = 0; position < 4; ++position) {
        if (counts[position] == 0) continue;
        Term const* const terms = terms_ + position * filters;
        T* const patch = image_gradient_.data() + cell_offsets_[cell] + position_offsets_[position];
        for_each_pack_group([&]<int Packs>(int first) {
          Pack sums[Packs]{};
          for (Term const* term = terms; term != terms + counts[position]; ++term) {
            T const* const weights = weights_ + term->offset + first * width;
            CCNN_UNROLL
            for (int j = 0; j < Packs; ++j)
              sums[j] += term->gradient * simd::load(weights + j * width);
          }
          CCNN_UNROLL
          for (int j = 0; j < Packs; ++j) {  // The padding of a filter's rows adds zeros.
            T* const target = patch + pack_offsets_[first + j];
            simd::store(target, simd::load(target) + sums[j]);
          }
        });
      }
    }
  }

  ConvBlockBackward<T> const& call_;
  ConvGeometry g_;
  PackedFilterLayout<T> layout_;
  PaddedImage<T> image_;
  PaddedImage<T> image_gradient_;
  T* weights_;
  int* cell_offsets_;
  int* pack_offsets_;  ///< From a patch's corner to each of its packs.
  Term* terms_;
  int position_offsets_[no_winner + 1]{};
};

}  // namespace ccnn::detail::inline CCNN_ISA
