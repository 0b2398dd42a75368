// One stage of a training. A recipe is a list of them, which a Trainer runs.
#pragma once

#include <variant>

#include "ccnn/data/batches.hpp"
#include "ccnn/nn/cross_entropy.hpp"
#include "ccnn/nn/hinge.hpp"
#include "ccnn/nn/layer.hpp"
#include "ccnn/optim/adam.hpp"
#include "ccnn/optim/sgd.hpp"

namespace ccnn {

/// Given scores (n, 1, 1, classes) and labels (n), adds the loss to the pass and returns its
/// gradient, in the shape of the scores.
template <Backend B>
using Loss = std::function<In<B, float, 4>(In<B, float, 4> scores, In<B, std::int32_t, 1> labels,
                                           Pass<B>& pass)>;

namespace detail {

/// cross_entropy() as a Loss.
template <Backend B>
In<B, float, 4> softmax_loss(In<B, float, 4> scores, In<B, std::int32_t, 1> labels, Pass<B>& pass) {
  return cross_entropy(scores, labels, pass);
}

}  // namespace detail

/// hinge_loss() as a Loss: a support vector machine for each class against the rest.
template <Backend B>
In<B, float, 4> svm_loss(In<B, float, 4> scores, In<B, std::int32_t, 1> labels, Pass<B>& pass) {
  return hinge_loss(scores, labels, pass);
}

namespace detail {

/// An optimiser, by its options.
using OptimiserOptions = std::variant<AdamOptions, SgdOptions>;

template <Backend B>
std::unique_ptr<Optimiser<B>> make_optimiser(B& backend, ParameterList<B, float> const& parameters,
                                             OptimiserOptions const& options) {
  if (auto const* const adam = std::get_if<AdamOptions>(&options))
    return std::make_unique<Adam<B>>(backend, parameters, *adam);
  return std::make_unique<Sgd<B>>(backend, parameters, std::get<SgdOptions>(options));
}

}  // namespace detail

template <Backend B>
struct Stage {
  Index steps = 0;
  /// Makes the stage's batches, after `on_entry`.
  std::function<std::unique_ptr<Batches<B>>()> batches{};
  /// Each stage has a new one. Its schedules count the steps of the whole training, so those of a
  /// later stage need Schedule::starting_at().
  std::variant<AdamOptions, SgdOptions> optimiser{};
  Loss<B> loss = detail::softmax_loss<B>;
  Layer<B>* network = nullptr;  ///< What the batches go through. By default the whole model.
  Layer<B>* trained = nullptr;  ///< What the optimiser moves. By default the network.
  /// Before the stage's steps. `resumed` says that some were taken before a checkpoint, which holds
  /// whatever this did to the weights then.
  std::function<void(bool resumed)> on_entry{};
  /// After its last step has been saved.
  std::function<void()> on_exit{};
  /// Parts of what trains, such as "features", each with a multiple of the optimiser's rate.
  std::map<std::string, double> rate_factors{};
  /// If set, it scores the model before the first step, after every `validate_every` steps and
  /// after the last. The stage then ends on the weights that scored highest; of equals, the latest.
  std::function<double()> validate{};
  Index validate_every = 0;  ///< With 0, it is asked only at the two ends.
  /// Before each epoch of the batches, and before the first step, wherever in an epoch that falls.
  std::function<void(Index epoch)> before_epoch{};
};

}  // namespace ccnn
