// The kernels of HyperplaneSplit. Each covers all nodes of a level.
#pragma once

#include "ccnn/backend/conv_block_call.hpp"
#include "ccnn/core/random.hpp"
#include "ccnn/nn/detail/samples.hpp"
#include "ccnn/tree/detail/node_loss.hpp"

namespace ccnn::detail {

/// What a level's hyperplanes have computed for one batch.
template <Real T>
struct SplitState {
  Routes routes;
  T* projections = nullptr;           ///< (samples): xᵀP
  ProjectionSums* moments = nullptr;  ///< (nodes)
  SplitSums* sides = nullptr;         ///< (nodes)

  [[nodiscard]] CCNN_HD double phi(Index sample) const {
    return projections[sample] - moments[routes.node(sample)].mean();
  }
  [[nodiscard]] CCNN_HD double deviation(Index node) const {
    return std::sqrt(sides[node].squares / moments[node].count) / moments[node].unit();
  }
  [[nodiscard]] CCNN_HD NodeLoss<T> loss(Index node) const { return {moments[node], sides[node]}; }

  /// Σ term(sample) over the samples of the team's node.
  CCNN_HD double sum_over_node(auto& team, auto const& term) const {
    auto const node = static_cast<int>(team.index());
    Index const begin = routes.begin(node);
    return team.sum(routes.begin(node + 1) - begin,
                    [&](Index i) -> double { return term(routes.sample(begin + i)); });
  }
};

/// A team takes one sample.
template <Real T>
struct Project {
  SplitState<T> state;
  T const* features;
  T const* directions;
  Index length;

  CCNN_HD void operator()(auto& team) const {
    Index const sample = team.index();
    T const* const x = features + sample * length;
    T const* const direction = directions + state.routes.node(sample) * length;
    T const sum = team.sum(length, [=](Index i) { return x[i] * direction[i]; });
    team.once([&] { state.projections[sample] = sum; });
  }
};

template <Real T>
struct SumProjections {
  SplitState<T> state;

  CCNN_HD void operator()(auto& team) const {
    double const count = state.sum_over_node(team, [](Index /*sample*/) { return 1; });
    double const sum =
        state.sum_over_node(team, [&](Index sample) { return state.projections[sample]; });
    double const magnitude = state.sum_over_node(
        team, [&](Index sample) { return std::abs(state.projections[sample]); });
    team.once([&] { state.moments[team.index()] = {count, sum, magnitude}; });
  }
};

template <Real T>
struct CentreProjections {
  SplitState<T> state;

  CCNN_HD void operator()(Index sample) const {
    state.projections[sample] = static_cast<T>(state.phi(sample));
  }
};

template <Real T>
struct SumSides {
  SplitState<T> state;

  CCNN_HD void operator()(auto& team) const {
    double const unit = state.moments[team.index()].unit();
    auto const phi = [&](Index sample) { return unit * state.phi(sample); };
    SplitSums const sums{
        state.sum_over_node(team, [&](Index sample) { return square(phi(sample)); }),
        state.sum_over_node(team, [&](Index sample) { return phi(sample) >= 0; }),
        state.sum_over_node(team, [&](Index sample) { return larger(phi(sample), 0.0); })};
    team.once([&] { state.sides[team.index()] = sums; });
  }
};

/// Eq. (3) of the tree paper: φ ≥ 0 goes to the left child 2j, the rest to 2j + 1.
template <Real T>
struct ChooseChild {
  SplitState<T> state;
  T const* thresholds;  ///< (nodes): τ for inference; null to use the batch's own.
  double noise;  ///< In standard deviations of φ. Unless it is 0, the state needs its sides.
  Random random;
  Samples samples;
  std::int32_t* children;

  CCNN_HD void operator()(Index sample) const {
    int const node = state.routes.node(sample);
    double phi =
        thresholds != nullptr ? state.projections[sample] + thresholds[node] : state.phi(sample);
    if (noise > 0) phi += noise * state.deviation(node) * random.normal(samples.id(sample));
    children[sample] = 2 * node + (phi >= 0 ? 0 : 1);
  }
};

template <Real T>
struct AddNodeLosses {
  SplitState<T> state;
  double weight;
  double* loss;

  [[nodiscard]] CCNN_HD double term(Index /*output*/, Index node) const {
    return state.loss(node).value();
  }
  CCNN_HD void store(Index /*output*/, double sum) const { *loss += weight * sum; }
};

/// weights(node, sample) = β · dL/d(xᵀP), or with β = 0 φ in its unit; 0 for other nodes' samples.
template <Real T>
struct WeighSamples {
  SplitState<T> state;
  double beta;
  T* weights;

  CCNN_HD void operator()(Index node, Index sample) const {
    double weight = 0;
    if (state.routes.node(sample) == node) {
      double const phi = state.phi(sample);
      weight =
          beta > 0 ? beta * state.loss(node).derivative(phi) : phi * state.moments[node].unit();
    }
    weights[node * state.routes.samples + sample] = static_cast<T>(weight);
  }
};

/// Adds to each sample's gradient its weight times its own node's direction. A team takes one.
template <Real T>
struct AddAlongDirections {
  Routes routes;
  T const* weights;
  T const* directions;
  T* gradient;
  Index length;

  CCNN_HD void operator()(auto& team) const {
    Index const sample = team.index();
    Index const node = routes.node(sample);
    T const weight = weights[node * routes.samples + sample];
    T const* const direction = directions + node * length;
    T* const row = gradient + sample * length;
    team.each(length, [=](Index i) { row[i] += weight * direction[i]; });
  }
};

/// Subtracts from the weights of one group's samples in one node, which a team takes, their mean.
template <Real T>
struct CentreGroups {
  Routes routes;
  std::int32_t const* labels;
  Index groups;
  T* weights;

  CCNN_HD void operator()(auto& team) const {
    Index const node = team.index() / groups;
    Index const group = team.index() % groups;
    T* const row = weights + node * routes.samples;
    auto const belongs = [&](Index i) { return labels[i] == group && routes.node(i) == node; };
    T const count = team.sum(routes.samples, [&](Index i) { return belongs(i) ? T{1} : T{0}; });
    T const sum = team.sum(routes.samples, [&](Index i) { return belongs(i) ? row[i] : T{0}; });
    team.each(routes.samples, [&](Index i) {
      if (belongs(i)) row[i] -= sum / count;
    });
  }
};

/// τ follows minus the batch's mean projection: as a plain average at first, then a running one.
template <Real T>
struct TrackThresholds {
  ProjectionSums const* moments;
  T* thresholds;
  T* batches;
  double momentum;

  CCNN_HD void operator()(Index node) const {
    double const target = -moments[node].mean();
    if (moments[node].count == 0 || !is_finite(target)) return;
    batches[node] += 1;
    double const share = larger(1 - momentum, 1.0 / batches[node]);
    thresholds[node] += static_cast<T>(share * (target - thresholds[node]));
  }
};

/// Each direction becomes its candidate at unit length, unless the node had nothing to go by.
template <Real T>
struct AdoptDirections {
  double const* candidates;
  T* directions;
  Index length;

  CCNN_HD void operator()(auto& team) const {
    Index const first = team.index() * length;
    double const norm =
        sum_squares(team, length, [&](Index i) { return candidates[first + i]; }).root();
    if (norm == 0 || !is_finite(norm)) return;
    team.each(length, [&](Index i) {
      directions[first + i] = static_cast<T>(candidates[first + i] / norm);
    });
  }
};

}  // namespace ccnn::detail
