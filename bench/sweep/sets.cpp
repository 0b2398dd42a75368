// ccnn's k-means and its tracker, and tracking by pooling again.
#include "grassmann/manifold/matrix_k_means.hpp"
#include "grassmann/svd/matrices.hpp"
#include "grassmann/svd/matrix_tracker.hpp"
#include "on_views.hpp"
#include "streams.hpp"

namespace sweep {
namespace {

constexpr grassmann::KMeansOptions options{.restarts = 2};  // The same as in sets_peers.py.

template <class T>
void time_sets(Work& work) {
  Index const k = work.rank;
  if (std::string_view(work.form) == "batched") {
    std::vector<std::int32_t> labels(static_cast<std::size_t>(work.inputs[0].count));
    return time_steps(work, [&] {
      grassmann::k_means(one_thread(), view_of<T const>(work.inputs[0]), ccnn::view_of(labels),
                         view_of<T>(work.results[0]), options);
    });
  }
  using Batch = std::vector<Matrix<T>> const&;
  OnMatrices<T> on(work);
  on.offer_for_all("k_means", [&](Batch bases, Batch /*none*/) {
    return grassmann::k_means(bases, k, options).centres;
  });
  on.offer_for_all("track", [&](Batch stream, Batch /*none*/) {
    if (std::string_view(work.form) == "pooling again") {
      return track_by_pooling(stream, k, [&](Matrix<T> const& joined) {
        auto found = grassmann::top_spectrum(joined, k);
        return std::pair(std::move(found.subspace), std::move(found.singular_values));
      });
    }
    grassmann::SubspaceTracker<T> tracker(stream[0].rows(), k, forgetting);
    tracker.update(first_columns(stream, k));
    for (Index n = k; n < std::ssize(stream); ++n) tracker.update(stream.data()[n]);
    return tracker.basis();
  });
}

}  // namespace
}  // namespace sweep

char const* sweep_time(sweep::Work* work) {
  return sweep::serve(*work, sweep::time_sets<float>, sweep::time_sets<double>);
}
