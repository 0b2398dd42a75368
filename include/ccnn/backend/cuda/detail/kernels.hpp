// The team kernels behind a device backend's primitives.
#pragma once

#include "ccnn/backend/concept.hpp"
#include "ccnn/core/detail/divisor.hpp"
#include "ccnn/core/detail/pack.hpp"

namespace ccnn::detail {

template <class Kernel>
struct ElementTeams {
  static constexpr int elements = 256;  ///< For each team.
  Index count;
  Divisor columns;
  Kernel kernel;

  CCNN_HD void operator()(auto& team) const {
    Index const first = team.index() * elements;
    team.each(static_cast<int>(smaller<Index>(elements, count - first)), [&](int i) {
      auto const [row, column] = columns.split(first + i);
      kernel(row, column);
    });
  }
};

template <class Kernel>
using SumOf = decltype(std::declval<Kernel const&>().term(0, 0));

/// A team takes one piece of one output's terms. With no `partial_sums`, that piece is all of them.
template <class Kernel>
struct SumTeams {
  Index terms;
  Divisor pieces;
  SumOf<Kernel>* partial_sums;  ///< (outputs, pieces)
  Kernel kernel;

  CCNN_HD void operator()(auto& team) const {
    auto const at = pieces.split(team.index());
    Index const length = pieces.split(terms + pieces.value() - 1).quotient;
    Index const first = smaller(at.remainder * length, terms);
    auto const total = team.sum(smaller(length, terms - first),
                                [&](Index i) { return kernel.term(at.quotient, first + i); });
    team.once([&] {
      if (partial_sums == nullptr) return kernel.store(at.quotient, total);
      partial_sums[team.index()] = total;
    });
  }
};

template <class Kernel>
struct AddPieces {
  Index pieces;
  SumOf<Kernel> const* partial_sums;
  Kernel kernel;

  CCNN_HD void operator()(auto& team) const {
    auto const total =
        team.sum(pieces, [&](Index i) { return partial_sums[team.index() * pieces + i]; });
    team.once([&] { kernel.store(team.index(), total); });
  }
};

enum class MatrixKind : std::uint8_t { ordinary, zero, non_finite };

/// Copies each matrix's lower triangle for the vendor. Its solvers have failed on zero matrices,
/// and on NaN for a whole batch, so those are replaced by the identity and noted.
template <class Space, Real T>
struct ScreenMatrices {
  View<T const, 3, Space> matrices;
  View<T, 3, Space> copies;
  MatrixKind* kinds;

  CCNN_HD void operator()(auto& team) const {
    auto const source = matrices[team.index()];
    auto const side = static_cast<int>(source.extent(0));
    auto const lower = [&](int i, int j) { return source(larger(i, j), smaller(i, j)); };
    int const worst = team.max(side * side, [&](int at) {
      T const value = lower(at / side, at % side);
      return !is_finite(value) ? 2 : value != 0 ? 1 : 0;
    });
    team.each(side, side, [&](int i, int j) {
      copies(team.index(), i, j) = worst == 1 ? lower(i, j) : i == j ? 1 : 0;
    });
    team.once([&] {
      kinds[team.index()] = worst == 1   ? MatrixKind::ordinary
                            : worst == 0 ? MatrixKind::zero
                                         : MatrixKind::non_finite;
    });
  }
};

/// Picks the top eigenpairs from the vendor's full, rising spectrum.
template <class Space, Real T>
struct TakeTopEigenpairs {
  View<T const, 3, Space> all_vectors;  ///< (n, side, side), one to a row
  View<T const, 2, Space> all_values;
  int const* info;
  MatrixKind const* kinds;
  View<T, 2, Space> values;
  View<T, 3, Space> vectors;

  CCNN_HD void operator()(Index matrix_row, Index j) const {
    Index const side = vectors.extent(1);
    Index const n = matrix_row / side;
    Index const row = matrix_row % side;
    vectors(n, row, j) = all_vectors(n, side - 1 - j, row);
    if (row != 0) return;
    bool const failed = info[n] != 0 || kinds[n] == MatrixKind::non_finite;
    values(n, j) = failed                         ? not_a_number<T>
                   : kinds[n] == MatrixKind::zero ? 0
                                                  : all_values(n, side - 1 - j);
  }
};

/// A sum for each key, of those that sort before it, and then one for each offset.
struct RankKeys {
  std::int32_t const* keys;
  std::int32_t count;
  std::int32_t* order;
  std::int32_t* offsets;

  [[nodiscard]] CCNN_HD std::int32_t term(Index output, Index other) const {
    if (output >= count) return keys[other] < output - count ? 1 : 0;
    return keys[other] < keys[output] + (other < output ? 1 : 0) ? 1 : 0;
  }

  CCNN_HD void store(Index output, std::int32_t before) const {
    if (output >= count) {
      offsets[output - count] = before;
    } else {
      order[before] = static_cast<std::int32_t>(output);
    }
  }
};

struct NumberPositions {
  std::int32_t* positions;
  CCNN_HD void operator()(Index i) const { positions[i] = static_cast<std::int32_t>(i); }
};

/// offsets[key] = the number of smaller keys, by binary search.
struct FindOffsets {
  std::uint32_t const* sorted_keys;
  std::int32_t count;
  std::int32_t* offsets;

  CCNN_HD void operator()(Index key) const {
    std::int32_t low = 0;
    std::int32_t high = count;
    while (low < high) {
      std::int32_t const middle = low + (high - low) / 2;
      if (sorted_keys[middle] < key) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    offsets[key] = low;
  }
};

}  // namespace ccnn::detail
