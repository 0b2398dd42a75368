// The passes of the geometry.
#pragma once

#include <string_view>

#include "grassmann/manifold/detail/gradients/angles.hpp"
#include "grassmann/manifold/detail/gradients/steps.hpp"
#include "grassmann/manifold/detail/screening.hpp"
#include "grassmann/manifold/manifolds.hpp"
#include "passes.hpp"

namespace binding {

namespace core = grassmann::detail;
using grassmann::Geometry;
using grassmann::Retraction;

/// A function of ccnn.geometry on batches. A number is a matrix (1, 1) and the angles are a row;
/// the distances between all pairs are (n, m, 1).
struct Call {
  std::string_view name;
  Geometry geometry;
  Retraction kind;
  Array<3> first;
  Array<3> second;
  Array<3> result;

  [[nodiscard]] bool is_pairwise() const { return name.starts_with("pairwise"); }
  [[nodiscard]] bool is_step() const { return name == "retract" || name == "exp_map"; }
  [[nodiscard]] bool is_measure() const {
    return name == "principal_angles" || name.find("distance") != name.npos;
  }

  void require_shapes() const {
    auto const a = first.shape;
    auto const b = second.shape;
    if (is_pairwise()) {
      core::require_all_pairs(name, a, b, {result.shape[0], result.shape[1] * result.shape[2]});
    } else if (is_measure()) {
      ccnn::Index const k = core::require_pairs(name, a, b);
      core::require_shape(name, "the result", result.shape,
                          {a[0], 1, name == "principal_angles" ? k : 1}, "a", a);
    } else {
      core::require_points(name, a);
      core::require_shape(name, "the result", result.shape, a, "a", a);
      if (name != "orthonormalised") core::require_shape(name, "b", b, a, "a", a);
    }
  }

  /// Calls action(operation) for those of two arguments that have a pull_back().
  void with_operation(auto const& action) const {
    if (name == "principal_angles") return action(core::PrincipalAngles{});
    if (name == "geodesic_distance") return action(core::GeodesicDistance{});
    if (name == "log_map") return action(core::Logarithm{});
    if (name == "project_to_tangent") return action(core::TangentPart{geometry, /*twice=*/true});
    core::require(is_step(), "ccnn: the geometry has no function ", name);
    if (name == "exp_map" || kind == Retraction::exp)
      return action(core::Step<Retraction::exp>{geometry});
    if (kind == Retraction::polar) return action(core::Step<Retraction::polar>{geometry});
    if (kind == Retraction::cayley) return action(core::Step<Retraction::cayley>{geometry});
    action(core::Step<Retraction::qr>{geometry});
  }
};

/// The forward pass on a GPU. If an argument is suspect it says so, and computes nothing.
struct Evaluate {
  bool in_double;
  Call call;
  bool* is_suspect;

  template <ccnn::Real T, ccnn::Backend B>
  void run(B& on) const {
    call.require_shapes();
    auto const a = call.first.on<T const>(on);
    auto const b = call.second.on<T const>(on);
    auto const result = call.result.on<T>(on);
    *is_suspect = !are_fit<T>(on, a, b);
    if (*is_suspect || result.empty()) return;
    if (call.name == "orthonormalised") return core::Orthonormalisation{}(on, result, a);
    if (call.name == "projection_distance") return core::ProjectionDistance{}(on, result, a, b);
    if (call.name == "pairwise_projection_distances")
      return grassmann::pairwise_projection_distances(on, a, b, result.rows());
    if (call.is_pairwise()) return grassmann::pairwise_geodesic_distances(on, a, b, result.rows());
    call.with_operation([&](auto const& operation) { operation(on, result, a, b); });
  }

  template <ccnn::Real T, ccnn::Backend B>
  bool are_fit(B& on, ccnn::In<B, T, 3> a, ccnn::In<B, T, 3> b) const {
    if (call.name == "orthonormalised") return core::are_finite<B, T>(on, a);
    if (!core::are_bases<B, T>(on, a)) return false;
    if (call.name == "project_to_tangent") return core::are_finite<B, T>(on, b);
    return call.is_step() ? core::are_tangents<B, T>(on, call.geometry, a, b)
                          : core::are_bases<B, T>(on, b);
  }
};

/// The backward pass. A gradient that is not wanted is empty, and the others are dense.
struct PullBack {
  bool in_double;
  Call call;
  Array<3> of_result;
  Array<3> of_first;
  Array<3> of_second;

  template <ccnn::Real T, ccnn::Backend B>
  void run(B& on) const {
    call.require_shapes();
    core::Pullback<B, T> const pass{call.first.on<T const>(on),  call.second.on<T const>(on),
                                    call.result.on<T const>(on), of_result.on<T const>(on),
                                    of_first.on<T>(on),          of_second.on<T>(on)};
    core::require_shape(call.name, "the gradient", of_result.shape, call.result.shape, "the result",
                        call.result.shape);
    if (call.is_pairwise()) return core::differentiate_all_geodesics(on, pass);
    if (call.name == "orthonormalised")
      return core::differentiate(on, core::Orthonormalisation{}, pass);
    call.with_operation([&](auto const& operation) { core::differentiate(on, operation, pass); });
  }
};

}  // namespace binding
