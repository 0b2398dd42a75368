// dW[filter] += Σ over the filter's winners of gradient · patch.
#pragma once

#include "ccnn/backend/cpu/detail/padded_image.hpp"
#include "ccnn/backend/cpu/detail/prefetcher.hpp"
#include "ccnn/backend/cpu/detail/sparse_terms.hpp"

namespace ccnn::detail::inline CCNN_ISA {

template <Real T>
class SparseFilterGradients {
  static constexpr int width = simd::width<T>;

 public:
  static Index value_count(ConvGeometry const& g) {
    return (Index{2} * g.pooled_width() * g.padded_height() * strip_packs(g) + 1) * width;
  }
  static Index offset_count(ConvGeometry const& g) {
    return g.cells() + PackedFilterLayout<T>(g).packs + g.filters + 1;
  }

  SparseFilterGradients(ConvGeometry const& geometry, T* values, int* offsets, SparseTerm<T>* terms)
      : g_(geometry),
        layout_(g_),
        strips_(values),
        cell_rows_(offsets),
        bank_offsets_(cell_rows_ + g_.cells()),
        list_starts_(bank_offsets_ + layout_.packs),
        terms_(terms) {
    std::fill_n(strips_, value_count(g_), T{0});
    for (int cell = 0; cell < g_.cells(); ++cell)
      cell_rows_[cell] = strip_row(cell / g_.pooled_width() * 2, cell % g_.pooled_width() * 2);
  }

  void add(PaddedImage<T> const& image, PooledGradient<T> gradient, T* bank,
           Prefetcher ahead) const {
    list_terms(gradient, bank + g_.filters * layout_.size);
    for (int column = 0, packs = 0, left = divide_up(layout_.row_packs, strip_packs(g_)); left > 0;
         column += packs, --left) {
      packs = divide_up(layout_.row_packs - column, left);
      cut_strips(image, column, packs);
      for (int j = 0; j < g_.kernel * packs; ++j)
        bank_offsets_[j] = static_cast<int>(layout_.row(j / packs)) + (column + j % packs) * width;
      for_each_pack_group(g_.kernel * packs, [&]<int Packs>(int first, int count) {
        for (int filter = 0; filter < g_.filters; ++filter) {
          ahead.advance();
          add_terms<Packs>(terms_ + list_starts_[filter], terms_ + list_starts_[filter + 1],
                           strips_ + first * width, packs * width, count,
                           [to = bank + filter * layout_.size,
                            offsets = bank_offsets_ + first](int j) { return to + offsets[j]; });
        }
      });
    }
  }

 private:
  /// The most packs of a patch's row that are taken at a time.
  static int strip_packs(ConvGeometry const& g) {
    return std::clamp(most_summed_packs / g.kernel, 1, PackedFilterLayout<T>(g).row_packs);
  }

  /// The row of the strips at which the patch of an output position starts.
  [[nodiscard]] int strip_row(int y, int x) const { return x * g_.padded_height() + y * g_.stride; }

  void list_terms(PooledGradient<T> gradient, T* bias_gradients) const {
    int const rows[no_winner + 1]{0, strip_row(0, 1), strip_row(1, 0), strip_row(1, 1), 0};
    Index const filters = g_.filters;
    int const cells = g_.cells();
    SparseTerm<T>* term = terms_;
    list_starts_[0] = 0;
    for (int filter = 0; filter < filters; ++filter) {
      SparseTerm<T> const* const first = term;
      for (int cell = 0; cell < cells; ++cell) {  // Branch-free: half of the terms are dropped.
        int const winner = gradient.winners[cell * filters + filter];
        T const value = gradient.values[cell * filters + filter];
        *term = {value, cell_rows_[cell] + rows[winner]};
        term += static_cast<int>(winner != no_winner) & static_cast<int>(is_nonzero(value));
      }
      list_starts_[filter + 1] = static_cast<int>(term - terms_);
      T sum = 0;
      for (SparseTerm<T> const* kept = first; kept != term; ++kept) sum += kept->gradient;
      bias_gradients[filter] += sum;
    }
  }

  /// Copies some packs of the patches' rows into a strip for each column of the output. There, a
  /// patch is aligned and in one piece, and all of them fit in the level-1 cache.
  void cut_strips(PaddedImage<T> const& image, int column, int packs) const {
    Index const pitch = image.pitch();
    Index const row_size = Index{packs} * width;
    int const height = g_.padded_height();
    for (int x = 0; x < 2 * g_.pooled_width(); ++x) {
      for (int j = 0; j < packs; ++j) {
        T const* const source = image.data() + x * g_.stride * g_.channels + (column + j) * width;
        T* const target = strips_ + strip_row(0, x) * row_size + j * width;
        for (int y = 0; y < height; ++y)
          simd::store(target + y * row_size, simd::load(source + y * pitch));
      }
    }
  }

  ConvGeometry g_;
  PackedFilterLayout<T> layout_;
  T* strips_;  ///< (columns of the output, rows of the image, packs)
  int* cell_rows_;
  int* bank_offsets_;
  int* list_starts_;  ///< (filters + 1), into the terms
  SparseTerm<T>* terms_;
};

}  // namespace ccnn::detail::inline CCNN_ISA
