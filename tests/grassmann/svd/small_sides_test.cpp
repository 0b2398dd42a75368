// The CPU's pooling of small sides, where maps share the lanes.
#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE_TEMPLATE(
    "a small map has the generic result, and the same bits alone as in a mixed group", T, float,
    double) {
  constexpr Index count = 21;
  Cpu backend({.threads = 2});
  for (auto const [c, hw, k] : {std::array<Index, 3>{2, 2, 1},
                                {3, 20, 3},
                                {7, 5, 2},
                                {8, 8, 8},
                                {6, 90, 4},
                                {75, 2, 1},
                                {130, 4, 3},
                                {40, 7, 7}}) {
    auto maps = normal<T>(Shape{count, c, hw}, 1);
    auto incoming = normal<T>(Shape{count, c, k}, 2);
    // A steep map, an empty one, a huge one, and a tiny gradient each take another way.
    for (Index i = 0; i < c; ++i) {
      for (Index j = 0; j < hw; ++j) {
        maps(1, i, j) += 100;
        maps(2, i, j) = 0;
        maps(17, i, j) *= T(1e15);
        if (j < k) incoming(4, i, j) *= T(1e-20);
      }
    }
    auto const pooled = [&](auto& on, auto const& given, auto const& weights) {
      std::pair results{converted<typename std::remove_cvref_t<decltype(given)>::Value>(weights),
                        converted<typename std::remove_cvref_t<decltype(given)>::Value>(given)};
      Workspace memory(on);
      auto const forward = grassmann::top_subspace(on, given, results.first.view(), memory);
      grassmann::top_subspace_backward(on, forward, weights, results.second.view());
      return results;
    };
    auto const [bases, gradients] = pooled(backend, maps, incoming);
    for (Index n = 0; n < count; ++n) {
      INFO("sample ", n, " of ", maps.shape());
      auto const map = maps.view().slice(0, n, 1);
      auto const weights = incoming.view().slice(0, n, 1);
      auto const [basis, gradient] = pooled(backend, map, weights);
      CHECK(largest(basis - bases.view().slice(0, n, 1)) == 0);
      CHECK(largest(gradient - gradients.view().slice(0, n, 1)) == 0);
      if (n == 2) continue;
      Reference host;
      auto const [exact, exact_gradient] =
          pooled(host, converted<double>(map), converted<double>(weights));
      double const bound = (n == 1 ? 1e7 : 3e4) * detail::epsilon<T>;
      CHECK(difference(converted<double>(basis), exact) < std::min(bound, 1e-2));
      CHECK(difference(converted<double>(gradient), exact_gradient) < std::min(bound, 1e-2));
    }
  }
}

}  // namespace
}  // namespace ccnn::testing
