// Ranges of Eigen matrices with orthonormal columns, as batches.
#pragma once

#include <numeric>

#include "grassmann/manifold/detail/checked_matrices.hpp"
#include "grassmann/svd/detail/matrix_ranges.hpp"

namespace grassmann::detail::inline CCNN_ISA {

/// The chosen bases, checked, as one batch (n, c, k) that lies by columns as they do. They are
/// called name(n), and have the shape of the first.
template <Real T>
View<T, 3> checked_batch(std::string_view operation, Arguments<T> const& bases,
                         std::vector<Index> const& chosen, auto const& name,
                         Workspace<ccnn::Cpu>& memory) {
  auto const shape = bases[chosen[0]].shape();
  if (shape[1] == 0 || shape[1] > shape[0]) require_basis_shape(operation, name(chosen[0]), shape);
  auto const batch = memory.template take<T>(chosen.size(), shape[1], shape[0]).transposed();
  for (Index place = 0; Index const n : chosen) {
    if (bases[n].shape() != shape)
      require_shape(operation, name(n), bases[n].shape(), shape, name(chosen[0]), shape);
    dense::copy(dense::writable(bases[n]), batch[place++]);
  }
  require_bases<T>(memory.backend(), operation, batch,
                   [&](Index place) { return name(chosen.data()[place]); });
  return batch;
}

/// All the bases of a range.
template <class Range>
auto checked_batch(std::string_view operation, Range& range, Workspace<ccnn::Cpu>& memory) {
  Arguments<ScalarInRange<Range>> const bases(operation, "of bases", range);
  std::vector<Index> all(static_cast<std::size_t>(bases.count()));
  std::iota(all.begin(), all.end(), 0);
  return checked_batch(operation, bases, all, [](Index n) { return text("matrix ", n); }, memory);
}

template <Real T>
struct OfOneRank {
  std::vector<Index> places;  ///< In the range.
  View<T const, 3> bases;
};

template <Real T>
std::map<Index, OfOneRank<T>> by_rank(std::string_view operation, std::string_view range,
                                      Arguments<T> const& bases, Shape<2> first,
                                      Workspace<ccnn::Cpu>& memory) {
  auto const name = [&](Index n) { return text(range, '[', n, ']'); };
  std::map<Index, OfOneRank<T>> groups;
  for (Index n = 0; n < bases.count(); ++n) {
    auto const shape = bases[n].shape();
    if (shape[0] != first[0])
      require_shape(operation, name(n), shape, shape.with(0, first[0]), "a[0]", first);
    groups[shape[1]].places.push_back(n);
  }
  for (auto& [rank, group] : groups)
    group.bases = checked_batch(operation, bases, group.places, name, memory);
  return groups;
}

/// measure(backend, a, b, distances) is the batched function.
template <class A, class Other>
MatrixIn<A, Other> between_all_pairs(std::string_view operation, A& a, Other& b,
                                     auto const& measure) {
  using T = ScalarInRange<A, Other>;
  Arguments<T> const left(operation, "a", a);
  Arguments<T> const right(operation, "b", b);
  ThreadBackend const backend(Cores::all);
  Workspace memory(backend.get());
  auto const rows = by_rank(operation, "a", left, left[0].shape(), memory);
  auto const columns = by_rank(operation, "b", right, left[0].shape(), memory);
  Eigen::MatrixX<T> distances(left.count(), right.count());
  Eigen::MatrixX<T> part;
  for (auto const& [k, of_a] : rows) {
    for (auto const& [l, of_b] : columns) {
      part.resize(of_a.bases.extent(0), of_b.bases.extent(0));
      measure(backend.get(), of_b.bases, of_a.bases, ccnn::view_of(part).transposed());
      if (part.size() == distances.size()) return part;
      distances(of_a.places, of_b.places) = part;
    }
  }
  return distances;
}

}  // namespace grassmann::detail::inline CCNN_ISA
