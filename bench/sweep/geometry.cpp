// ccnn's geometry, batched and on Eigen matrices.
#include <algorithm>

#include "grassmann/manifold/matrices.hpp"
#include "grassmann/manifold/matrix_geometry.hpp"
#include "grassmann/manifold/matrix_means.hpp"
#include "on_matrices.hpp"
#include "on_views.hpp"

namespace sweep {
namespace {

using grassmann::Geometry;
using grassmann::Retraction;

template <class T>
class Batched {
 public:
  explicit Batched(Work& work) : work_(work) {}

  void time() {
    using Subspaces = grassmann::Grassmann<ccnn::Cpu, T>;
    offer_distances();
    offer_steps<grassmann::Grassmann>("grassmann_");
    offer_steps<grassmann::Stiefel>("stiefel_");
    offer("orthonormalise", [&] {
      std::copy_n(a_.data(), a_.size(), result_.data());  // It works in place.
      grassmann::orthonormalise(on_, result_);
    });
    offer("inner_product", [&] { Subspaces::inner_product(on_, a_, b_, numbers_); });
    offer("norm", [&] { Subspaces::norm(on_, a_, numbers_); });
    offer("log", [&] { Subspaces::log(on_, a_, b_, result_); });
    offer("geodesic", [&] { Subspaces::geodesic(on_, a_, b_, geodesic_fraction, result_); });
    offer("parallel_transport", [&] { Subspaces::parallel_transport(on_, a_, b_, c_, result_); });
    offer("projection_mean", [&] {
      weights_.empty() ? grassmann::projection_mean(on_, a_, result_[0])
                       : grassmann::projection_mean(on_, a_, weights_, result_[0]);
    });
    offer("karcher_mean", [&] {
      weights_.empty() ? grassmann::karcher_mean(on_, a_, result_[0])
                       : grassmann::karcher_mean(on_, a_, weights_, result_[0]);
    });
  }

 private:
  void offer(std::string_view name, std::function<void()> const& step) {
    if (name == work_.function) time_steps(work_, step);
  }

  void offer_distances() {
    offer("projection_distance", [&] { grassmann::projection_distance(on_, a_, b_, numbers_); });
    offer("projection_distance_gradient",
          [&] { grassmann::projection_distance_gradient(on_, a_, b_, result_); });
    offer("principal_angles", [&] { grassmann::principal_angles(on_, a_, b_, table_); });
    offer("geodesic_distance", [&] { grassmann::geodesic_distance(on_, a_, b_, numbers_); });
    offer("pairwise_projection_distances",
          [&] { grassmann::pairwise_projection_distances(on_, a_, b_, table_); });
    offer("pairwise_geodesic_distances",
          [&] { grassmann::pairwise_geodesic_distances(on_, a_, b_, table_); });
  }

  template <template <class, class, Retraction> class Manifold>
  void offer_steps(std::string const& prefix) {
    Manifold<ccnn::Cpu, T, Retraction::qr> const manifold;
    Manifold<ccnn::Cpu, T, Retraction::polar> const polar;
    Manifold<ccnn::Cpu, T, Retraction::cayley> const cayley;
    offer(prefix + "projection", [&] { manifold.projection(on_, a_, b_, result_); });
    offer(prefix + "hessian",
          [&] { manifold.euclidean_to_riemannian_hessian(on_, a_, b_, c_, d_, result_); });
    offer(prefix + "qr", [&] { manifold.retraction(on_, a_, b_, result_); });
    offer(prefix + "polar", [&] { polar.retraction(on_, a_, b_, result_); });
    offer(prefix + "cayley", [&] { cayley.retraction(on_, a_, b_, result_); });
    offer(prefix + "exp", [&] { manifold.exp(on_, a_, b_, result_); });
  }

  Work& work_;
  ccnn::Cpu& on_ = one_thread();
  ccnn::View<T const, 3> a_ = view_of<T const>(work_.inputs[0]);
  ccnn::View<T const, 3> b_ = view_of<T const>(work_.inputs[1]);
  ccnn::View<T const, 3> c_ = view_of<T const>(work_.inputs[2]);
  ccnn::View<T const, 3> d_ = view_of<T const>(work_.inputs[3]);
  ccnn::View<T const, 1> weights_{b_.data(), {b_.extent(0)}};
  ccnn::View<T, 3> result_ = view_of<T>(work_.results[0]);
  ccnn::View<T, 2> table_{result_.data(), {result_.extent(0), result_.extent(1)}};
  ccnn::View<T, 1> numbers_{result_.data(), {result_.extent(0)}};
};

template <class T>
void offer_steps(OnMatrices<T>& on, std::string const& prefix, Geometry geometry) {
  using Given = Matrix<T> const&;
  auto const retraction = [&](Retraction kind) {
    return [=](Given x, Given h) { return grassmann::retract(x, h, geometry, kind); };
  };
  on.offer(prefix + "projection",
           [&](Given x, Given v) { return grassmann::project_to_tangent(x, v, geometry); });
  on.offer(prefix + "qr", retraction(Retraction::qr));
  on.offer(prefix + "polar", retraction(Retraction::polar));
  on.offer(prefix + "cayley", retraction(Retraction::cayley));
  on.offer(prefix + "exp", [&](Given x, Given h) { return grassmann::exp_map(x, h, geometry); });
}

template <class T>
void time_geometry(Work& work) {
  if (std::string_view(work.form) == "batched") return Batched<T>(work).time();
  using Given = Matrix<T> const&;
  using Bases = std::vector<Matrix<T>> const&;
  OnMatrices<T> on(work);
  on.offer("projection_distance",
           [](Given a, Given b) { return grassmann::projection_distance(a, b); });
  on.offer("projection_distance_gradient",
           [](Given a, Given b) { return grassmann::projection_distance_gradient(a, b); });
  on.offer("principal_angles", [](Given a, Given b) { return grassmann::principal_angles(a, b); });
  on.offer("geodesic_distance",
           [](Given a, Given b) { return grassmann::geodesic_distance(a, b); });
  offer_steps(on, "grassmann_", Geometry::grassmann);
  offer_steps(on, "stiefel_", Geometry::stiefel);
  on.offer("orthonormalise", [](Given a) { return grassmann::orthonormalised(a); });
  on.offer("log", [](Given x, Given y) { return grassmann::log_map(x, y); });
  on.offer("geodesic",
           [](Given x, Given y) { return grassmann::geodesic(x, y, geodesic_fraction); });
  on.offer("parallel_transport",
           [](Given x, Given h, Given d) { return grassmann::parallel_transport(x, h, d); });
  on.offer_for_all("pairwise_projection_distances",
                   [](Bases a, Bases b) { return grassmann::pairwise_projection_distances(a, b); });
  on.offer_for_all("pairwise_geodesic_distances",
                   [](Bases a, Bases b) { return grassmann::pairwise_geodesic_distances(a, b); });
  on.offer("projection_mean", [](Bases bases) { return grassmann::projection_mean(bases); });
  on.offer("karcher_mean", [](Bases bases) { return grassmann::karcher_mean(bases); });
}

}  // namespace
}  // namespace sweep

char const* sweep_time(sweep::Work* work) {
  return sweep::serve(*work, sweep::time_geometry<float>, sweep::time_geometry<double>);
}
