// The geometry in plain Eigen, by the same methods as in geometry_peers.py. Nothing is checked.
#pragma once

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <Eigen/QR>
#include <cmath>
#include <limits>
#include <unsupported/Eigen/MatrixFunctions>

#include "eigen_pooling_peers.hpp"

namespace sweep::plain {

template <class T>
class Geometry {
  using Given = Matrix<T> const&;
  using Bases = std::vector<Matrix<T>> const&;

 public:
  explicit Geometry(std::string_view form)
      : by_svd_(form.starts_with("svd")),
        by_qr_(form == "qr"),
        twice_(form.ends_with("twice")),
        uses_sines_(!form.ends_with("cosines")),
        uses_cosines_(!form.ends_with(" sines")) {}

  void offer(OnMatrices<T>& on) const {
    on.offer("projection_distance", [&](Given a, Given b) {
      Matrix<T> const m = overlap(a, b);
      return uses_sines_ ? minus(b, a, m).squaredNorm() : T(b.cols()) - m.squaredNorm();
    });
    on.offer("projection_distance_gradient", [](Given a, Given b) -> Matrix<T> {
      Matrix<T> const m = overlap(a, b);
      return -2 * minus(b, a, m) * m.transpose();
    });
    on.offer("principal_angles", [&](Given a, Given b) { return angles(a, b); });
    on.offer("geodesic_distance", [&](Given a, Given b) { return angles(a, b).norm(); });
    on.offer("orthonormalise", [&](Given a) { return orthonormalised(a); });
    on.offer("grassmann_projection", [](Given x, Given v) { return minus(v, x, overlap(x, v)); });
    on.offer("stiefel_projection", [](Given x, Given v) {
      Matrix<T> const along = overlap(x, v);
      return minus(v, x, (along + along.transpose()) / 2);
    });
    for (std::string const prefix : {"grassmann_", "stiefel_"}) {
      on.offer(prefix + "qr", [&](Given x, Given h) { return orthonormalised(x + h); });
      on.offer(prefix + "polar", [&](Given x, Given h) { return polar(x + h); });
    }
    on.offer("grassmann_cayley", [](Given x, Given h) { return cayley(x, h, overlap(h, h) / 4); });
    on.offer("stiefel_cayley", [](Given x, Given h) {
      Matrix<T> const along = overlap(x, h);
      Matrix<T> const normal = minus(h, x, along);
      return cayley(x, normal, overlap(normal, normal) / 4 - along / 2);
    });
    on.offer("grassmann_exp", [&](Given x, Given h) { return grassmann_exp(x, h); });
    on.offer("stiefel_exp", [&](Given x, Given h) { return stiefel_exp(x, h); });
    on.offer("log", [&](Given x, Given y) { return log(x, y); });
    on.offer("geodesic", [&](Given x, Given y) { return geodesic(x, y); });
    on.offer("parallel_transport", [&](Given x, Given h, Given d) { return transport(x, h, d); });
    on.offer("projection_mean", [](Bases bases) { return projection_mean(bases); });
    on.offer("karcher_mean", [&](Bases bases) { return karcher_mean(bases); });
  }

 private:
  static Matrix<T> overlap(Given a, Given b) { return a.transpose() * b; }

  /// A − B C
  static Matrix<T> minus(Matrix<T> a, Given b, Given c) {
    a.noalias() -= b * c;
    return a;
  }

  /// A B + C D
  static Matrix<T> sum_of_products(Given a, Given b, Given c, Given d) {
    Matrix<T> sum = a * b;
    sum.noalias() += c * d;
    return sum;
  }

  /// L f(values) Rᵀ
  static Matrix<T> mapped(Matrix<T> left, Vector<T> const& values, Given right, auto function) {
    for (Index j = 0; j < left.cols(); ++j) left.col(j) *= function(values(j));
    return left * right.transpose();
  }

  static T sinc(T angle) { return angle == 0 ? 1 : std::sin(angle) / angle; }
  static T arccos(T cosine) { return std::acos(std::min(cosine, T{1})); }

  /// Falling.
  Vector<T> singular_values(Given a) const {
    if (by_svd_) return svd(a).values;
    return roots(Eigh<T>(gram(a), Eigen::EigenvaluesOnly)).reverse();
  }

  Svd<T> decomposed(Given a, unsigned sides) const {
    if (by_svd_) return svd(a, sides);
    Eigh<T> const eigh(gram(a));
    Svd<T> found{{}, roots(eigh), eigh.eigenvectors()};
    if (sides == both_sides) {
      found.left.noalias() = a * found.right;
      found.left.array().rowwise() /= found.values.array().transpose();
    }
    return found;
  }

  Vector<T> angles(Given a, Given b) const {
    Matrix<T> const m = overlap(a, b);
    if (!uses_sines_) return singular_values(m).cwiseMin(1).array().acos();
    Vector<T> const sines = singular_values(minus(b, a, m)).reverse();
    if (!uses_cosines_) return sines.cwiseMin(1).array().asin();
    return sines.binaryExpr(singular_values(m), [](T y, T x) { return std::atan2(y, x); });
  }

  /// Returns Q, and replaces `a` by R.
  static Matrix<T> householder(Matrix<T>& a) {
    Eigen::HouseholderQR<Matrix<T>> const qr(a);
    a = qr.matrixQR().topRows(a.cols()).template triangularView<Eigen::Upper>();
    return qr.householderQ() * Matrix<T>::Identity(qr.rows(), qr.cols());
  }

  Matrix<T> orthonormalised(Matrix<T> a) const {
    if (by_qr_) {
      Matrix<T> q = householder(a);
      for (Index j = 0; j < q.cols(); ++j) q.col(j) *= std::copysign(T{1}, a(j, j));
      return q;
    }
    for (int pass = 0; pass < (twice_ ? 2 : 1); ++pass)
      Eigen::LLT<Matrix<T>>(gram(a)).matrixU().template solveInPlace<Eigen::OnTheRight>(a);
    return a;
  }

  Matrix<T> polar(Given a) const {
    auto const [u, s, v] = decomposed(a, by_svd_ ? both_sides : unsigned{Eigen::ComputeThinV});
    if (by_svd_) return u * v.transpose();
    return a * mapped(v, s, v, [](T value) { return 1 / value; });
  }

  static Matrix<T> cayley(Given x, Given normal, Matrix<T> system) {
    system.diagonal().array() += 1;
    Matrix<T> end = -x;
    end.noalias() += Matrix<T>(2 * x + normal) * Matrix<T>(system.inverse());
    return end;
  }

  Matrix<T> grassmann_exp(Given x, Given h) const {
    auto const [u, s, v] = decomposed(h, Eigen::ComputeThinV);
    return sum_of_products(x, mapped(v, s, v, [](T angle) { return std::cos(angle); }), h,
                           mapped(v, s, v, sinc));
  }

  Matrix<T> stiefel_exp(Given x, Given h) const {
    Index const k = x.cols();
    Matrix<T> const a = overlap(x, h);
    Matrix<T> generator(2 * k, 2 * k);
    Matrix<T> q;
    if (by_qr_) {
      Matrix<T> r = minus(h, x, a);
      q = householder(r);
      generator << 2 * a, -r.transpose(), r, Matrix<T>::Zero(k, k);
    } else {
      generator << a, -overlap(h, h), Matrix<T>::Identity(k, k), a;
    }
    Matrix<T> const flow = Matrix<T>(generator.exp()).leftCols(k) * Matrix<T>(Matrix<T>(-a).exp());
    return sum_of_products(x, flow.topRows(k), by_qr_ ? q : h, flow.bottomRows(k));
  }

  Matrix<T> log(Given x, Given y) const {
    Matrix<T> const m = overlap(x, y);
    auto const [p, cosines, r] = decomposed(m, both_sides);
    return minus(y, x, m) * mapped(r, cosines, p, [](T c) { return 1 / sinc(arccos(c)); });
  }

  Matrix<T> geodesic(Given x, Given y) const {
    constexpr auto t = static_cast<T>(geodesic_fraction);
    Matrix<T> const m = overlap(x, y);
    auto const [p, cosines, r] = decomposed(m, both_sides);
    Vector<T> const theta = cosines.unaryExpr(&arccos);
    Matrix<T> const of_y = mapped(r, theta, p, [](T a) { return t * sinc(t * a) / sinc(a); });
    Matrix<T> const of_x = mapped(p, theta, p, [](T a) { return std::cos(t * a); });
    return sum_of_products(x, minus(of_x, m, of_y), y, of_y);
  }

  Matrix<T> transport(Given x, Given h, Given d) const {
    auto const [u, s, v] = decomposed(h, Eigen::ComputeThinV);
    Matrix<T> const along = overlap(overlap(h, d), v);
    auto const versine = [](T angle) { return sinc(angle / 2) * sinc(angle / 2) / 2; };
    return minus(minus(d, x, mapped(v, s, along, sinc)), h, mapped(v, s, along, versine));
  }

  static Matrix<T> projection_mean(Bases bases) {
    Index const k = bases[0].cols();
    Matrix<T> stacked(bases[0].rows(), k * std::ssize(bases));
    for (Index n = 0; Given basis : bases) stacked.middleCols(k * n++, k) = basis;
    return ByGram<T>(stacked, k).basis();
  }

  Matrix<T> karcher_mean(Bases bases) const {
    Matrix<T> mean = projection_mean(bases);
    T const tolerance = 100 * std::numeric_limits<T>::epsilon() * std::sqrt(T(mean.cols()));
    for (int iteration = 0; iteration < 100; ++iteration) {
      Matrix<T> pull = Matrix<T>::Zero(mean.rows(), mean.cols());
      for (Given basis : bases) pull += log(mean, basis);
      pull = minus(pull, mean, overlap(mean, pull)) / T(bases.size());
      if (pull.norm() <= tolerance) break;
      mean = grassmann_exp(mean, pull);
    }
    return mean;
  }

  bool by_svd_;
  bool by_qr_;
  bool twice_;
  bool uses_sines_;
  bool uses_cosines_;
};

}  // namespace sweep::plain
