#include <algorithm>
#include <numeric>
#include <vector>

#include "support/backend_under_test.hpp"
#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE_TEMPLATE("matmul matches the reference in every layout", T, float, double) {
  B backend = make_backend();
  Reference host;
  Random const random(3);
  for (int trial = 0; trial < 81; ++trial) {
    CAPTURE(trial);
    auto const draw = [&](Index counter, Index most) {
      return trial % 7 == counter ? 1 : 1 + random.fork(trial).below(most, counter);
    };
    Index const m = draw(0, 40);
    Index const n = draw(1, 90);
    Index const k = trial == 80 ? 0 : draw(2, trial % 4 == 0 ? 600 : 30);
    // Layout 0 is by rows, 1 by columns, and 2 takes every other element.
    auto const place = [&](auto& storage, int layout, Index rows, Index columns) {
      Index const step = layout == 2 ? 2 : 1;
      Shape const strides{2 * (rows + 1) * (columns + 1), layout == 1 ? 1 : step * (columns + 1),
                          layout == 1 ? rows + 1 : step};
      return decltype(storage.view().reshaped(1, 1, 1))(storage.data(), {2, rows, columns},
                                                        strides);
    };
    auto const make = [&](Index rows, Index columns) {
      return normal<T>(Shape{4 * (rows + 1) * (columns + 1)},
                       static_cast<std::uint64_t>(trial + rows));
    };
    auto const a = make(m, k);
    auto const b = make(k, n);
    auto expected = make(m, n);
    auto const a_there = upload(backend, a);
    auto const b_there = upload(backend, b);
    auto c_there = upload(backend, expected);
    Product const product{.scale = -0.5, .accumulate = trial % 2 == 1};
    matmul(backend, place(a_there, trial % 3, m, k), place(b_there, trial / 3 % 3, k, n),
           place(c_there, trial / 9 % 3, m, n), product);
    matmul(host, place(a, trial % 3, m, k), place(b, trial / 3 % 3, k, n),
           place(expected, trial / 9 % 3, m, n), product);
    CHECK(difference(download(backend, c_there), expected) < tolerance<T>);
  }
}

TEST_CASE("matmul gives a known product, with one factor shared by the batch") {
  B backend = make_backend();
  auto const a = upload(backend, filled<float>(Shape{2, 1, 2}, {1, 2, 3, 4}));
  auto const b = upload(backend, filled<float>(Shape{2, 3}, {1, 0, 2, 0, 1, 3}));
  TensorOn<B, float, 3> c(backend, {2, 1, 3});
  matmul(backend, a, b.view().repeated(2), c.view());
  CHECK(difference(download(backend, c), filled<float>(Shape{2, 1, 3}, {1, 2, 8, 3, 4, 18})) == 0);
}

TEST_CASE_TEMPLATE("top_eigenpairs finds those of the second-difference matrix", T, float, double) {
  B backend = make_backend();
  for (Index const side : {3, 32, 33}) {
    Tensor<T, 3> matrices({2, side, side});  // Only the lower triangle is read.
    for (Index i = 0; i < 2 * side; ++i) {
      matrices(i / side, i % side, i % side) = 2;
      if (i % side > 0) matrices(i / side, i % side, i % side - 1) = 1;
    }
    auto const there = upload(backend, matrices);
    TensorOn<B, T, 2> values(backend, {2, 2});
    TensorOn<B, T, 3> vectors(backend, {2, side, 2});
    top_eigenpairs(backend, there, values.view(), vectors.view());
    auto const found_values = download(backend, values);
    auto const found_vectors = download(backend, vectors);
    for (Index j = 0; j < 2; ++j) {
      auto const span = static_cast<double>(side + 1);
      double const angle = std::acos(-1.0) * static_cast<double>(j + 1) / span;
      double cosine = 0;
      for (Index i = 0; i < side; ++i)
        cosine += found_vectors(1, i, j) * std::sin(angle * static_cast<double>(i + 1)) *
                  std::sqrt(2 / span);
      CHECK(std::abs(found_values(1, j) - 2 - 2 * std::cos(angle)) < 4 * tolerance<T>);
      CHECK(std::abs(std::abs(cosine) - 1) < tolerance<T>);
    }
  }
}

TEST_CASE("stable_partition keeps the order within each key, and allows empty ones") {
  B backend = make_backend();
  for (Index const count : {0, 1, 1000, 9001}) {
    std::vector<std::int32_t> keys;
    keys.reserve(static_cast<std::size_t>(count));
    for (Index i = 0; i < count; ++i)
      keys.push_back(static_cast<std::int32_t>(2 * Random(5).below(4, i)));
    std::vector<std::int32_t> expected(keys.size());
    std::iota(expected.begin(), expected.end(), 0);
    std::stable_sort(expected.begin(), expected.end(),
                     [&](int i, int j) { return keys.data()[i] < keys.data()[j]; });

    auto const there = upload(backend, view_of(keys));
    TensorOn<B, std::int32_t, 1> order(backend, {count});
    TensorOn<B, std::int32_t, 1> offsets(backend, {9});
    stable_partition(backend, there, order.view(), offsets.view());
    CHECK(difference(download(backend, order), view_of(expected)) == 0);
    auto const starts = download(backend, offsets);
    for (int key = 0; key < 9; ++key) {
      CHECK(starts(key) ==
            std::count_if(keys.begin(), keys.end(), [&](int other) { return other < key; }));
    }
  }
}

TEST_CASE_TEMPLATE("random draws are the same on every backend", T, float, double) {
  B backend = make_backend();
  Reference host;
  TensorOn<B, T, 1> there(backend, {10001});
  Tensor<T, 1> here(there.shape());
  fill_uniform(backend, there.view(), Random(7), 0.5);
  fill_uniform(host, here.view(), Random(7), 0.5);
  CHECK(difference(download(backend, there), here) == 0);
  fill_normal(backend, there.view(), Random(7));
  CHECK(difference(download(backend, there), normal<T>(here.shape(), 7)) < tolerance<T>);
}

TEST_CASE("a tensor may outlive its backend") {
  auto const kept = [] {
    B first = make_backend();
    return upload(first, filled<float>(Shape{2}, {1, 2}));
  }();
  B second = make_backend();
  CHECK(total(second, kept) == 3);
}

}  // namespace
}  // namespace ccnn::testing
