// Pooling whose state is packed into rows, against the pooling that keeps a Decomposition.
#include "grassmann/svd/detail/packed.hpp"

#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE_TEMPLATE("packed rows give each sample's gradient, also through the singular values", W,
                   TunedFloat, TunedDouble) {
  using T = typename W::T;
  using Solver = typename W::Solver;
  B backend = make_backend();
  constexpr Index count = 3;
  constexpr Index k = 2;
  for (Shape<2> const shape : {Shape{5, 9}, Shape{9, 5}}) {
    // The last is steep enough to be redone in double, or refined.
    KnownMap const known[count] = {{shape[0], shape[1], {5, 4, 3, 2, 1}, 0},
                                   {shape[0], shape[1], {90, 20, 7, 0, 0}, 2},
                                   {shape[0], shape[1], {1, 1e-3, 5e-4, 1e-4, 0}, 4}};
    Tensor<T, 3> on_host({count, shape[0], shape[1]});
    Reference host;
    for (Index n = 0; n < count; ++n) assign(host, on_host.view()[n], known[n].map);
    auto const maps = upload(backend, on_host);
    auto const weights = normal<double>(Shape{shape[0], k}, 7);
    auto const of_bases = upload(backend, converted<T>(weights.view().repeated(count)));
    auto const of_values = upload(backend, filled<T>(Shape{count, k}, {2, -3, 2, -3, 2, -3}));

    Workspace memory(backend);
    Index const size = grassmann::detail::packed_size<Solver>(maps.shape(), k);
    auto const bases = memory.template take<T>(of_bases.shape());
    auto const values = memory.template take<T>(count, k);
    auto const packed = memory.template take<double>(count, size + 3);
    auto const gradient = memory.template take<T>(maps.shape());
    Status* const status = memory.template take<Status>(count).data();
    grassmann::detail::pool_packed<Solver>(backend, maps, bases, values, status, packed);
    for (Index n = 0; n < count; ++n) {
      auto const one = [&](auto batch) { return batch.slice(0, n, 1); };
      grassmann::detail::pool_packed_backward<Solver>(backend, one(maps.view()), one(bases),
                                                      one(packed), one(of_bases.view()),
                                                      one(of_values.view()), one(gradient));
      // σᵢ has the gradient uᵢ vᵢᵀ.
      Matrix const stretch = diagonal({2, -3, 0, 0, 0});
      Matrix const stretched = product(known[n].left, stretch);
      Matrix const by_values = product(stretched, known[n].right.view().transposed());
      Matrix const by_bases = column_gradient<T, Solver>(backend, known[n].map, weights);
      Matrix const found = converted<double>(download(backend, gradient[n]));
      CHECK(largest(found - by_bases - by_values) < 10 * tolerance<T> * (1 + largest(by_bases)));
      CHECK(download(backend, values)(n, 1) == doctest::Approx(known[n].values[1]).epsilon(1e-4));
    }
    auto const too_short = memory.template take<double>(count, size - 1);
    check_mentions(message_of<ShapeError>([&] {
                     grassmann::detail::pool_packed<Solver>(backend, maps, bases, values, status,
                                                            too_short);
                   }),
                   {"the state", "at least"});
  }
}

}  // namespace
}  // namespace ccnn::testing
