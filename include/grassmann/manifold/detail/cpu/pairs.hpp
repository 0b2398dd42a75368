// The projection distance between all pairs on a CPU, as k − ‖AᵀB‖² or as k − ⟨AAᵀ, BBᵀ⟩. The
// second takes c²/2 products for a pair, and the first c k l, for ranks k and l.
#pragma once

#include "ccnn/backend/cpu/detail/thread_backends.hpp"
#include "grassmann/svd/detail/cpu/dense/groups.hpp"
#include "grassmann/svd/detail/cpu/dense/product.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

template <Real T>
class AllPairs {
 public:
  /// The lanes run along b, so it should be the longer batch.
  AllPairs(View<T const, 3> a, View<T const, 3> b, View<T, 2> distances)
      : a_(writable(a)),
        b_(writable(b)),
        distances_(distances),
        c_(a.extent(1)),
        k_(a.extent(2)),
        l_(b.extent(2)) {
    double const for_each_basis = 2 * square(static_cast<double>(c_)) * static_cast<double>(l_ + 8);
    by_projectors_ = static_cast<double>(triangle()) +
                         (for_each_basis + 2000) / static_cast<double>(a.extent(0)) <
                     static_cast<double>((c_ + 4) * k_ * l_);
  }

  /// Whether large products are faster than one pair after another.
  [[nodiscard]] bool pays() const {
    return by_projectors_ || (a_.extent(0) > 2 && std::min(k_, l_) < 48);
  }

  void run(ccnn::Cpu& backend) const {
    constexpr Index most_values = 1 << 23;
    Index const rows = by_projectors_ ? 1 : k_;  // Of the left factor, for each basis.
    Index const depth = by_projectors_ ? triangle() : c_;
    Index const band = std::min(a_.extent(0), std::max<Index>(64, most_values / (rows * depth)));
    // An even number of equal strips, for the threads.
    Index const strips = round_up(divide_up(b_.extent(0) * (by_projectors_ ? 1 : l_), 192), 2);
    auto const strip = round_up(divide_up(b_.extent(0), strips), simd::width<T>);
    Index const part = divide_up(Index{1} << 16, rows * depth);
    Workspace scratch(backend);
    auto const left = scratch.template take<T>(band * rows, depth);
    for (Index first = 0; first < a_.extent(0); first += band) {
      Index const count = std::min(band, a_.extent(0) - first);
      auto const factor = block(left, 0, 0, count * rows, depth);
      on_thread_backends(
          backend, divide_up(count, part), [&](ccnn::Cpu& own, Index begin, Index end) {
            Index const size = std::min(end * part, count) - begin * part;
            auto const bases = a_.slice(0, first + begin * part, size);
            auto const target = block(left, begin * part * rows, 0, size * rows, depth);
            if (by_projectors_) return write_triangles(own, bases, target, 2);
            for (Index n = 0; n < size; ++n)
              copy(bases[n].transposed(), block(target, n * k_, 0, k_, c_));
          });
      auto const run_strips = [&](ccnn::Cpu& own, Index begin, Index end) {
        for (Index j = begin * strip; j < std::min(end * strip, b_.extent(0)); j += strip) {
          Index const size = std::min(strip, b_.extent(0) - j);
          measure(own, factor, b_.slice(0, j, size), block(distances_, first, j, count, size));
        }
      };
      on_thread_backends(backend, divide_up(b_.extent(0), strip), run_strips);
    }
  }

 private:
  [[nodiscard]] Index triangle() const { return c_ * (c_ + 1) / 2; }

  /// A row for each projector: its lower triangle, with a weight off the diagonal.
  void write_triangles(ccnn::Cpu& backend, View<T, 3> bases, Matrix<T> rows, T weight) const {
    Workspace scratch(backend);
    auto const projector = scratch.template take<T>(c_, c_);
    auto const transposed = scratch.template take<T>(bases.extent(2), c_);
    for (Index n = 0; n < bases.extent(0); ++n) {
      copy(bases[n].transposed(), transposed);
      multiply_symmetric(bases[n], transposed, projector);
      T* target = &rows(n, 0);
      for (Index i = 0; i < c_; target += ++i) {
        transform(i, target, [=](auto x) { return weight * x; }, &projector(i, 0));
        target[i] = projector(i, i);
      }
    }
  }

  void measure(ccnn::Cpu& backend, Matrix<T> left, View<T, 3> bases, Matrix<T> distances) const {
    Index const count = bases.extent(0);
    Index const side = by_projectors_ ? 1 : k_;
    Index const columns = (by_projectors_ ? 1 : l_) * count;
    Index const depth = left.extent(1);
    bool const is_shallow = depth < 64;
    Workspace scratch(backend);
    // The columns are in the order (column of the basis, basis), so sums over a pair run down.
    Matrix<T> right = scratch.template take<T>(depth, columns);
    if (by_projectors_) {
      auto const rows =
          is_shallow ? scratch.template take<T>(count, depth) : right.reshaped(count, depth);
      write_triangles(backend, bases, rows, 1);
      // Long rows are packed by the product itself.
      if (is_shallow) copy(rows.transposed(), right);
      if (!is_shallow) right = rows.transposed();
    } else if (lies(bases[0], /*by_columns=*/false)) {
      copy<T>({bases.data(), {c_ * l_, count}, {1, bases.stride(0)}},
              right.reshaped(c_ * l_, count));
    } else {
      for (Index j = 0; j < l_; ++j)
        copy(bases.transposed(0, 2)[j], block(right, 0, j * count, c_, count));
    }

    Index const step = std::min(distances.extent(0), divide_up(is_shallow ? 48 : Index{384}, side));
    auto const cosines = scratch.template take<T>(step * side, columns);
    auto const found = scratch.template take<T>(step, count);
    for (Index first = 0; first < distances.extent(0); first += step) {
      Index const size = std::min(step, distances.extent(0) - first);
      multiply(block(left, first * side, 0, size * side, depth), right,
               block(cosines, 0, 0, size * side, columns));
      auto const target = block(distances, first, 0, size, count);
      auto const written = target.stride(1) == 1 ? target : block(found, 0, 0, size, count);
      for (Index n = 0; n < size; ++n) finish(&cosines(n * side, 0), count, &written(n, 0));
      if (target.stride(1) != 1) copy(written, target);
    }
  }

  void finish(T const* products, Index count, T* distances) const {
    auto const distance = [k = static_cast<T>(std::min(k_, l_))](Pack<T> sum) {
      return larger(k - sum, Pack<T>{});
    };
    if (by_projectors_) return transform(count, distances, distance, products);
    for (Index j = 0; j < count; j += simd::width<T>) {
      simd::FirstLanes<T> const lanes(std::min<Index>(simd::width<T>, count - j));
      Pack<T> sum{};
      for (Index row = 0; row < k_; ++row) {
        Pack<T> of_row{};
        for (Index i = 0; i < l_; ++i)
          of_row += square(lanes.load(products + (row * l_ + i) * count + j));
        sum += of_row;
      }
      simd::store_first(distances + j, distance(sum), count - j);
    }
  }

  View<T, 3> a_;
  View<T, 3> b_;
  Matrix<T> distances_;
  Index c_;
  Index k_;
  Index l_;
  bool by_projectors_;
};

}  // namespace grassmann::detail::inline CCNN_ISA::dense
