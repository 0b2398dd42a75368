#include "ccnn/recipes/detail/statistics.hpp"

#include <numbers>

#include "ccnn/metrics/identification.hpp"
#include "grassmann/io/detail/retrieval.hpp"
#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

using doctest::Approx;

TEST_CASE("the standard error, the ROC area and the mutual information have known values") {
  auto const [mean, error] = detail::estimate(std::vector{1.0, 2.0, 6.0});
  CHECK(mean == 3);
  CHECK(error == Approx(std::sqrt(7.0 / 3)));
  // Of the four (same, different) couples, three are in order and one is tied.
  CHECK(detail::roc_curve(std::vector{3.0F, 2.0F, 2.0F, 1.0F}, std::vector{1, 1, 0, 0}).area ==
        Approx(3.5 / 4));
  std::vector const halves{0, 0, 1, 1};
  CHECK(detail::normalised_mutual_information(halves, std::vector{7, 7, 5, 5}) == Approx(1));
  CHECK(detail::normalised_mutual_information(halves, std::vector{0, 1, 0, 1}) == Approx(0));
  CHECK(detail::normalised_mutual_information(halves, std::vector{0, 1, 2, 3}) ==
        Approx(std::sqrt(0.5)));
}

TEST_CASE("a short ranking is the start of the whole one, also among ties") {
  std::vector<float> distances(100);
  for (int i = 0; float& distance : distances) distance = static_cast<float>(++i * 5 % 7);
  auto const whole = grassmann::detail::ranking_of(distances);
  for (Index const most : {1, 5, 20, 99, 100}) {
    CHECK(grassmann::detail::ranking_of(distances, most) ==
          std::vector(whole.begin(), whole.begin() + most));
  }
}

TEST_CASE("recall and average precision count only queries that have an answer") {
  auto const ranking = grassmann::detail::ranking_of(std::vector{0.3F, 0.1F, 0.4F, 0.2F});
  CHECK(ranking == std::vector<Index>{1, 3, 0, 2});
  grassmann::detail::RetrievalScores scores;
  scores.add(ranking, [](Index item) { return item <= 1; });
  scores.add(ranking, [](Index item) { return item == 3; });
  scores.add(ranking, [](Index /*item*/) { return false; });
  CHECK(scores.queries() == 2);
  CHECK(scores.recall_at(1) == 0.5);
  CHECK(scores.recall_at(2) == 1);
  CHECK(scores.mean_average_precision() == Approx(((1 + 2.0 / 3) / 2 + 0.5) / 2));
}

TEST_CASE("the scores of a ranking with ties are their means over every order of the ties") {
  auto const is_relevant = [](Index item) { return item == 2 || item == 3 || item == 6; };
  auto const tie_of = [](Index item) { return item < 1 ? 0 : item < 5 ? 1 : 2; };
  auto const by_tie = [&](Index a, Index b) { return tie_of(a) < tie_of(b); };
  std::vector<Index> ranking{0, 1, 2, 3, 4, 5, 6};
  grassmann::detail::RetrievalScores tied;
  tied.add(ranking, is_relevant, [&](Index a, Index b) { return tie_of(a) == tie_of(b); });
  grassmann::detail::RetrievalScores every_order;
  do {
    if (std::is_sorted(ranking.begin(), ranking.end(), by_tie))
      every_order.add(ranking, is_relevant);
  } while (std::next_permutation(ranking.begin(), ranking.end()));
  CHECK(every_order.queries() == 48);
  CHECK(tied.mean_average_precision() == Approx(every_order.mean_average_precision()));
  for (Index k = 1; k <= 7; ++k) CHECK(tied.recall_at(k) == Approx(every_order.recall_at(k)));
}

TEST_CASE("a probe matches the gallery image of the largest cosine") {
  auto const gallery = filled<float>(Shape{2, 2}, {1, 0, 0, 1});
  auto const probes = filled<float>(Shape{2, 2}, {0.6, 0.8, -0.6, -0.8});
  auto const matches = match_to_gallery(probes, gallery);
  CHECK(matches[0].row == 1);
  CHECK(matches[1].row == 0);
  CHECK(matches[1].cosine == -0.6F);
}

TEST_CASE("many probes of any strides each match the nearest of 90 directions") {
  auto const direction = [](double degrees, Index axis) {
    return static_cast<float>(
        std::cos((degrees - 90.0 * static_cast<double>(axis)) * std::numbers::pi / 180));
  };
  Tensor<float, 2> gallery({90, 2});
  Tensor<float, 2> probes({2, 600});
  for (Index n = 0; n < 600; ++n) {
    for (Index axis = 0; axis < 2; ++axis) {
      gallery(n % 90, axis) = direction(static_cast<double>(n % 90 * 4), axis);
      probes(axis, n) = direction(static_cast<double>(n * 4 + 1), axis);
    }
  }
  auto const matches = match_to_gallery(probes.view().transposed(), gallery);
  REQUIRE(matches.size() == 600);
  for (Index n = 0; auto const match : matches) {
    CHECK(match.row == n++ % 90);
    CHECK(match.cosine == Approx(direction(1, 0)));
  }
}

}  // namespace
}  // namespace ccnn::testing
