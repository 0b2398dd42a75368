// The geometry at any length of a tangent, and the means at any spread, scale and offset.
#include "grassmann/manifold/mean.hpp"
#include "support/pooling_checks.hpp"
#include "support/scale_checks.hpp"

namespace ccnn::testing {
namespace {

using grassmann::Retraction;

template <class T>
Matrix retracted(B& backend, Manifold<B, T> const& manifold, Matrix const& point,
                 Matrix const& tangent) {
  auto const from = upload(backend, converted<T>(point.view().repeated(1)));
  auto to = upload(backend, converted<T>(tangent.view().repeated(1)));
  manifold.retraction(backend, from, to, to.view());
  return converted<double>(download(backend, to.view()[0]));
}

TEST_CASE_TEMPLATE("every retraction is orthonormal and right at every length", T, float, double) {
  B backend = make_backend();
  auto const check = [&](Manifold<B, T> const& manifold, auto const& angle_of) {
    Matrix const plane = filled<double>(Shape{3, 2}, {1, 0, 0, 1, 0, 0});
    Matrix const point = random_basis(6, 3, 1);
    auto const there = upload(backend, converted<T>(point.view().repeated(1)));
    auto any = upload(backend, normal<T>(there.shape(), 2));
    manifold.projection(backend, there, any, any.view());
    Matrix const tangent = converted<double>(download(backend, any.view()[0]));
    for (int const exponent : exponents<T>) {
      CAPTURE(exponent);
      CHECK(drift(retracted(backend, manifold, point, shifted<double>(tangent, exponent))) <
            tolerance<T>);
      // This tangent turns the second column alone, so it has a singular value of 0.
      double const length = std::ldexp(1, exponent);
      double const angle = angle_of(length);
      Matrix const found = retracted(backend, manifold, plane,
                                     filled<double>(plane.shape(), {0, 0, 0, 0, 0, length}));
      CHECK(drift(found) < tolerance<T>);
      CHECK(difference(found, filled<double>(plane.shape(),
                                             {1, 0, 0, std::cos(angle), 0, std::sin(angle)})) <
            tolerance<T> * std::max(1.0, angle / 64));
    }
    Matrix const longest =
        converted<double>(tangent / largest(tangent) * detail::largest_finite<T>);
    CHECK(drift(retracted(backend, manifold, point, longest)) < tolerance<T>);
  };
  auto const straight = [](double length) { return std::atan(length); };
  auto const itself = [](double length) { return length; };
  check(grassmann::Stiefel<B, T>(), straight);
  check(grassmann::Stiefel<B, T, Retraction::polar>(), straight);
  check(grassmann::Stiefel<B, T, Retraction::cayley>(),
        [](double length) { return 2 * std::atan(length / 2); });
  check(grassmann::Stiefel<B, T, Retraction::exp>(), itself);
  check(grassmann::Grassmann<B, T, Retraction::exp>(), itself);
}

TEST_CASE("a long Cayley step of rank 1 is as accurate in float as its length allows") {
  B backend = make_backend();
  Matrix const axes = random_basis(6, 4, 3);
  Matrix const point = converted<double>(axes.view().slice(1, 0, 3));
  Matrix const turned = random_basis(3, 1, 4);
  Matrix const unit = product(axes.view().slice(1, 3, 1), turned.view().transposed());
  Matrix const tangent = converted<double>(2000 * unit);
  double const angle = 2 * std::atan(1000);
  Matrix const onto = projector(turned);
  Matrix const along = product(point, onto);
  Matrix const found =
      retracted(backend, grassmann::Stiefel<B, float, Retraction::cayley>(), point, tangent);
  CHECK(largest(found - (point + (std::cos(angle) - 1) * along + std::sin(angle) * unit)) < 1e-3);
}

TEST_CASE_TEMPLATE("norms, distances and parallel transport hold at every scale", T, float,
                   double) {
  using Lines = grassmann::Grassmann<B, T>;
  B backend = make_backend();
  auto const column = [&](double x, double y, double z) {
    return upload(backend, filled<T>(Shape{1, 3, 1}, {x, y, z}));
  };
  auto const line = column(1, 0, 0);
  TensorOn<B, T, 1> number(backend, Shape{1});
  for (int const exponent : exponents<T>) {
    CAPTURE(exponent);
    double const size = std::ldexp(1, exponent);
    auto const slanted = column(0, 3 * size, 4 * size);
    Lines::norm(backend, slanted, number.view());
    CHECK(total(backend, number) / size == doctest::Approx(5));
    auto unit = detail::evaluate(backend, slanted);
    grassmann::orthonormalise(backend, unit.view());
    CHECK(difference(download(backend, unit), filled<T>(unit.shape(), {0, 0.6, 0.8})) <
          tolerance<T>);
    if (exponent < -20) {
      auto const near = column(1, size, 0);
      Lines::dist(backend, line, near, number.view());
      CHECK(total(backend, number) / size == doctest::Approx(1));
    }
    auto const direction = column(0, size, 0);
    for (int const of_tangent : {-reach<T>, 0, reach<T>}) {
      auto carried = column(0, std::ldexp(1, of_tangent), std::ldexp(2, of_tangent));
      Lines::parallel_transport(backend, line, direction, carried, carried.view());
      CHECK(difference(shifted<double>(download(backend, carried), -of_tangent),
                       filled<double>(carried.shape(), {-std::sin(size), std::cos(size), 2})) <
            tolerance<T>);
    }
  }
}

/// At a mean, the logarithms add up to nothing.
template <class T>
void check_karcher_mean(B& backend, Shape<3> shape, std::uint64_t seed) {
  CAPTURE(shape);
  TensorOn<B, T, 3> bases(backend, shape);
  TensorOn<B, T, 2> mean(backend, {shape[1], shape[2]});
  grassmann::detail::random_points(backend, bases.view(), Random(seed));
  CHECK(grassmann::karcher_mean(backend, bases, mean.view()).converged);
  grassmann::Grassmann<B, T>::log(backend, mean.view().repeated(shape[0]), bases, bases.view());
  CHECK(largest(download(backend, ccnn::mean<0>(bases))) < 2 * tolerance<T>);
}

TEST_CASE_TEMPLATE("subspaces that lie far apart have a Karcher mean", T, float, double) {
  B backend = make_backend();
  for (std::uint64_t seed = 0; seed < 3; ++seed) check_karcher_mean<T>(backend, {9, 10, 3}, seed);
#if defined(CCNN_TEST_CPU) && !defined(__SANITIZE_ADDRESS__)
  check_karcher_mean<T>(backend, {20, 64, 16}, 0);
#endif
}

TEST_CASE_TEMPLATE("second moments give the true principal directions at any scale and offset", T,
                   float, double) {
  B backend = make_backend();
  Reference host;
  auto const spreads = filled<double>(Shape{6, 1}, {1, 5, 2, 4, 1, 3});
  auto const noise = coarse_normal(Shape{6, 40}, 1);
  for (double const offset : {0.0, 100.0, large_offset<T>, large_offset<T> / 1024}) {
    Matrix const map = converted<double>(noise * spreads + offset);
    Matrix const expected = pool<double, grassmann::Jacobi<>>(host, map, 3).basis;
    for (int const exponent : {-reach<T>, 0, reach<T> - 40}) {
      INFO("offset ", offset, " at 2^", exponent);
      auto const there = upload(backend, shifted<T>(map, exponent));
      grassmann::SecondMoments<B, T> moments(backend, 6);
      for (Index first = 0; first < 40; first += 10)
        moments.add(there.view().slice(1, first, 10).repeated(1));
      auto const top = moments.top(3);
      CHECK(difference(download(backend, top.view()[0]), expected) <
            tolerance<T> + 10 * detail::epsilon<double> * offset);
    }
  }
}

TEST_CASE("second moments keep groups apart, complete a low rank, and refuse NaN") {
  B backend = make_backend();
  auto const lines =
      upload(backend, filled<float>(Shape{3, 3, 1}, {0, 3, 4, 0, 0, 1e30, NAN, 0, 0}));
  auto groups = upload(backend, filled<std::int32_t>(Shape{3}, {0, 2, 7}));
  grassmann::SecondMoments<B> moments(backend, 3, 3);
  moments.add(lines, groups);
  auto const top = moments.top(2);
  CHECK(difference(download(backend, top),
                   filled<float>(top.shape(), {0, 1, 0.6, 0, 0.8, 0, 1, 0, 0, 1, 0, 0, 0, 1, 0, 0,
                                               1, 0})) < tolerance<float>);
  moments.add(lines);
  check_mentions(message_of<NumericError>([&] { return moments.top(2); }), {"NaN"});
}

}  // namespace
}  // namespace ccnn::testing
