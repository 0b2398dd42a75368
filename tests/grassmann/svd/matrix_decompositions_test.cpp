// The decompositions of Eigen matrices, against Eigen's own.
#include "grassmann/svd/matrix_decompositions.hpp"

#include <Eigen/SVD>
#include <list>

#include "grassmann/svd/matrices.hpp"
#include "support/eigen_helpers.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE(
    "truncated_svd of an Eigen expression agrees with JacobiSVD, and its gradient with "
    "differences") {
  for (auto const& [rows, columns] : {std::pair{4, 6}, {30, 13}}) {
    Eigen::MatrixXd const a = drawn_matrix(rows, columns, 1);
    Eigen::JacobiSVD<Eigen::MatrixXd> const oracle(a, Eigen::ComputeThinU | Eigen::ComputeThinV);
    auto const approximation = [](Eigen::MatrixXd const& of) -> Eigen::MatrixXd {
      auto const found = grassmann::truncated_svd(of, 3);
      return found.u * found.singular_values.asDiagonal() * found.v.transpose();
    };
    CHECK(approximation(a).isApprox(oracle.matrixU().leftCols(3) *
                                        oracle.singularValues().head(3).asDiagonal() *
                                        oracle.matrixV().leftCols(3).transpose(),
                                    1e-12));
    auto const [u, s, v, status] = grassmann::truncated_svd(a + 0 * a, 3);
    CHECK(status == grassmann::Status::ok);
    CHECK(u.isApprox(grassmann::top_subspace(a, 3), 1e-12));

    Eigen::MatrixXd const g = drawn_matrix(rows, columns, 2);  // The loss is Σ g · approximation.
    Eigen::MatrixXd const h = drawn_matrix(rows, columns, 3);
    Eigen::MatrixXd const gradient = grassmann::truncated_svd_gradient(
        a, g * v * s.asDiagonal(), (u.transpose() * g * v).diagonal(),
        g.transpose() * u * s.asDiagonal());
    double const slope =
        g.cwiseProduct(approximation(a + 1e-6 * h) - approximation(a - 1e-6 * h)).sum() / 2e-6;
    CHECK(gradient.cwiseProduct(h).sum() == doctest::Approx(slope).epsilon(1e-6));
  }
}

TEST_CASE("top_eigenpairs of an Eigen expression agrees with SelfAdjointEigenSolver") {
  for (int const side : {3, 150}) {
    Eigen::MatrixXd const half = drawn_matrix(side, side, 1);
    Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> const oracle(half + half.transpose());
    auto const found = grassmann::top_eigenpairs(half + half.transpose(), 2);
    CHECK(found.values.isApprox(oracle.eigenvalues().tail(2).reverse(), 1e-13));
    CHECK((found.vectors.transpose() * oracle.eigenvectors().rightCols(2))
              .cwiseAbs()
              .rowwise()
              .reverse()
              .isIdentity(1e-11));
    // That of the values' sum is the projector.
    CHECK(grassmann::top_eigenpairs_gradient(half + half.transpose(), Eigen::Vector2d::Ones(),
                                             0 * found.vectors)
              .isApprox(found.vectors * found.vectors.transpose(), 1e-13));
    CHECK(grassmann::top_eigenpairs(half.selfadjointView<Eigen::Lower>(), 1).values(0) ==
          doctest::Approx(half.selfadjointView<Eigen::Lower>().eigenvalues().maxCoeff()));
  }
}

TEST_CASE("a range of matrices of different widths gives what each gives alone") {
  std::list<Eigen::MatrixXf> maps;
  for (int n = 0; n < 9; ++n) maps.emplace_back(drawn_matrix(12, 3 + 4 * n, n).cast<float>());
  for (int n = 0; n < 70; ++n) maps.emplace_back(drawn_matrix(12, 5, n).cast<float>());
  auto const bases = grassmann::top_subspace(maps, 3);
  auto const spectra = grassmann::top_spectrum(maps, 3);
  auto const factors = grassmann::truncated_svd(maps, 3);
  std::vector<Eigen::MatrixXf> grams;
  for (auto const& map : maps) grams.emplace_back(map * map.transpose());
  auto const pairs = grassmann::top_eigenpairs(grams, 3);
  for (std::size_t n = 0; auto const& map : maps) {
    CHECK(bases[n] == grassmann::top_subspace(map, 3));
    CHECK(spectra[n].subspace == bases[n]);
    CHECK(factors[n].v == grassmann::truncated_svd(map, 3).v);
    CHECK(pairs[n].values.isApprox(spectra[n].singular_values.cwiseAbs2(), 1e-5F));
    ++n;
  }
  CHECK_REFUSED(grassmann::top_subspace(maps, 4), "top_subspace: matrix 0", "rank 4");
  CHECK_REFUSED(grassmann::top_eigenpairs(maps, 1), "top_eigenpairs: matrix 0", "not square");
  maps.back()(1, 2) = NAN;
  CHECK_REFUSED(grassmann::top_subspace(maps, 3), "matrix 78 holds NaN", "row 1 and column 2");
  maps.clear();
  CHECK_REFUSED(grassmann::truncated_svd(maps, 3), "truncated_svd", "range of matrices is empty");
}

TEST_CASE("a decomposition names the entry at fault") {
  Eigen::Matrix3d a = Eigen::Matrix3d::Identity();
  Eigen::Vector3d const column(1, 0, NAN);
  Eigen::Matrix<double, 1, 1> const one(1);
  CHECK_REFUSED(grassmann::truncated_svd_gradient(a, a.col(0), one, column),
                "v_gradient holds NaN");
  CHECK_REFUSED(grassmann::top_eigenpairs_gradient(a, column, a.col(0)),
                "values_gradient has shape (3, 1)");
  CHECK_REFUSED(grassmann::truncated_svd(a, 0), "rank 0", "3 rows");
  a(2, 1) = 0.5;
  CHECK_REFUSED(grassmann::top_eigenpairs(a, 1), "the matrix is not symmetric", "(2, 1) is 0.5",
                "(1, 2) is 0");
  a(0, 1) = INFINITY;
  CHECK_REFUSED(grassmann::top_eigenpairs(a, 1), "NaN or infinity", "row 0 and column 1");
  CHECK_REFUSED(grassmann::truncated_svd(a, 1), "truncated_svd", "NaN or infinity");
}

}  // namespace
}  // namespace ccnn::testing
