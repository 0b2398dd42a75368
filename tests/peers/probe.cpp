// Gives the Python tests what the library computes, as npy files in the current folder.
//
//   probe manifolds BACKEND    an array for each operation, from x, y, v and the tangents *_u.npy
//   probe trust_region         both problems' optima with and without a Hessian, from a, b, start
//   probe backbone BACKEND WEIGHTS    features.npy, from images.npy
#include <iostream>

#include "grassmann/grassmann.hpp"
#include "peers/probe.hpp"
#include "support/checking_backend.hpp"

namespace {

using ccnn::testing::load;
using ccnn::testing::save;
using grassmann::Retraction;

template <template <ccnn::Backend, ccnn::Real, Retraction> class Manifold, class B>
void probe_manifold(B& backend, std::string const& name) {
  auto const x = load<double, 3>(backend, "x");
  auto const y = load<double, 3>(backend, "y");
  auto const v = load<double, 3>(backend, "v");
  auto const u = load<double, 3>(backend, name + "_u");
  ccnn::TensorOn<B, double, 3> matrices(backend, x.shape());
  ccnn::TensorOn<B, double, 1> numbers(backend, {x.extent(0)});
  auto const result = matrices.view();
  auto const save_as = [&](char const* operation, auto const& array) {
    save(backend, name + '_' + operation, array);
  };
  Manifold<B, double, Retraction::qr> const manifold;
  manifold.projection(backend, x, v, result);
  save_as("projection", result);
  manifold.inner_product(backend, u, result, numbers.view());
  save_as("inner_product", numbers);
  manifold.norm(backend, u, numbers.view());
  save_as("norm", numbers);
  manifold.transport(backend, y, u, result);
  save_as("transport", result);
  manifold.euclidean_to_riemannian_hessian(backend, x, v, y, u, result);
  save_as("hessian", result);
  manifold.exp(backend, x, u, result);
  save_as("exp", result);
  manifold.retraction(backend, x, u, result);
  save_as("qr", result);
  Manifold<B, double, Retraction::polar>().retraction(backend, x, u, result);
  save_as("polar", result);
  Manifold<B, double, Retraction::cayley>().retraction(backend, x, u, result);
  save_as("cayley", result);
  if constexpr (requires { manifold.log(backend, x, y, result); }) {
    manifold.log(backend, x, y, result);
    save_as("log", result);
    manifold.pair_mean(backend, x, y, result);
    save_as("pair_mean", result);
    manifold.dist(backend, x, y, numbers.view());
    save_as("dist", numbers);
    ccnn::TensorOn<B, double, 2> angles(backend, {x.extent(0), x.extent(2)});
    grassmann::principal_angles(backend, x, y, angles.view());
    save_as("angles", angles);
  }
}

/// Minimises −tr(XᵀAX) on Grassmann, and ‖AX − B‖² on Stiefel.
void probe_trust_region() {
  using Eigen::MatrixXd;
  using ByRows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  ccnn::Cpu backend;
  auto const matrix = [&](char const* name) -> MatrixXd {
    auto const array = load<double, 2>(backend, name);
    return ByRows::Map(array.data(), array.extent(0), array.extent(1));
  };
  MatrixXd const a = matrix("a");
  MatrixXd const b = matrix("b");
  MatrixXd const start = matrix("start");
  auto const solve = [&](std::string const& name, grassmann::Geometry geometry, auto const& cost,
                         auto const& gradient, auto const& hessian) {
    auto const keep = [&](char const* suffix, grassmann::Solution<double> const& found) {
      std::vector const report{found.minimum.cost, found.minimum.gradient_norm,
                               static_cast<double>(found.minimum.iterations)};
      save(backend, name + suffix, ccnn::view_of(found.point));
      save(backend, name + suffix + "_report", ccnn::view_of(report));
    };
    grassmann::TrustRegionOptions const options{.tolerance = 1e-9};
    keep("_hessian", grassmann::trust_region(geometry, start, cost, gradient, hessian, options));
    keep("_differences", grassmann::trust_region(geometry, start, cost, gradient, options));
  };
  auto const times_a = [&](MatrixXd const& x) -> MatrixXd { return a.lazyProduct(x); };
  solve(
      "dominant", grassmann::Geometry::grassmann,
      [&](MatrixXd const& x) { return -x.cwiseProduct(times_a(x)).sum(); },
      [&](MatrixXd const& x) -> MatrixXd { return -2 * times_a(x); },
      [&](MatrixXd const& /*x*/, MatrixXd const& h) -> MatrixXd { return -2 * times_a(h); });
  solve(  // A is symmetric.
      "procrustes", grassmann::Geometry::stiefel,
      [&](MatrixXd const& x) { return (times_a(x) - b).squaredNorm(); },
      [&](MatrixXd const& x) -> MatrixXd { return 2 * times_a(times_a(x) - b); },
      [&](MatrixXd const& /*x*/, MatrixXd const& h) -> MatrixXd {
        return 2 * times_a(times_a(h));
      });
}

template <class B>
void probe(B backend, std::vector<std::string> const& words) {
  if (words.at(0) == "manifolds") {
    probe_manifold<grassmann::Stiefel>(backend, "stiefel");
    probe_manifold<grassmann::Grassmann>(backend, "grassmann");
    return;
  }
  ccnn::testing::probe_backbone(backend, words.at(2));
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> const words(argv + 1, argv + argc);
  if (words.at(0) == "trust_region") {
    probe_trust_region();
  } else if (words.at(1) == "checking") {
    probe(ccnn::testing::Checking({.order = ccnn::testing::Order::shuffled}), words);
  } else {
    probe(ccnn::Cpu(), words);
  }
  return 0;
} catch (std::exception const& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
