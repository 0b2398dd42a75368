// Batches of streams, against the decomposition of all their columns at once.
#include "grassmann/svd/tracking.hpp"

#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE_TEMPLATE("track_subspaces is exact for streams of its rank, however they are cut", T,
                   float, double) {
  B backend = make_backend();
  constexpr Index channels = 12;
  constexpr Index length = 11;
  constexpr Index k = 3;
  for (double const forgetting : {1.0, 0.8}) {
    // The weights of the columns undo what is done to them here.
    KnownMap const known[] = {{channels, length, {5, 3, 2}, 0}, {channels, length, {9, 2, 1}, 2}};
    Tensor<T, 3> streams({2, channels, length});
    for (Index n = 0; n < 2; ++n) {
      for (Index i = 0; i < channels; ++i) {
        for (Index j = 0; j < length; ++j)
          streams(n, i, j) = static_cast<T>(
              known[n].map(i, j) / std::pow(forgetting, static_cast<double>(length - 1 - j) / 2));
      }
    }
    auto const columns = upload(backend, streams);
    auto bases = zeros<T>(backend, Shape{2, channels, k});
    auto values = zeros<T>(backend, Shape{2, k});
    for (Index first = 0; Index const count : {1, 0, 1, 4, 5}) {
      grassmann::track_subspaces(backend, columns.view().slice(2, first, count), bases.view(),
                                 values.view(), forgetting);
      first += count;
    }
    for (Index n = 0; n < 2; ++n) {
      Matrix const found = projector(converted<double>(download(backend, bases.view()[n])));
      CHECK(difference(found, known[n].top_projector(k)) < 10 * tolerance<T>);
      CHECK(difference(download(backend, values.view()[n]),
                       View<double const, 1>(known[n].values.data(), {k})) < tolerance<T>);
    }

    auto const before = download(backend, bases);
    streams(1, 0, 0) = detail::not_a_number<T>;
    auto const bad = upload(backend, streams);
    check_mentions(message_of<NumericError>([&] {
                     grassmann::track_subspaces(backend, bad, bases.view(), values.view());
                   }),
                   {"track_subspaces", "sample 1", "NaN"});
    CHECK(difference(download(backend, bases), before) == 0);
    check_mentions(message_of([&] {
                     grassmann::track_subspaces(backend, columns, bases.view(), values.view(), 0);
                   }),
                   {"forgetting is 0"});
  }
}

}  // namespace
}  // namespace ccnn::testing
