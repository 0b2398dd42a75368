// Subspaces of unequal ranks, weighted means and k-means, against closed forms.
#include "grassmann/manifold/k_means.hpp"
#include "grassmann/manifold/mean.hpp"
#include "support/pooling_checks.hpp"

namespace ccnn::testing {
namespace {

/// A subspace of rank k, and one that meets it at the given angles, each in a basis of its own.
std::pair<Matrix, Matrix> at_angles(Index c, Index k, std::vector<double> const& angles,
                                    std::uint64_t seed) {
  Index const l = std::ssize(angles);
  Matrix const axes = random_basis(c, c, seed);
  Matrix turned({c, l});
  for (Index j = 0; j < l; ++j) {
    turned(j, j) = std::cos(angles.data()[j]);
    if (angles.data()[j] > 0) turned(c - l + j, j) = std::sin(angles.data()[j]);
  }
  return {product(axes.view().slice(1, 0, k), random_basis(k, k, seed + 1)),
          product(product(axes, turned), random_basis(l, l, seed + 2))};
}

TEST_CASE_TEMPLATE("subspaces of unequal ranks have as many angles as the lower", T, float,
                   double) {
  B backend = make_backend();
  struct Case {
    Index c;
    Index k;
    std::vector<double> angles;
  };
  for (auto const& [c, k, angles] :
       {Case{9, 5, {1e-3, 0.4, 1.5707}}, Case{7, 4, {0.9}}, Case{6, 5, {0, 0, 0.7}},
        Case{4, 4, {0, 0}}, Case{12, 3, {0, 0}}, Case{50, 20, {1e-4, 2e-4, 0.01, 0.02, 0.02}},
        Case{60, 17, {0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.1}}}) {
    Shape const shape{c, k};
    for (Index const count : {1, 19}) {
      CAPTURE(shape);
      CAPTURE(count);
      Index const l = std::ssize(angles);
      double sines = 0;
      double squares = 0;
      for (double const angle : angles) {
        sines += std::sin(angle) * std::sin(angle);
        squares += angle * angle;
      }
      auto const [larger, smaller] = at_angles(c, k, angles, 1);
      auto const first = upload(backend, converted<T>(larger.view().repeated(count)));
      auto const second = upload(backend, converted<T>(smaller.view().repeated(count)));
      Workspace memory(backend);
      for (auto const& [a, b] :
           {std::pair(first.view(), second.view()), std::pair(second.view(), first.view())}) {
        auto const found = memory.template take<T>(count, l);
        auto const numbers = memory.template take<T>(count);
        auto const table = memory.template take<T>(count, count);
        auto const misses = [&](auto array, double wanted) {
          auto const here = download(backend, array);
          return largest(here - wanted) > tolerance<T> * (1 + wanted);
        };
        grassmann::principal_angles(backend, a, b, found);
        auto const last = download(backend, found[count - 1]);
        CHECK(largest(last - View<double const, 1>(angles.data(), {l})) < tolerance<T>);
        grassmann::geodesic_distance(backend, a, b, numbers);
        CHECK_FALSE(misses(numbers, std::sqrt(squares)));
        grassmann::projection_distance(backend, a, b, numbers);
        CHECK_FALSE(misses(numbers, sines));
        grassmann::pairwise_projection_distances(backend, a, b, table);
        CHECK_FALSE(misses(table, sines));
        grassmann::pairwise_geodesic_distances(backend, a.slice(0, 0, 1), b, table.slice(0, 0, 1));
        CHECK_FALSE(misses(table[0], std::sqrt(squares)));

        // −2 (I − AAᵀ) BBᵀ A
        auto const gradient = memory.template take<T>(a.shape());
        grassmann::projection_distance_gradient(backend, a, b, gradient);
        Matrix const& own = a.extent(2) == k ? larger : smaller;
        Matrix const pulled = product(projector(a.extent(2) == k ? smaller : larger), own);
        Matrix const along = product(projector(own), pulled);
        auto const here = download(backend, gradient[count - 1]);
        CHECK(largest(here + 2 * (pulled - along)) < tolerance<T>);
      }
    }
  }
}

TEST_CASE_TEMPLATE("weighted means of lines in a plane have their closed forms", T, float, double) {
  B backend = make_backend();
  double const angles[] = {0.1, 0.5, 0.7, 1.4};
  double const weights[] = {3e-20, 1e-20, 4e-20, 0};
  Tensor<T, 3> lines({4, 3, 2});
  double sines = 0;
  double cosines = 0;
  double average = 0;
  for (Index n = 0; n < 4; ++n) {
    lines(n, 0, 0) = static_cast<T>(std::cos(angles[n]));
    lines(n, 1, 0) = static_cast<T>(std::sin(angles[n]));
    lines(n, 2, 1) = 1;  // They all share this axis.
    sines += weights[n] * std::sin(2 * angles[n]);
    cosines += weights[n] * std::cos(2 * angles[n]);
    average += weights[n] * angles[n] / 8e-20;
  }
  auto const bases = upload(backend, lines);
  auto const there = upload(backend, converted<T>(View<double const, 1>(weights, {4})));
  TensorOn<B, T, 2> mean(backend, {3, 2});
  auto const angle_of_mean = [&] {
    Matrix const found = projector(converted<double>(download(backend, mean)));
    return std::atan2(found(0, 1), found(0, 0));
  };
  CHECK(grassmann::projection_mean(backend, bases, there, mean.view()) == Status::ok);
  CHECK(std::abs(angle_of_mean() - std::atan2(sines, cosines) / 2) < tolerance<T>);
  CHECK(grassmann::karcher_mean(backend, bases, there, mean.view()).converged);
  CHECK(std::abs(angle_of_mean() - average) < tolerance<T>);

  auto const refusal = [&](Index count, std::initializer_list<double> values) {
    auto const bad = upload(backend, filled<T>(Shape{count}, values));
    return message_of([&] { grassmann::karcher_mean(backend, bases, bad, mean.view()); });
  };
  check_mentions(refusal(4, {1, 1, -2, 1}), {"karcher_mean", "weights[2] is -2", "negative"});
  check_mentions(refusal(4, {1, std::nan(""), 1, 1}), {"weights[1] is NaN"});
  check_mentions(refusal(4, {0, 0, 0, 0}), {"weights are all 0"});
  check_mentions(refusal(2, {1, 1}), {"2 weights for 4 bases"});
}

template <class T>
struct Clustered {
  Tensor<std::int32_t, 1> labels;
  Tensor<T, 3> centres;
  grassmann::KMeansResult result;
};

template <class T>
Clustered<T> cluster(B& backend, Tensor<T, 3> const& given, Index clusters,
                     grassmann::KMeansOptions const& options) {
  auto const bases = upload(backend, given);
  TensorOn<B, std::int32_t, 1> labels(backend, {given.extent(0)});
  TensorOn<B, T, 3> centres(backend, given.shape().with(0, clusters));
  auto const result = grassmann::k_means(backend, bases, labels.view(), centres.view(), options);
  return {download(backend, labels), download(backend, centres), result};
}

/// Basis n lies near the centre n % clusters.
template <class T>
Tensor<T, 3> around_centres(Shape<3> shape, Index clusters, double spread) {
  Reference host;
  auto bases = normal<double>(shape, 5);
  for (Index n = 0; n < shape[0]; ++n) {
    Matrix const centre =
        random_basis(shape[1], shape[2], static_cast<std::uint64_t>(n % clusters));
    assign(host, bases.view()[n], centre + spread * bases.view()[n]);
  }
  grassmann::orthonormalise(host, bases.view());
  return converted<T>(bases);
}

TEST_CASE_TEMPLATE("k_means finds planted clusters, and ends at a fixed point", T, float, double) {
  B backend = make_backend();
  constexpr Index clusters = 4;
  for (double const spread : {0.05, 10.0}) {
    auto const bases = around_centres<T>({30, 10, 2}, clusters, spread);
    auto const found = cluster(backend, bases, clusters, {.restarts = 3});
    CHECK(found.result.converged);
    auto const projector_of = [](auto basis) { return projector(converted<double>(basis)); };
    Reference host;
    Tensor<double, 3> sums({clusters, 10, 10});
    double cost = 0;
    for (Index n = 0; n < bases.extent(0); ++n) {
      if (spread < 1) CHECK(found.labels(n) == n % clusters);
      Matrix const own = projector_of(bases.view()[n]);
      auto const distance = [&](Index to) {
        Matrix const centre = projector_of(found.centres.view()[to]);
        return 2 - total(host, own * centre);
      };
      for (Index other = 0; other < clusters; ++other)
        CHECK(distance(found.labels(n)) < distance(other) + tolerance<T>);
      cost += distance(found.labels(n));
      assign(host, sums.view()[found.labels(n)], sums.view()[found.labels(n)] + own);
    }
    CHECK(std::abs(found.result.cost - cost) < 30 * tolerance<T>);
    for (Index j = 0; j < clusters; ++j) {
      Matrix const mean = projector(pool_by_reference(sums.view()[j], 2).basis);
      CHECK(difference(projector_of(found.centres.view()[j]), mean) < 20 * tolerance<T>);
    }
    CHECK(found.result.cost <= cluster(backend, bases, clusters, {.restarts = 1}).result.cost);
    CHECK(difference(cluster(backend, bases, clusters, {.restarts = 3}).centres, found.centres) ==
          0);
  }
}

TEST_CASE("k_means in float parts clusters that the cosines cannot") {
  B backend = make_backend();
  Reference host;
  auto bases = around_centres<double>({24, 20, 4}, 4, 0.01);
  Matrix const common = random_basis(20, 4, 9);
  assign(host, bases, common.view().repeated(24) + 3e-4 * bases);
  grassmann::orthonormalise(host, bases.view());
  auto const found = cluster(backend, converted<float>(bases), 4, {.restarts = 1});
  for (Index n = 0; n < 24; ++n) CHECK(found.labels(n) == n % 4);
}

TEST_CASE("k_means leaves no cluster empty, even of equal bases, and names bad input") {
  B backend = make_backend();
  auto bases = around_centres<float>({7, 5, 2}, 2, 0);
  for (Index const clusters : {1, 5, 7}) {
    auto const found = cluster(backend, bases, clusters, {.restarts = 2});
    CHECK(found.result.converged);
    for (Index j = 0; j < clusters; ++j)
      CHECK(std::count(found.labels.data(), found.labels.data() + 7, j) > 0);
    if (clusters > 1) CHECK(found.result.cost < 1e-4);
  }
  check_mentions(message_of<ShapeError>([&] { cluster(backend, bases, 8, {}); }),
                 {"k_means", "clusters is 8", "bases, 7"});
  check_mentions(message_of([&] { cluster(backend, bases, 2, {.restarts = 0}); }),
                 {"restarts is 0"});
  bases(3, 0, 0) = std::nanf("");
  check_mentions(message_of<NumericError>([&] { cluster(backend, bases, 2, {}); }),
                 {"bases[3]", "NaN"});
}

}  // namespace
}  // namespace ccnn::testing
