// The hyperplane φ(x) = xᵀP + τ that divides a node's samples, Eq. (4) of the tree paper, with τ
// minus the mean of xᵀP. Training takes that mean over the batch; inference takes a running one, so
// that a route never depends on the batch.
#pragma once

#include "ccnn/nn/layer.hpp"
#include "ccnn/tree/detail/split_kernels.hpp"

namespace ccnn {

/// How a tree's hyperplanes are learnt.
struct SplitOptions {
  /// The node losses' weight, β in Eq. (8) of the tree paper. With 0, P stays where fit() put it.
  double beta = 0;
  double momentum = 0.9;  ///< Of the running mean that gives τ in inference.
  /// Training adds normal noise of so many of a node's standard deviations to φ, so that a sample
  /// near a hyperplane trains both children.
  double noise = 0;

  void fields(auto&& visit) { visit("beta", beta, "momentum", momentum, "noise", noise); }
};

/// The labels (n) of the images that hyperplanes are fitted to, and the number of classes. With
/// them, a hyperplane follows what varies within each class, such as the pose, and ignores how the
/// classes differ.
template <Backend B>
struct Groups {
  In<B, std::int32_t, 1> labels{};
  Index count = 0;
};

/// The usual routing rule: one hyperplane for each node of a level. It reads features (n, length)
/// and writes each sample's child (n), the left one where φ ≥ 0: Eq. (3) of the tree paper.
template <Backend B, Real T = float>
class HyperplaneSplit {
  using State = detail::SplitState<T>;

 public:
  using Options = SplitOptions;
  static constexpr std::string_view tree_kind = "RoutingTree";  ///< In a saved model.

  HyperplaneSplit(Options const& options, int nodes, Index features)
      : options_(options), shape_{nodes, features} {
    detail::require(options.beta >= 0 && std::isfinite(options.beta) && 0 <= options.momentum &&
                        options.momentum < 1,
                    "HyperplaneSplit: beta (", options.beta,
                    ") must not be negative, and momentum (", options.momentum,
                    ") must be at least 0 and under 1");
    detail::require(options.noise >= 0 && std::isfinite(options.noise),
                    "HyperplaneSplit: noise must be finite and not negative, not ", options.noise);
  }

  [[nodiscard]] Index multiply_adds() const { return shape_[1]; }

  void initialise(B& backend, Random random) {
    noises_ = random.fork("noise");
    directions_.reset(backend, shape_);
    detail::reset_to_zeros(backend, thresholds_, Shape{shape_[0]});
    detail::reset_to_zeros(backend, batches_, Shape{shape_[0]});
    fill_uniform(backend, directions_.value.view(), random,
                 std::sqrt(3.0 / static_cast<double>(shape_[1])));
  }

  [[nodiscard]] ParameterList<B, T> parameters() {
    ParameterList<B, T> list;
    if (is_learnt()) {
      list.add("direction", directions_);
    } else {
      list.add("direction", directions_.value);
    }
    list.add("threshold", thresholds_);
    list.add("batches", batches_);
    return list;
  }

  /// Writes each sample's node in the next level. In training it adds β · Σ node losses to the
  /// pass, the second term of Eq. (8) of the tree paper.
  void route(In<B, T, 2> features, Routes const& routes, Out<B, std::int32_t, 1> children,
             Pass<B>& pass) const {
    B& backend = pass.backend();
    State const state = take_state(routes, pass);
    project(features, state, pass, pass.is_learning());
    T const* const thresholds = pass.uses_batch_statistics() ? nullptr : thresholds_.data();
    double const noise = pass.is_learning() ? options_.noise : 0;
    bool const has_loss = pass.is_learning() && is_learnt();
    if (has_loss || noise > 0) {
      backend.for_each_team({routes.nodes, 256}, detail::SumSides<T>{state});
      share(state.sides, routes.nodes, pass);
    }
    for_each(backend, routes.samples,
             detail::ChooseChild<T>{state, thresholds, noise, noises_.fork(pass.step()),
                                    pass.samples(), children.data()});
    pass.save(state);
    if (!has_loss) return;
    backend.reduce(
        1, routes.nodes,
        detail::AddNodeLosses<T>{state, options_.beta / pass.process_count(), pass.loss_sum()});
  }

  /// Adds the node losses' gradients to `feature_gradient` and to P's, and moves the running mean.
  /// These are the last term of Eq. (9) of the tree paper, and its Eq. (12), to which Eq. (10)
  /// reduces. τ is not learnt, so Eq. (11) and Eq. (13) have no code.
  void backward(In<B, T, 2> features, Out<B, T, 2> feature_gradient, Pass<B>& pass) {
    B& backend = pass.backend();
    auto const state = pass.template restore<State>();
    if (pass.uses_batch_statistics()) track(state, backend);
    if (!pass.is_learning() || !is_learnt()) return;
    auto const weights = pass.template take<T>(shape_[0], features.extent(0));
    backend.for_each(shape_[0], features.extent(0),
                     detail::WeighSamples<T>{state, options_.beta, weights.data()});
    matmul(backend, weights, features, directions_.gradient.view(), {.accumulate = true});
    backend.for_each_team(
        {features.extent(0), 256},
        detail::AddAlongDirections<T>{state.routes, weights.data(), directions_.value.data(),
                                      feature_gradient.flat().data(), shape_[1]});
  }

  /// Sets each P to the first principal direction of its node's features, by power iteration, and
  /// τ to match. A node with no two different samples keeps its P.
  void fit(In<B, T, 2> features, Routes const& routes, Groups<B> groups, Pass<B>& pass) {
    constexpr int iterations = 40;
    B& backend = pass.backend();
    State const state = take_state(routes, pass);
    auto const weights = pass.template take<T>(shape_[0], features.extent(0));
    auto const candidates = pass.template take<T>(shape_);
    auto const summed = pass.template take<double>(shape_);
    for (int iteration = 0; iteration < iterations; ++iteration) {
      project(features, state, pass, true);
      // The mean's rounding would be multiplied by the features' offset, so it is taken out again.
      for_each(backend, routes.samples, detail::CentreProjections<T>{state});
      find_moments(state, pass);
      backend.for_each(shape_[0], features.extent(0),
                       detail::WeighSamples<T>{state, 0, weights.data()});
      if (groups.count > 0) {
        backend.for_each_team({shape_[0] * groups.count, 256},
                              detail::CentreGroups<T>{routes, groups.labels.flat().data(),
                                                      groups.count, weights.data()});
      }
      matmul(backend, weights, features, candidates);  // Σ φ x = n · covariance · P
      assign(backend, summed, candidates);
      pass.sum_across_processes(summed.flat());
      backend.for_each_team(
          {routes.nodes, 256},
          detail::AdoptDirections<T>{summed.data(), directions_.value.data(), shape_[1]});
    }
    project(features, state, pass, true);
    assign(backend, batches_, 0);
    track(state, backend);
  }

 private:
  [[nodiscard]] bool is_learnt() const { return options_.beta > 0; }

  static State take_state(Routes const& routes, Pass<B>& pass) {
    return {routes, pass.template take<T>(routes.samples).data(),
            pass.template take<detail::ProjectionSums>(routes.nodes).data(),
            pass.template take<detail::SplitSums>(routes.nodes).data()};
  }

  template <class Sums>
  static void share(Sums* sums, int nodes, Pass<B>& pass) {
    pass.sum_across_processes({reinterpret_cast<double*>(sums), {nodes * Index{sizeof(Sums) / 8}}});
  }

  void project(In<B, T, 2> features, State const& state, Pass<B>& pass, bool with_moments) const {
    pass.backend().for_each_team(
        {features.extent(0), 256},
        detail::Project<T>{state, features.data(), directions_.value.data(), shape_[1]});
    if (with_moments) find_moments(state, pass);
  }

  static void find_moments(State const& state, Pass<B>& pass) {
    pass.backend().for_each_team({state.routes.nodes, 256}, detail::SumProjections<T>{state});
    share(state.moments, state.routes.nodes, pass);
  }

  void track(State const& state, B& backend) {
    for_each(backend, shape_[0],
             detail::TrackThresholds<T>{state.moments, thresholds_.data(), batches_.data(),
                                        options_.momentum});
  }

  Options options_;
  Random noises_;
  Shape<2> shape_;  ///< (nodes, features)
  Weights<B, T, 2> directions_;
  TensorOn<B, T, 1> thresholds_;
  TensorOn<B, T, 1> batches_;  ///< How many have gone into each threshold.
};

}  // namespace ccnn
