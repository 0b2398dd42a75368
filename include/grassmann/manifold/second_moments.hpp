// Principal directions about the origin, gathered over many batches.
//
// Σ x xᵀ squares the condition of the vectors x, and a large mean then drowns all else in it. So it
// is kept in double as a count N, a mean m and a scatter S about that mean, and is never formed.
// With S = L Lᵀ, the map [√N m, L] has the same left singular vectors as the vectors themselves.
#pragma once

#include "ccnn/backend/collective.hpp"
#include "grassmann/manifold/detail/algebra.hpp"
#include "grassmann/svd/subspace.hpp"

namespace grassmann {
namespace detail {

/// Cholesky's factorisation with pivoting of one semidefinite matrix, by one team. It stops where
/// only rounding is left of the diagonal.
template <class Space>
struct FactorScatter {
  View<double const, 2, Space> scatter;
  View<double, 2, Space> factor;  ///< L, with dense rows that come in as zeros.
  double* remaining;              ///< Of the diagonal.
  std::int32_t* rank;

  CCNN_HD void operator()(auto& team) const {
    auto const side = static_cast<int>(scatter.extent(0));
    team.each(side, [&](int i) { remaining[i] = scatter(i, i); });
    int j = 0;
    for (; j < side; ++j) {
      double const top = team.max(side, [&](int i) { return remaining[i]; });
      if (!(top > 0)) break;
      int const pivot = team.max(side, [&](int i) { return remaining[i] == top ? i : 0; });
      team.each(side, [&](int i) {
        if (remaining[i] == 0) return;
        double const known =
            SoloTeam<FactorScatter>::sum(j, [&](int l) { return factor(i, l) * factor(pivot, l); });
        factor(i, j) = (scatter(i, pivot) - known) / std::sqrt(top);
        double const left = remaining[i] - square(factor(i, j));
        // A row of which only rounding is left gives no pivot, but still takes its entries.
        remaining[i] = i == pivot ? 0 : left > 64 * epsilon<double> * scatter(i, i) ? left : -1;
      });
    }
    team.once([&] { *rank = j; });
  }
};

}  // namespace detail

/// Sums A Aᵀ over batches of matrices A (c × anything), for each of several groups, and gives each
/// sum's top subspace. For feature maps that is PCA about the origin, and for bases it is the
/// projection mean. The matrices may have any scale and offset. Every call waits.
template <Backend B, Real T = float>
class SecondMoments {
 public:
  SecondMoments(B& backend, Index channels, Index groups = 1)
      : backend_(backend),
        means_(ccnn::zeros<double>(backend, Shape{groups, 1, channels})),
        scatters_(ccnn::zeros<double>(backend, Shape{groups, channels, channels})),
        tallies_(static_cast<std::size_t>(groups)) {}

  /// Adds matrices (n, c, m) to the first group.
  void add(In<B, T, 3> matrices) {
    constexpr Index most_vectors = 1024;  // At a time, which bounds the copy in double.
    Index const step = detail::divide_up(most_vectors, std::max<Index>(1, matrices.extent(2)));
    for (Index first = 0; first < matrices.extent(0); first += step)
      add_to(0, matrices.slice(0, first, std::min(step, matrices.extent(0) - first)));
  }

  /// Adds each matrix to its own group. One whose group does not exist is left out.
  void add(In<B, T, 3> matrices, In<B, std::int32_t, 1> groups) {
    detail::require_shape("SecondMoments", "groups", groups.shape(), {matrices.extent(0)},
                          "matrices", matrices.shape());
    auto const chosen = ccnn::download(backend_, groups);
    for (Index n = 0; n < chosen.size(); ++n) {
      if (0 <= chosen(n) && chosen(n) < std::ssize(tallies_))
        add_to(chosen(n), matrices.slice(0, n, 1));
    }
  }

  /// (groups, c, rank). With a collective, over what all processes have added.
  [[nodiscard]] ccnn::TensorOn<B, T, 3> top(Index rank,
                                            ccnn::Collective<B>* collective = nullptr) const {
    detail::require_rank("SecondMoments", rank, channels(), channels());
    ccnn::TensorOn<B, T, 3> subspaces(backend_, scatters_.shape().with(2, rank));
    for (Index group = 0; group < subspaces.extent(0); ++group) {
      detail::Algebra<B, double> algebra(backend_);
      Moments all{tallies_.data()[group], algebra.value(means_.view().slice(0, group, 1)),
                  algebra.value(scatters_.view().slice(0, group, 1))};
      if (collective != nullptr) join_processes(all, *collective);
      auto const basis = algebra.blank({1, channels(), rank});
      find_top(all, basis);
      ccnn::assign(backend_, subspaces.view().slice(0, group, 1), basis);
    }
    return subspaces;
  }

 private:
  using Matrices = Out<B, double, 3>;

  struct Tally {
    double count = 0;
    double scale = detail::most_scale<double>;  ///< A power of two that the vectors are times.
  };

  struct Moments {
    Tally tally;
    Matrices mean;     ///< (1, 1, c)
    Matrices scatter;  ///< (1, c, c)
  };

  [[nodiscard]] Index channels() const { return means_.extent(2); }

  void lower_scale(Moments& moments, double scale) const {
    if (scale >= moments.tally.scale) return;
    double const ratio = scale / std::exchange(moments.tally.scale, scale);
    ccnn::assign(backend_, moments.mean, ratio * moments.mean);
    ccnn::assign(backend_, moments.scatter, ratio * ratio * moments.scatter);
  }

  /// The new vectors are centred on their own mean. One more, the weighted difference of that from
  /// the mean so far, makes up for the change of centre.
  void add_to(Index group, In<B, T, 3> matrices) {
    detail::require_shape("SecondMoments", "matrices", matrices.shape(),
                          matrices.shape().with(1, channels()), "the sums", scatters_.shape());
    if (matrices.empty()) return;
    Moments sums{tallies_.data()[group], means_.view().slice(0, group, 1),
                 scatters_.view().slice(0, group, 1)};
    Index const count = matrices.extent(0) * matrices.extent(2);
    Workspace scratch(backend_);
    detail::Algebra<B, double> algebra(backend_);
    auto const all = algebra.blank({1, count + 1, channels()});
    Matrices const vectors(all.data(), {1, count, channels()});
    ccnn::assign(backend_, vectors.reshaped(matrices.transposed().shape()), matrices.transposed());
    lower_scale(sums, ccnn::total(backend_, detail::unit_scales<double>(vectors, scratch)));
    ccnn::assign(backend_, vectors, sums.tally.scale * vectors);

    auto const weights = algebra.blank({1, 1, count});
    ccnn::assign(backend_, weights, 1 / static_cast<double>(count));
    auto const mean = algebra.product(weights, vectors);
    double const before = sums.tally.count;
    sums.tally.count += static_cast<double>(count);
    double const share = static_cast<double>(count) / sums.tally.count;
    ccnn::assign(backend_, vectors, vectors - mean);
    ccnn::assign(backend_, all.slice(1, count, 1), std::sqrt(before * share) * (mean - sums.mean));
    ccnn::assign(backend_, sums.mean, sums.mean + share * (mean - sums.mean));
    ccnn::matmul(backend_, all.transposed(), all, sums.scatter, {.accumulate = true});
    tallies_.data()[group] = sums.tally;
  }

  void join_processes(Moments& own, ccnn::Collective<B>& processes) const {
    detail::Algebra<B, double> algebra(backend_);
    auto const slots = algebra.blank({1, 2, processes.count()})[0];
    ccnn::assign(backend_, slots, 0);
    ccnn::assign(backend_, slots[0].slice(0, processes.index(), 1), own.tally.count);
    ccnn::assign(backend_, slots[1].slice(0, processes.index(), 1), own.tally.scale);
    processes.sum(backend_, slots.flat());
    auto const scales = ccnn::download(backend_, slots[1]);
    lower_scale(own, *std::min_element(scales.data(), scales.data() + scales.size()));

    double const count = std::exchange(own.tally.count, ccnn::total(backend_, slots[0]));
    auto const mean = algebra.value(count / std::max(own.tally.count, 1.0) * own.mean);
    processes.sum(backend_, mean.flat());
    auto const shift = algebra.value(own.mean - mean);
    ccnn::matmul(backend_, shift.transposed(), shift, own.scatter,
                 {.scale = count, .accumulate = true});
    processes.sum(backend_, own.scatter.flat());
    ccnn::assign(backend_, own.mean, mean);
  }

  void find_top(Moments const& moments, Matrices basis) const {
    Workspace scratch(backend_);
    auto const map = scratch.template take<double>(1, channels(), channels() + 1);
    auto* const found = scratch.template take<std::int32_t>(1).data();
    ccnn::assign(backend_, map, 0);
    ccnn::assign(backend_, map.slice(2, 0, 1),
                 std::sqrt(moments.tally.count) * moments.mean.transposed());
    backend_.for_each_team({1, 256}, detail::FactorScatter<typename B::Space>{
                                         moments.scatter[0], map[0].slice(1, 1, channels()),
                                         scratch.template take<double>(channels()).data(), found});
    std::int32_t rank = 0;
    backend_.download(&rank, found, sizeof rank);
    top_subspace(backend_, map.slice(2, 0, std::max<Index>(rank + 1, basis.extent(2))), basis);
  }

  B& backend_;
  ccnn::TensorOn<B, double, 3> means_;
  ccnn::TensorOn<B, double, 3> scatters_;
  std::vector<Tally> tallies_;
};

}  // namespace grassmann
