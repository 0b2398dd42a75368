// The tridiagonal matrix's top eigenpairs on a CPU, with a pack of them across the lanes.
#pragma once

#include "grassmann/svd/detail/cpu/dense/cholesky.hpp"
#include "grassmann/svd/detail/cpu/dense/eigenvalues.hpp"
#include "grassmann/svd/detail/tridiagonal/reflection.hpp"

namespace grassmann::detail::inline CCNN_ISA {

/// In place of Bisection.
template <Real W>
class SimdEigenvalues {
  using Finder = dense::TopEigenvalues<W>;

 public:
  SimdEigenvalues(auto& memory, int side, int wanted, int /*workers*/)
      : wanted_(wanted),
        diagonal_(memory.template take<W>(side)),
        squares_(memory.template take<W>(side)),
        found_(memory.template take<W>(wanted + simd::width<W>)) {}

  void run(auto& /*team*/, Tridiagonal<W> const& t, W spike, W bound, W* values) const {
    W const scale = Finder::unit * static_cast<W>(scale_for<W>(bound)) / 2;
    for (int i = 0; i < t.side; ++i) {
      diagonal_[i] = scale * t.diagonal[i];
      squares_[i] =
          i == 0 ? 0 : larger(square(scale * t.off_diagonal[i - 1]), Finder::least_square);
    }
    Finder(diagonal_, squares_, t.side, t.side).find(wanted_, scale * spike, found_);
    // Values that are equal to rounding may come in either order.
    for (int i = 0; i < wanted_; ++i)
      values[i] = smaller(found_[i] / scale, i > 0 ? values[i - 1] : largest_finite<W>);
  }

 private:
  int wanted_;
  W* diagonal_;
  W* squares_;
  W* found_;
};

/// The vectors of eigenvalues that stand apart, with no iteration. T − λ is factored from the top
/// and from the bottom, and the two meet in the row where they come nearest to singular. That is
/// where the vector is large, and the factors give its other entries outwards from there.
template <Real W>
class TwistedVectors {
  using Pack = simd::Pack<W>;
  static constexpr int width = simd::width<W>;

 public:
  TwistedVectors(auto& memory, int side, int k)
      : k_(k),
        bytes_(3 * dense::Scratch<W>::bytes_for(side, k) + 5 * dense::Scratch<W>::bytes_for(k, k) +
               4 * dense::Scratch<W>::bytes_for(side, width) + 1024),
        memory_(memory.template take<std::byte>(bytes_)) {}

  /// Writes orthonormal columns into rows of whole packs, or returns false.
  bool run(Tridiagonal<W> const& t, W const* values, W bound, View<W, 2> const& vectors) const {
    dense::Scratch<W> scratch(memory_, bytes_);
    auto const rough = scratch.take(t.side, k_);
    for (int first = 0; first < k_; first += width) {
      Pack const shifts = simd::counting_from<W>(first) < static_cast<W>(k_)
                              ? simd::load(values + first)
                              : values[first] - Pack{};
      find(scratch, t, shifts, epsilon<W> * bound / 16, &rough(0, first), k_ - first);
    }
    auto const finished = scratch.like(rough);
    if (!dense::cholesky_qr(scratch, rough, finished)) return false;
    pack_panel<W, W>(finished, vectors.data(), vectors.stride(0));
    return true;
  }

 private:
  void find(dense::Scratch<W> scratch, Tridiagonal<W> const& t, Pack shifts, W least_pivot,
            W* columns, int count) const {
    int const side = t.side;
    auto const packs = [&] {
      return reinterpret_cast<Pack*>(scratch.entries(Index{side} * width));
    };
    Pack* const from_top = packs();  // What elimination takes from each diagonal entry.
    Pack* const from_bottom = packs();
    Pack* const upwards = packs();  // zᵢ / zᵢ₊₁
    Pack* const downwards = packs();
    W const* const diagonal = t.diagonal;
    W const* const coupling = t.off_diagonal;
    auto const ratio = [&](int i, Pack taken, W entry) {
      Pack const pivot = (diagonal[i] - shifts) + taken;
      return -entry / (simd::magnitude(pivot) < least_pivot ? least_pivot - Pack{} : pivot);
    };
    Pack top{};
    Pack bottom{};
    for (int i = 0, j = side - 1; i < side; ++i, --j) {
      W const above = j > 0 ? coupling[j - 1] : 0;
      top = coupling[i] * (upwards[i] = ratio(i, from_top[i] = top, coupling[i]));
      bottom = above * (downwards[j] = ratio(j, from_bottom[j] = bottom, above));
    }
    Pack least = largest_finite<W> - Pack{};
    Pack twist{};
    for (int i = 0; i < side; ++i) {
      Pack const pivot = simd::magnitude((diagonal[i] - shifts) + from_top[i] + from_bottom[i]);
      twist = pivot < least ? static_cast<W>(i) - Pack{} : twist;
      least = smaller(least, pivot);
    }

    // The vectors fade, and their tails and the products of those would be slow denormals.
    constexpr W floor = square(epsilon<W>) / 16;
    top = bottom = Pack{};
    for (int i = 0, j = side - 1; i < side; ++i, --j) {
      auto const next = [&](int row, Pack entry) {
        return static_cast<W>(row) == twist                  ? Pack{} + 1
               : simd::magnitude(entry) < floor * epsilon<W> ? Pack{}
                                                             : entry;
      };
      downwards[i] = top = next(i, downwards[i] * top);
      upwards[j] = bottom = next(j, upwards[j] * bottom);
    }
    for (int i = 0; i < side; ++i)
      simd::store_first(columns + Index{i} * k_,
                        (static_cast<W>(i) < twist ? upwards[i] : downwards[i]) + floor, count);
  }

  int k_;
  Index bytes_;
  std::byte* memory_;
};

}  // namespace grassmann::detail::inline CCNN_ISA
