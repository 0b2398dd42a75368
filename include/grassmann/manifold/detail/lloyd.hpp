// Lloyd's algorithm on subspaces. The backend finds the means and the distances, and the host keeps
// the labels. A round works only on the clusters whose members have changed.
#pragma once

#include <functional>
#include <numeric>
#include <tuple>

#include "grassmann/manifold/distance.hpp"
#include "grassmann/svd/subspace.hpp"

namespace grassmann::detail {

template <class Space, Real T>
struct GatherRows {
  View<T const, 2, Space> source;
  std::int32_t const* chosen;
  View<T, 2, Space> target;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    team.each(source.extent(1),
              [from = &source(chosen[n], 0), to = &target(n, 0)](Index i) { to[i] = from[i]; });
  }
};

/// Calls body(backend, i) for independent jobs, which a CPU's threads share.
template <Backend B>
void for_each_job(B& backend, Index count, FunctionRef<std::type_identity_t<B>&, Index> body) {
  for (Index i = 0; i < count; ++i) body(backend, i);
}

#if !defined(__CUDACC__)
inline void for_each_job(ccnn::Cpu& backend, Index count, FunctionRef<ccnn::Cpu&, Index> body) {
  on_thread_backends(backend, count, [&](ccnn::Cpu& own, Index begin, Index end) {
    for (Index i = begin; i < end; ++i) body(own, i);
  });
}
#endif

template <Backend B, Real T>
class Lloyd {
  using Indices = std::vector<std::int32_t>;
  using Batch = Out<B, T, 3>;  ///< (n, k, c) and dense, so that its bases lie side by side.

 public:
  Lloyd(B& backend, In<B, T, 3> bases, Index clusters)
      : backend_(backend),
        memory_(backend),
        count_(bases.extent(0)),
        clusters_(clusters),
        bases_(stacked<T>(bases, memory_).reshaped(bases.transposed().shape())),
        centres_(memory_.template take<T>(bases_.shape().with(0, clusters))),
        distances_({clusters, count_}),
        labels_(static_cast<std::size_t>(count_)),
        members_(static_cast<std::size_t>(clusters)) {
    require<ShapeError>(count_ <= INT32_MAX, "k_means: there must be under 2^31 bases");
    auto const norms = memory_.template take<T>(count_);
    find_norms(backend, bases_, norms);
    auto const found = ccnn::download(backend, norms);
    for (Index n = 0; n < count_; ++n)
      require<ccnn::NumericError>(is_finite(found(n)), "k_means: bases[", n,
                                  "] holds NaN or infinity");
  }

  /// Greedy k-means++: each centre is the best of a few bases, which are drawn with the probability
  /// of their distance from the centres so far.
  void start(ccnn::Random random) {
    std::vector<double> nearest(labels_.size(), HUGE_VAL);
    std::vector<double> running(labels_.size());
    std::iota(running.begin(), running.end(), 1);
    auto const trials = 2 + static_cast<Index>(std::log(static_cast<double>(clusters_)));
    ccnn::Tensor<T, 2> tried({trials, count_});
    for (Index cluster = 0; cluster < clusters_; ++cluster) {
      Indices drawn;
      for (Index trial = 0; trial < (cluster == 0 ? 1 : trials); ++trial) {
        double const share = static_cast<double>(random.fork(cluster).bits(trial) >> 11) * 0x1p-53;
        drawn.push_back(static_cast<std::int32_t>(
            std::upper_bound(running.begin(), running.end() - 1, share * running.back()) -
            running.begin()));
      }
      Workspace scratch(backend_);
      measure(gathered(bases_, drawn, scratch), [&](Index trial) { return &tried(trial, 0); });
      Index best = 0;
      double least = HUGE_VAL;
      for (Index trial = 0; trial < std::ssize(drawn); ++trial) {
        double const cost = std::transform_reduce(
            nearest.begin(), nearest.end(), &tried(trial, 0), 0.0, std::plus(),
            [](double so_far, double distance) { return std::min(so_far, distance); });
        if (cost < least) std::tie(best, least) = std::pair(trial, cost);
      }
      std::copy_n(&tried(best, 0), count_, &distances_(cluster, 0));
      for (Index n = 0; n < count_; ++n)
        nearest.data()[n] = smaller<double>(nearest.data()[n], tried(best, n));
      std::partial_sum(nearest.begin(), nearest.end(), running.begin());
    }
    std::fill(labels_.begin(), labels_.end(), 0);
    for (Indices& members : members_) members.clear();
    relabel();
  }

  /// Moves the centres to their members' means, and returns whether the labels then stand. After
  /// the last step they are left as they were, so that each centre is its cluster's mean.
  bool step(bool is_last) {
    move_centres();
    Indices const before = labels_;
    relabel();
    bool const stand = labels_ == before;
    if (is_last) labels_ = before;
    return stand;
  }

  [[nodiscard]] double cost() const {
    double sum = 0;
    for (Index n = 0; n < count_; ++n) sum += own_distance(n);
    return sum;
  }

  void write(Out<B, std::int32_t, 1> labels, Out<B, T, 3> centres) {
    Indices numbers(members_.size(), -1);
    Indices order;
    Indices renamed;
    for (std::int32_t const label : labels_) {
      std::int32_t& number = numbers.data()[label];
      if (number < 0) {
        number = static_cast<std::int32_t>(order.size());
        order.push_back(label);
      }
      renamed.push_back(number);
    }
    Workspace scratch(backend_);
    ccnn::assign(backend_, labels, uploaded(renamed, scratch));
    copy_matrices(backend_, gathered(centres_, order, scratch).transposed(), centres);
  }

 private:
  [[nodiscard]] T own_distance(Index n) const { return distances_(labels_.data()[n], n); }

  static Batch gathered(Batch source, Indices const& chosen, Workspace<B>& memory) {
    auto const target = memory.template take<T>(source.shape().with(0, std::ssize(chosen)));
    memory.backend().for_each_team(
        {target.extent(0)}, GatherRows<typename B::Space, T>{
                                source.rows(), uploaded(chosen, memory).data(), target.rows()});
    return target;
  }

  /// Writes the distances of centre i from all the bases to row_for(i), on the host.
  void measure(Batch centres, auto const& row_for) {
    Workspace scratch(backend_);
    auto const there = scratch.template take<T>(centres.extent(0), count_);
    pairwise_projection_distances(backend_, centres.transposed(), bases_.transposed(), there);
    for (Index i = 0; i < centres.extent(0); ++i) {
      backend_.download(row_for(i), there[i].data(), count_ * Index{sizeof(T)});
      measure_close_bases(centres[i].transposed(), row_for(i));
    }
  }

  /// Under this, the cosines of all pairs leave too few digits to tell two centres apart.
  [[nodiscard]] T close_distance() const { return T(1e-4) * static_cast<T>(bases_.extent(1)); }

  void measure_close_bases(In<B, T, 2> centre, T* distances) {
    Indices close;
    T const bound = close_distance();
    for (std::int32_t n = 0; n < count_; ++n) {
      if (distances[n] < bound) close.push_back(n);
    }
    if (close.empty()) return;
    Workspace scratch(backend_);
    auto const there = scratch.template take<T>(close.size());
    std::vector<T> exact(close.size());
    projection_distance(backend_, centre.repeated(there.size()),
                        gathered(bases_, close, scratch).transposed(), there);
    backend_.download(exact.data(), there.data(), there.size() * Index{sizeof(T)});
    for (std::size_t i = 0; i < close.size(); ++i) distances[close[i]] = exact[i];
  }

  void move_centres() {
    std::vector<Indices> members(members_.size());
    for (std::int32_t n = 0; n < count_; ++n) members.data()[labels_.data()[n]].push_back(n);
    Indices changed;
    for (std::int32_t cluster = 0; cluster < clusters_; ++cluster) {
      if (members.data()[cluster] != members_.data()[cluster]) changed.push_back(cluster);
    }
    members_ = std::move(members);
    for_each_job(backend_, std::ssize(changed), [&](B& worker, Index job) {
      std::int32_t const cluster = changed.data()[job];
      Workspace scratch(worker);
      auto const own = gathered(bases_, members_.data()[cluster], scratch);
      auto const centre = centres_.slice(0, cluster, 1);
      if (own.extent(0) == 1) return ccnn::assign(worker, centre, own);
      auto const side_by_side =
          own.reshaped(1, own.extent(0) * own.extent(1), own.extent(2)).transposed();
      top_subspace(worker, side_by_side, centre.transposed(), scratch);
    });
    Workspace scratch(backend_);
    measure(gathered(centres_, changed, scratch),
            [&](Index job) { return &distances_(changed.data()[job], 0); });
  }

  /// A basis moves only if it gains more than rounding, or equal bases could circle for ever.
  void relabel() {
    T const bound = close_distance();
    T const noise = 16 * epsilon<T> * static_cast<T>(bases_.extent(1));
    std::vector<T> least(labels_.size());
    T* const best = least.data();
    std::int32_t* const labels = labels_.data();
    for (Index n = 0; n < count_; ++n) {
      T const own = own_distance(n);
      best[n] = own - noise * (own < bound ? std::sqrt(own) + noise : 1);
    }
    for (std::int32_t cluster = 0; cluster < clusters_; ++cluster) {
      T const* const row = &distances_(cluster, 0);
      for (Index n = 0, count = count_; n < count; ++n) {
        labels[n] = row[n] < best[n] ? cluster : labels[n];
        best[n] = std::min(best[n], row[n]);
      }
    }
    fill_empty_clusters();
  }

  /// Each takes the basis that is farthest from its centre, among those that are not alone.
  void fill_empty_clusters() {
    Indices sizes(members_.size());
    for (std::int32_t const label : labels_) ++sizes.data()[label];
    for (std::int32_t cluster = 0; cluster < clusters_; ++cluster) {
      if (sizes.data()[cluster] > 0) continue;
      Index farthest = -1;
      for (Index n = 0; n < count_; ++n) {
        if (sizes.data()[labels_.data()[n]] > 1 &&
            (farthest < 0 || own_distance(n) > own_distance(farthest)))
          farthest = n;
      }
      --sizes.data()[std::exchange(labels_.data()[farthest], cluster)];
      sizes.data()[cluster] = 1;
    }
  }

  B& backend_;
  Workspace<B> memory_;
  Index count_;
  Index clusters_;
  Batch bases_;
  Batch centres_;
  ccnn::Tensor<T, 2> distances_;  ///< (clusters, n)
  Indices labels_;
  std::vector<Indices> members_;  ///< Those of whom each centre is the mean.
};

}  // namespace grassmann::detail
