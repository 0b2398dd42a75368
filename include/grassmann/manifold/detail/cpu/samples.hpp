// Takes a batch through a kernel of the dense algebra: small matrices a group at a time, one in
// each lane, and larger ones singly, while they are in cache.
//
// kernel(scratch, result, arguments...) gets matrices with no gaps, in one layout, of which the
// result is no argument. It returns the Mask of the matrices for which its result holds.
#pragma once

#include "ccnn/backend/cpu/detail/thread_backends.hpp"
#include "grassmann/svd/detail/cpu/dense/groups.hpp"

namespace grassmann::detail::inline CCNN_ISA::dense {

/// Room for copies of the arguments and of the result, two more matrices like them, and the k × k
/// ones of the hungriest kernel, which is the exponential on Stiefel.
template <class E>
Index scratch_bytes(Shape<2> shape, Index arguments) {
  Index const side = std::min(shape[0], shape[1]);
  return (arguments + 3) * Scratch<E>::bytes_for(side, std::max(shape[0], shape[1])) +
         18 * Scratch<E>::bytes_for(side, side) + 8 * alignment;
}

/// Where the kernel does not hold, the arguments are unchanged, even if the result is one of them.
template <Real T, class... Others>
CCNN_INLINE bool run_on_one(auto const& kernel, Scratch<T> scratch, Matrix<T> const& result,
                            Matrix<T> const& first, Others const&... others) {
  // A kernel that gives a matrix has products enough to repay the copies of narrow ones.
  bool const by_columns = runs_by_columns(first) || (is_narrow(first) && result.extent(0) > 1);
  bool in_place = lies(result, by_columns);
  auto const staged = [&](Matrix<T> const& m) {
    bool const fits = lies(m, by_columns);
    if (std::less()(m.data(), result.data() + result.size()) &&
        std::less()(result.data(), m.data() + m.size()))
      in_place = false;
    auto const dense = laid_out(fits ? m.data() : scratch.entries(m.size()), m.shape(), by_columns);
    if (!fits) copy(m, dense);
    return dense;
  };
  return [&](auto const&... arguments) {
    auto const target = laid_out(in_place ? result.data() : scratch.entries(result.size()),
                                 result.shape(), by_columns);
    bool const holds = kernel(scratch, target, arguments...);
    if (holds && !in_place) copy(target, result);
    return holds;
  }(staged(first), staged(others)...);
}

template <Real T, class... Others>
Mask<Pack<T>> run_on_group(auto const& kernel, Scratch<Pack<T>> scratch, View<T, 3> const& results,
                           View<T, 3> const& first, Others const&... others) {
  auto const room_for = [&, by_columns = runs_by_columns(first[0])](View<T, 3> const& group) {
    return laid_out(scratch.entries(group[0].size()), group[0].shape(), by_columns);
  };
  auto const staged = [&](View<T, 3> const& group) {
    auto const lanes = room_for(group);
    gather(group, lanes);
    return lanes;
  };
  return [&](auto const& target, auto const&... arguments) {
    auto const holds = kernel(scratch, target, arguments...);
    scatter(target, results, holds);
    return holds;
  }(room_for(results), staged(first), staged(others)...);
}

/// Whether a batch is faster in groups than one matrix at a time.
template <Real T>
bool suits_groups(Shape<3> points) {
  constexpr Index width = simd::width<T>;
  Index const entries = points[1] * points[2];
  return 2 * points[0] > width && points[2] <= std::max<Index>(12, width) &&
         entries <= (points[2] == 1 ? 16 * width : 32 * width + 128);
}

/// Runs the kernel on every sample, and otherwise(backend, n) where it does not hold. The groups do
/// not depend on the threads, and so neither do the bits.
template <Real T, class... Others>
void for_each_sample(ccnn::Cpu& backend, auto const& kernel, auto const& otherwise,
                     View<T, 3> const& results, View<T const, 3> const& first,
                     Others const&... others) {
  constexpr Index portion_cost = 1 << 17;
  constexpr Index width = simd::width<T>;
  Index const count = first.extent(0);
  Shape<2> const shape{first.extent(1), std::max({first.extent(2), others.extent(2)...})};
  if (count == 0) return;
  bool const in_groups = suits_groups<T>({count, shape[0], shape[1]});
  Index const cost = (shape.size() + 16) * (shape[1] + 8);
  Index const portion = round_up(divide_up(portion_cost, cost), in_groups ? width : 1);
  Index const bytes = in_groups ? scratch_bytes<Pack<T>>(shape, 1 + sizeof...(Others))
                                : scratch_bytes<T>(shape, 1 + sizeof...(Others));
  on_thread_backends(
      backend, divide_up(count, portion), [&](ccnn::Cpu& own, Index begin, Index end) {
        Workspace workspace(own);
        std::byte* const memory = workspace.template take<std::byte>(bytes).data();
        end = std::min(end * portion, count);
        for (Index n = begin * portion; n < end && !in_groups; ++n) {
          if (!run_on_one<T>(kernel, {memory, bytes}, results[n], writable(first[n]),
                             writable(others[n])...))
            otherwise(own, n);
        }
        for (Index n = begin * portion; n < end && in_groups; n += width) {
          Index const size = std::min(width, end - n);
          auto const group = [&](auto const& batch) { return writable(batch.slice(0, n, size)); };
          auto const holds = run_on_group<T>(kernel, {memory, bytes}, group(results), group(first),
                                             group(others)...);
          for (int lane = 0; lane < size && !all(holds); ++lane) {
            if (holds[lane] == 0) otherwise(own, n + lane);
          }
        }
      });
}

}  // namespace grassmann::detail::inline CCNN_ISA::dense
