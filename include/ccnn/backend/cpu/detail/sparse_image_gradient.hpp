// dX[patch] = Σ over the filters that the patch won of gradient · W[filter].
#pragma once

#include "ccnn/backend/cpu/detail/padded_image.hpp"
#include "ccnn/backend/cpu/detail/prefetcher.hpp"
#include "ccnn/backend/cpu/detail/sparse_terms.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
class SparseImageGradient {
  static constexpr int width = simd::width<T>;
  static constexpr int lists = no_winner + 1;  ///< For each cell. The last takes what is dropped.

 public:
  /// The cells whose terms are listed at a time. A part of the filters stays in cache for them all.
  static constexpr int batch_of_cells = 32;

  static Index value_count(ConvGeometry const& g) {
    return PaddedImage<T>::size(g) + PackedFilterLayout<T>(g).bank_size;
  }
  static Index offset_count(ConvGeometry const& g) { return PackedFilterLayout<T>(g).packs; }
  static Index term_count(ConvGeometry const& g) {
    return Index{batch_of_cells} * lists * g.filters;
  }

  SparseImageGradient(ConvGeometry const& geometry, T* values, int* offsets, SparseTerm<T>* terms)
      : g_(geometry),
        layout_(g_),
        sums_(g_, values),
        weights_(values + PaddedImage<T>::size(g_)),
        pack_offsets_(offsets),
        terms_(terms) {
    for (int pack = 0; pack < layout_.packs; ++pack) {
      pack_offsets_[pack] =
          pack / layout_.row_packs * sums_.pitch() + pack % layout_.row_packs * width;
    }
    std::fill_n(weights_, layout_.bank_size, T{0});
  }

  void load_filters(T const* weights) const {
    for (Index row = 0; row < g_.filters * g_.kernel; ++row)
      std::copy_n(weights + row * layout_.run, layout_.run, weights_ + layout_.row(row));
  }

  /// `cell_offsets` are those of a PaddedImage.
  void write(PooledGradient<T> gradient, int const* cell_offsets, T* image_gradient) const {
    sums_.clear();
    Prefetcher ahead(image_gradient, g_.image_size());
    Index const filters = g_.filters;
    for (int first_cell = 0; first_cell < g_.cells(); first_cell += batch_of_cells) {
      int const cells = std::min(batch_of_cells, g_.cells() - first_cell);
      SparseTerm<T>* ends[batch_of_cells * lists];
      list_terms(gradient, first_cell, cells, ends);
      for_each_pack_group(layout_.packs, [&]<int Packs>(int first, int count) {
        // Position by position, so that a sum seldom waits for an overlapping one to be stored.
        for (int position = 0; position < 4; ++position) {
          T* const corner = sums_.data() + sums_.position_offset(position);
          for (int cell = 0; cell < cells; ++cell) {
            int const list = cell * lists + position;
            ahead.advance();
            // The padding of a filter's rows adds zeros.
            add_terms<Packs>(terms_ + list * filters, ends[list], weights_ + first * width,
                             layout_.size, count, corner + cell_offsets[first_cell + cell],
                             pack_offsets_ + first);
          }
        }
      });
    }
    sums_.write(image_gradient);
  }

 private:
  void list_terms(PooledGradient<T> gradient, int first_cell, int cells,
                  SparseTerm<T>** ends) const {
    Index const filters = g_.filters;
    for (int list = 0; list < cells * lists; ++list) ends[list] = terms_ + list * filters;
    for (int filter = 0; filter < filters; ++filter) {  // Outside, so no step waits for the last.
      for (int cell = 0; cell < cells; ++cell) {
        Index const i = (first_cell + cell) * filters + filter;
        int const position = gradient.winners[i];
        SparseTerm<T>*& end = ends[cell * lists + position];
        *end = {gradient.values[i], filter};
        end += static_cast<int>(is_nonzero(gradient.values[i]));
      }
    }
  }

  ConvGeometry g_;
  PackedFilterLayout<T> layout_;
  PaddedImage<T> sums_;
  T* weights_;
  int* pack_offsets_;     ///< From a patch's corner to each of its packs.
  SparseTerm<T>* terms_;  ///< (cells, lists, filters)
};

}  // namespace ccnn::detail::inline CCNN_ISA
