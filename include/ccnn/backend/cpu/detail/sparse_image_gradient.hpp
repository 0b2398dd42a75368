// dX[patch] = Σ over the filters that the patch won of gradient · W[filter].
#pragma once

#include "ccnn/backend/cpu/detail/padded_image.hpp"
#include "ccnn/backend/cpu/detail/prefetcher.hpp"
#include "ccnn/backend/cpu/detail/sparse_terms.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
class SparseImageGradient {
  static constexpr int width = simd::width<T>;

 public:
  static Index value_count(ConvGeometry const& g) {
    return PaddedImage<T>::size(g) + PackedFilterLayout<T>(g).bank_size;
  }
  static Index offset_count(ConvGeometry const& g) { return lists(g) + 1; }
  static Index term_count(ConvGeometry const& g) { return Index{lists(g)} * g.filters; }

  SparseImageGradient(ConvGeometry const& geometry, T* values, int* offsets, SparseTerm<T>* terms)
      : g_(geometry),
        layout_(g_),
        sums_(g_, values),
        weights_(values + PaddedImage<T>::size(g_)),
        list_starts_(offsets),
        terms_(terms) {
    std::fill_n(weights_, layout_.bank_size, T{0});
  }

  void load_filters(T const* weights) const {
    for (Index row = 0; row < g_.filters * g_.kernel; ++row)
      std::copy_n(weights + row * layout_.run, layout_.run, weights_ + layout_.row(row));
  }

  void write(PooledGradient<T> gradient, T* image_gradient) const {
    sums_.clear();
    Prefetcher ahead(image_gradient, g_.image_size());
    for (int column = 0; column < g_.pooled_width(); ++column) {
      list_terms(gradient, column);
      for_each_pack_group(layout_.row_packs, [&]<int Packs>(int first, int count) {
        for (int x = 2 * column; x < 2 * column + 2; ++x) add_column<Packs>(x, first, count, ahead);
      });
    }
    sums_.write(image_gradient);
  }

 private:
  /// One for each position in two columns of the output, column by column.
  static int lists(ConvGeometry const& g) { return 4 * g.pooled_height(); }

  /// A term's index is the row of the bank that would meet the image's first row.
  void list_terms(PooledGradient<T> gradient, int column) const {
    int const filters = g_.filters;
    int const height = 2 * g_.pooled_height();
    int const down = g_.stride;
    Index const pitch = Index{g_.pooled_width()} * filters;
    int* const ends = list_starts_;
    for (int list = 0; list < 2 * height; ++list) ends[list] = list * filters;
    int const list_of[no_winner + 1]{0, height, 1, height + 1, 0};
    for (int filter = 0; filter < filters; ++filter) {  // Outside, so no step waits for the last.
      int const row = filter * g_.kernel;
      Index i = Index{column} * filters + filter;
      for (int y = 0; y < height; y += 2, i += pitch) {
        int const winner = gradient.winners[i];
        T const value = gradient.values[i];
        int& end = ends[y + list_of[winner]];
        terms_[end] = {value, row - (y + winner / 2) * down};
        end += static_cast<int>(winner != no_winner) & static_cast<int>(is_nonzero(value));
      }
    }
    // With the gaps closed, the terms that meet a row of the image are in one run.
    int start = 0;
    for (int list = 0; list < 2 * height; ++list) {
      int const count = std::exchange(ends[list], start) - list * filters;
      std::memmove(terms_ + start, terms_ + list * filters,
                   sizeof *terms_ * static_cast<unsigned>(count));
      start += count;
    }
    ends[2 * height] = start;
  }

  /// Adds some packs of the patches of one column of the output, a row of the image at a time.
  template <int Packs>
  void add_column(int x, int first, int count, Prefetcher& ahead) const {
    int const height = 2 * g_.pooled_height();
    int const* const starts = list_starts_ + x % 2 * height;
    T* const target = sums_.data() + x * g_.stride * g_.channels + first * width;
    for (int row = g_.padding, top = 0, bottom = 0; row < g_.padding + g_.height; ++row) {
      while (bottom < height && bottom * g_.stride <= row) ++bottom;
      while (top < bottom && top * g_.stride + g_.kernel <= row) ++top;
      ahead.advance();
      // The padding of a filter's rows adds zeros.
      add_terms<Packs>(terms_ + starts[top], terms_ + starts[bottom],
                       weights_ + layout_.row(row) + first * width, layout_.row(1), count,
                       [to = target + row * sums_.pitch()](int j) { return to + j * width; });
    }
  }

  ConvGeometry g_;
  PackedFilterLayout<T> layout_;
  PaddedImage<T> sums_;
  T* weights_;
  int* list_starts_;  ///< (lists + 1), into the terms
  SparseTerm<T>* terms_;
};

}  // namespace ccnn::detail::inline CCNN_ISA
