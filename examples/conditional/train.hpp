// Trains the conditional CNN or one of its baselines, and describes the test images with it.
#pragma once

#include "conditional/experiment.hpp"
#include "conditional/networks.hpp"
#include "conditional/views.hpp"
#include "support/training.hpp"

namespace examples {

template <ccnn::Backend B>
class ConditionalTrainer {
 public:
  ConditionalTrainer(B& backend, ccnn::Collective<B>* processes, Experiment const& job)
      : backend_(backend),
        processes_(processes),
        job_(job),
        data_(job.data),
        recipe_(job.model, job.options, data_.train, job.pairs) {}

  Outcome run() {
    std::vector<Network<B>> networks;
    ccnn::Forest<B> forest({.maximum = recipe_.pairs && recipe_.paper});
    for (double const beta : recipe_.betas) {
      // Tree_CNN's splits are learnt beforehand, and then stay.
      networks.push_back(make_network(job_.model.model == "tree" ? 0 : beta));
      forest.add(std::move(networks.back().whole));
    }
    ccnn::Layer<B>& model = forest.size() > 1 ? forest : forest.tree(0);
    initialise(model);
    Training<B> run(backend_, model, {data_.classes, job_.format, job_.pairs}, job_.options.out,
                    forest.size() * recipe_.steps);
    use_views_of(data_.train);
    for (Index i = 0; auto const& network : networks) {
      train_network(run, forest.tree(i), network, i * recipe_.steps);
      ++i;
    }

    Outcome outcome{run.finish(), describe_splits(model)};
    outcome.ms_per_image = ms_per_image_;
    for (Index i = 0; forest.size() > 1 && i < forest.size(); ++i)
      outcome.trees.push_back(describe_splits(forest.tree(i)));
    return outcome;
  }

 private:
  /// The paper trains the whole tree from the start, with the node losses. The tuned recipe trains
  /// one branch for a quarter of the steps, copies it into every node, splits each node's samples
  /// along a principal direction, and trains on.
  void train_network(Training<B>& run, ccnn::Layer<B>& model, Network<B> const& parts,
                     Index first) {
    bool const splits_first = job_.model.model == "tree";
    Index const branching = first + (recipe_.paper ? 0 : recipe_.steps / 4);
    if (run.step() == first && splits_first) learn_splits(model);
    if (run.step() <= branching && !recipe_.paper && !splits_first) {
      if (parts.tree) parts.tree->train_one_branch();
      if (parts.oracle) parts.oracle->train_one_branch();
    }
    train(run, model, first, branching);
    if (run.step() == branching && !splits_first) branch(parts, first);
    train(run, model, first, first + recipe_.steps);
  }

  void train(Training<B>& run, ccnn::Layer<B>& model, Index first, Index end) {
    if (run.step() >= end) return;
    auto loader = training_loader();
    auto const optimiser = make_optimiser(model.parameters(), recipe_.steps, first);
    while (run.continues(*optimiser, end)) {
      auto const batch = loader.batch(run.step());
      auto pass = ccnn::training_pass(backend_, batch);
      auto const logits = model.forward(batch.images, pass);
      model.backward(ccnn::cross_entropy(logits, batch.labels, pass), pass);
      run.finish_step(optimiser->step(pass));
    }
  }

  /// Every process takes the same sample, and so finds the same splits.
  void branch(Network<B> const& parts, Index step) {
    ccnn::Loader<B> loader(backend_, data_.train,
                           {.batch = 2000, .shuffle = true, .seed = job_.options.seed});
    auto const sample = loader.batch(step * loader.steps_per_epoch());
    auto const faces = sample.images.slice(3, 0, job_.format.channels);
    if (parts.clusters) parts.clusters->fit_clusters(backend_, faces);
    if (recipe_.paper) return;
    bool const within = job_.model.split == "within-class" && !job_.pairs;
    if (parts.tree)
      parts.tree->grow(backend_, faces, {sample.labels, within ? std::ssize(data_.classes) : 0});
    if (parts.oracle) parts.oracle->grow(backend_, faces);
    if (parts.clusters) parts.clusters->copy_first_branch(backend_);
  }

  /// Tree_CNN: only the split directions move, under only the node losses.
  void learn_splits(ccnn::Layer<B>& model) {
    Index const steps = std::min<Index>(100, recipe_.steps);
    auto const learner = make_network(recipe_.betas[0]).whole;
    initialise(*learner);
    auto const optimiser = make_optimiser(learner->parameters().named("direction"), steps, 0);
    auto loader = training_loader();
    for (Index step = 0; step < steps; ++step) {
      auto const batch = loader.batch(step);
      auto pass = ccnn::training_pass(backend_, batch);
      auto const no_gradient =
          pass.template take<float>(learner->forward(batch.images, pass).shape());
      ccnn::assign(backend_, no_gradient, 0);
      learner->backward(no_gradient, pass);
      optimiser->step(pass);
    }
    ccnn::copy_parameters(backend_, learner->parameters(), model.parameters());
  }

  Network<B> make_network(double beta) const {
    return {job_.model, recipe_, beta, data_, view_leaves_};
  }

  void initialise(ccnn::Layer<B>& model) {
    if (recipe_.paper) return ccnn::initialise_as_in_paper(backend_, model, job_.options.seed);
    model.initialise(backend_, job_.options.seed);
  }

  ccnn::Loader<B> training_loader() {
    return {backend_,
            data_.train,
            {.batch = recipe_.batch,
             .shuffle = true,
             .flip = recipe_.pairs && !recipe_.paper,
             .shift = recipe_.shift,
             .pairs = recipe_.pairs,
             .seed = job_.options.seed},
            processes_};
  }

  std::unique_ptr<ccnn::Optimiser<B>> make_optimiser(
      ccnn::ParameterList<B, float> const& parameters, Index steps, Index first) {
    auto const rate = ccnn::Schedule::linear(recipe_.rate, 0, steps).starting_at(first);
    if (!recipe_.paper)
      return std::make_unique<ccnn::Adam<B>>(
          backend_, parameters, ccnn::AdamOptions{.rate = rate, .decay = recipe_.decay});
    auto const momentum = ccnn::Schedule::linear(0.5, 0.9, 50).starting_at(first);
    return std::make_unique<ccnn::Sgd<B>>(backend_, parameters,
                                          ccnn::SgdOptions{rate, momentum, recipe_.decay});
  }

  /// Only the oracle ever sees a view.
  void use_views_of(ccnn::ImageSet const& set) {
    if (job_.model.model != "oracle") return;
    auto const leaves = leaves_by_view(data_.train.views, set.views, 1 << (job_.model.depth - 1));
    view_leaves_ = ccnn::upload(backend_, ccnn::view_of(leaves));
  }

  Descriptions describe_splits(ccnn::Layer<B> const& model) {
    auto const describe = [&](ccnn::ImageSet const& set) {
      if (set.size() == 0) return ccnn::Description();
      use_views_of(set);
      ccnn::Loader<B> loader(backend_, set,
                             {.batch = ccnn::detail::samples_that_fit(set.image_shape(), 250)},
                             processes_);
      Stopwatch watch;
      auto description = ccnn::describe(backend_, model, loader);
      watch.lap();
      if (&set == &data_.test)
        ms_per_image_ = watch.last_ms() / static_cast<double>(set.size() * (job_.pairs ? 2 : 1));
      return description;
    };
    return {describe(data_.test), describe(data_.validation), describe(data_.gallery)};
  }

  B& backend_;
  ccnn::Collective<B>* processes_;
  Experiment const& job_;
  ccnn::Dataset const& data_;
  Recipe recipe_;
  ccnn::TensorOn<B, std::int32_t, 1> view_leaves_;
  double ms_per_image_ = 0;
};

struct TrainConditional {
  using Result = Outcome;

  Experiment const& experiment;

  template <ccnn::Backend B>
  Outcome run(B& backend, ccnn::Collective<B>* processes) const {
    return ConditionalTrainer<B>(backend, processes, experiment).run();
  }
};

}  // namespace examples
