// The tracker's kernel for one column, against its definition in plain Eigen.
#include "grassmann/svd/matrix_tracker.hpp"

#include <Eigen/SVD>

#include "support/eigen_helpers.hpp"

namespace ccnn::testing {
namespace {

double outside(Eigen::MatrixXd const& basis, Eigen::MatrixXd const& vectors) {
  return (vectors - basis * (basis.transpose() * vectors)).norm();
}

TEST_CASE("each update of a tracker is the truncated SVD of [U S, x]") {
  for (auto const& [channels, rank] : {std::pair{1, 1}, {4, 4}, {9, 1}, {20, 5}, {30, 11}}) {
    Shape const shape{channels, rank};
    CAPTURE(shape);
    grassmann::SubspaceTracker tracker(channels, rank, 0.9);
    CHECK(tracker.basis().isIdentity());
    for (int step = 0; step < 100; ++step) {
      Eigen::MatrixXd x = drawn_matrix(channels, 1, step);
      if (step % 7 == 3) x = tracker.basis() * x.topRows(rank);
      if (step == 40) x.setZero();
      if (step == 90) x *= 1e5;
      Eigen::MatrixXd joined(channels, rank + 1);
      joined << std::sqrt(0.9) * tracker.basis() * tracker.singular_values().asDiagonal(), x;
      Eigen::JacobiSVD<Eigen::MatrixXd> const oracle(joined, Eigen::ComputeThinU);
      tracker.update(x);
      Eigen::VectorXd const values = oracle.singularValues().head(rank);
      CHECK(tracker.singular_values().isApprox(values, 1e-13));
      CHECK(outside(tracker.basis(), oracle.matrixU().leftCols(rank) * values.asDiagonal()) <
            1e-11 * values(0));
      CHECK(tracker.basis().isUnitary(1e-13));
    }
  }
}

TEST_CASE("a tracker forgets an old subspace, and stays orthonormal for a million updates") {
  Eigen::MatrixXd const coefficients = drawn_matrix(3, 1009, 0);
  Eigen::MatrixXd const noise = 1e-3 * drawn_matrix(8, 1009, 1);
  Eigen::MatrixXd const planes[] = {drawn_matrix(8, 3, 2), drawn_matrix(8, 3, 3)};
  grassmann::SubspaceTracker tracker(8, 3, 0.99);
#if defined(CCNN_COMPILED)
  constexpr int updates = 1'000'000;
#else
  constexpr int updates = 10'000;  // Under the sanitizers.
#endif
  for (auto const& plane : planes) {
    Eigen::MatrixXf const stream = (plane * coefficients + noise).cast<float>();
    for (int step = 0; step < updates / 2; ++step) tracker.update(stream.col(step % stream.cols()));
    CHECK(outside(tracker.basis(), plane) < 1e-2);
    CHECK(tracker.basis().isUnitary(1e-13));
  }
}

TEST_CASE("a tracker takes blocks and any scale, and is unchanged by a bad column") {
  Eigen::MatrixXd const columns = drawn_matrix(6, 2, 0) * drawn_matrix(2, 9, 1);
  for (double const scale : {1.0, 1e-200, 1e200}) {
    grassmann::SubspaceTracker tracker(6, 2);
    tracker.update(scale * columns.leftCols(7));
    tracker.update(scale * columns.col(7));
    Eigen::MatrixXd const by_rows = scale * columns.transpose();
    tracker.update(by_rows.row(8).transpose());
    CHECK((tracker.singular_values() / scale)
              .isApprox(columns.jacobiSvd().singularValues().head(2), 1e-13));
    Eigen::MatrixXd const before = tracker.basis();
    grassmann::SubspaceTracker<float> in_float(6, 2);
    in_float.update(columns.cast<float>());
    CHECK(in_float.basis().isApprox(before.cast<float>(), 1e-5F));
    CHECK_REFUSED(tracker.update(columns.col(0) * NAN), "SubspaceTracker", "columns holds NaN");
    CHECK_REFUSED(tracker.update(columns.row(0)), "(1, 9)", "6 rows");
    CHECK(tracker.basis() == before);
    grassmann::SubspaceTracker resumed(6, 2, 0.5);
    resumed.update(drawn_matrix(6, 3, 2));
    resumed.restart(before * tracker.singular_values().asDiagonal());
    CHECK(resumed.basis().isApprox(before, 1e-13));
    CHECK((resumed.singular_values() / scale).isApprox(tracker.singular_values() / scale, 1e-13));
  }
  CHECK_REFUSED(grassmann::SubspaceTracker(3, 4), "rank 4", "3 channels");
  CHECK_REFUSED(grassmann::SubspaceTracker(3, 2, 1.5), "forgetting is 1.5");
}

}  // namespace
}  // namespace ccnn::testing
