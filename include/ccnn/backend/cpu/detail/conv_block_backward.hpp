// One thread's part of the fused block's backward pass, a sample at a time.
#pragma once

#include <optional>

#include "ccnn/backend/cpu/detail/quad_filter_gradients.hpp"
#include "ccnn/backend/cpu/detail/sparse_filter_gradients.hpp"
#include "ccnn/backend/cpu/detail/sparse_image_gradient.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
class ConvBlockBackwardThread {
 public:
  using Term = SparseTerm<T>;

  struct Scratch {
    T* values;
    int* offsets;
    Term* terms;
  };

  static Index value_count(ConvGeometry const& g) {
    return PaddedImage<T>::size(g) + SparseImageGradient<T>::value_count(g) +
           (QuadImage<T>::suits(g) ? QuadFilterGradients<T>::value_count(g)
                                   : SparseFilterGradients<T>::value_count(g));
  }
  static Index offset_count(ConvGeometry const& g) {
    return round_up(g.cells() + SparseImageGradient<T>::offset_count(g) +
                        SparseFilterGradients<T>::offset_count(g),
                    Index{16});
  }
  static Index term_count(ConvGeometry const& g) {
    return round_up(std::max(Index{g.cells()} * g.filters, SparseImageGradient<T>::term_count(g)),
                    Index{16});
  }

  ConvBlockBackwardThread(ConvBlockBackward<T> const& call, Scratch scratch)
      : call_(call),
        g_(call.geometry),
        layout_(g_),
        image_(g_, scratch.values),
        cell_offsets_(scratch.offsets),
        image_gradient_(g_, scratch.values + PaddedImage<T>::size(g_), cell_offsets_ + g_.cells(),
                        scratch.terms) {
    for (int cell = 0; cell < g_.cells(); ++cell) cell_offsets_[cell] = image_.cell_offset(cell);
    T* const values =
        image_.data() + PaddedImage<T>::size(g_) + SparseImageGradient<T>::value_count(g_);
    int* const offsets = cell_offsets_ + g_.cells() + SparseImageGradient<T>::offset_count(g_);
    if (QuadImage<T>::suits(g_)) {
      by_quads_.emplace(g_, values);
    } else {
      by_terms_.emplace(g_, values, offsets, scratch.terms);
    }
  }

  /// Adds the filter gradients of node j to the bank at banks + j · bank_size.
  void run(Index begin, Index end, T* banks) const {
    Index const outputs = Index{g_.cells()} * g_.filters;
    int loaded_node = -1;
    for (Index position = begin; position < end; ++position) {
      Index const sample = call_.routes.sample(position);
      Index const next = call_.routes.sample(std::min(position + 1, end - 1));
      int const node = call_.routes.node(sample);
      PooledGradient<T> const gradient{call_.output_gradient + sample * outputs,
                                       call_.winners + sample * outputs};
      T* const bank = banks + node * layout_.bank_size;

      image_.read(call_.input + sample * g_.image_size());
      if (by_terms_)
        by_terms_->add(image_, gradient, bank,
                       {call_.input + next * g_.image_size(), g_.image_size()});
      if constexpr (has_quad_kernels<T>) {
        if (by_quads_) {
          by_quads_->add(image_, cell_offsets_, gradient,
                         {call_.output_gradient + next * outputs, outputs});
          if (position + 1 == end || call_.routes.node(next) != node)
            by_quads_->move_sums(layout_, bank);
        }
      }

      if (call_.input_gradient == nullptr) continue;
      if (std::exchange(loaded_node, node) != node)
        image_gradient_.load_filters(call_.filters.weights[node]);
      image_gradient_.write(gradient, call_.input_gradient + sample * g_.image_size());
    }
  }

 private:
  ConvBlockBackward<T> const& call_;
  ConvGeometry g_;
  PackedFilterLayout<T> layout_;
  PaddedImage<T> image_;
  int* cell_offsets_;
  SparseImageGradient<T> image_gradient_;
  std::optional<QuadFilterGradients<T>> by_quads_;
  std::optional<SparseFilterGradients<T>> by_terms_;
};

}  // namespace ccnn::detail::inline CCNN_ISA
