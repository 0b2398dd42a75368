// Runs the stages of a training, saves checkpoints as it goes, and resumes from them.
#pragma once

#include "ccnn/ccnn.hpp"
#include "ccnn/core/detail/stopwatch.hpp"
#include "ccnn/train/callbacks.hpp"
#include "ccnn/train/detail/best_weights.hpp"
#include "ccnn/train/detail/checkpoints.hpp"
#include "ccnn/train/detail/step_memory.hpp"
#include "ccnn/train/result.hpp"
#include "ccnn/train/stage.hpp"

namespace ccnn {

template <Backend B>
class Trainer {
 public:
  /// The model must be initialised, and outlive the trainer. To resume, this loads its weights.
  Trainer(B& backend, Layer<B>& model, ModelInfo info, SavingOptions const& saving = {},
          Callbacks callbacks = {}, Collective<B>* processes = nullptr)
      : backend_(backend),
        model_(model),
        info_(std::move(info)),
        is_first_process_(processes == nullptr || processes->index() == 0),
        checkpoints_(saving, is_first_process_),
        callbacks_(detail::of_process(std::move(callbacks), processes)),
        resumed_(checkpoints_.open(model.blueprint())),
        state_(resumed_ ? resumed_->training_state()
                        : detail::TrainingState{.settings = saving.settings}) {
    Shape<4> const sample = info_.sample_shape();
    static_cast<void>(model.output_shape(sample));  // Or the saved model could not be applied.
    multiply_adds_ = model.multiply_adds(sample) / (info_.pairs ? 2 : 1);
    if (resumed_) resumed_->load(backend, model.parameters());
    if (saving.resume && callbacks_.on_message) {
      callbacks_.on_message(detail::text(checkpoints_.path().string(),
                                         resumed_ ? ": resuming" : " is not there: starting",
                                         " at step ", step()));
    }
    // Nobody replaces the checkpoint while another still opens it.
    if (processes != nullptr) processes->wait_for_all(backend);
  }

  /// The steps taken so far, those before a checkpoint included.
  [[nodiscard]] Index step() const { return state_.step; }

  /// A number of your own that checkpoints keep. It starts at 0. The trainer keeps for itself the
  /// names "loss" and "ms per step", and those that start with "loss at " or "validated at ".
  [[nodiscard]] double& note(std::string const& name) {
    detail::require(name != loss_note && name != time_note && !name.starts_with(curve_note) &&
                        !name.starts_with(score_note),
                    "Trainer: the note \"", name, "\" is the trainer's own; choose another name");
    return state_.notes[name];
  }

  /// Once the model is saved, the last checkpoint leaves the weights of this part of it, such as a
  /// pretrained backbone, to that file.
  void store_once(std::string part) { stored_once_ = std::move(part); }

  /// Runs the stages in turn, and saves the model if there is a folder. A resumed training passes
  /// over the stages that ended before its checkpoint, so give it the same list. Call it once.
  /// finish(result, info) comes before the model is saved, to test it and note what it found.
  TrainingResult run(std::vector<Stage<B>> const& stages,
                     std::function<void(TrainingResult&, ModelInfo&)> const& finish = {}) {
    detail::require(!std::exchange(has_run_, true),
                    "Trainer: it has run already; give run() all the stages at once");
    TrainingResult trained;
    try {
      run_stages(stages);
      trained = result();
      if (finish) finish(trained, info_);
      save_final_model();
    } catch (...) {
      checkpoints_.end();
      set_stepping(false);
      throw;
    }
    checkpoints_.end();
    return trained;
  }

  /// As the model is saved with it.
  [[nodiscard]] ModelInfo const& info() const { return info_; }

 private:
  static constexpr char const* loss_note = "loss";
  static constexpr char const* time_note = "ms per step";
  static constexpr std::string_view curve_note = "loss at ";
  static constexpr std::string_view score_note = "validated at ";

  void run_stages(std::vector<Stage<B>> const& stages) {
    for (auto const& stage : stages) {
      detail::require(stage.steps == 0 || (stage.steps > 0 && stage.batches && stage.loss),
                      "Trainer: a stage needs batches, a loss, and steps that are not negative");
      steps_ += stage.steps;
    }
    detail::require(step() <= steps_, "Trainer: the training is at step ", step(),
                    ", but the stages have only ", steps_);
    for (Index end = 0; auto const& stage : stages) {
      Index const first = std::exchange(end, end + stage.steps);
      if (step() > end) continue;
      if (stage.on_entry) stage.on_entry(step() > first);
      if (step() < end) take_steps(stage, first, end);
      if (stage.on_exit) stage.on_exit();
    }
  }

  void save_final_model() {
    if (!checkpoints_.are_kept() || !is_first_process_) return;
    detail::create_folder(checkpoints_.options().folder);
    save_model(checkpoints_.model_path(), backend_, model_, info_);
    if (!stored_once_.empty() && exists(checkpoints_.path()))
      detail::share_weights_with_model(checkpoints_.path(), stored_once_);
  }

  void set_stepping(bool now) {
    if (std::exchange(is_stepping_, now) != now && callbacks_.on_stepping)
      callbacks_.on_stepping(now);
  }

  void take_steps(Stage<B> const& stage, Index start, Index end) {
    Layer<B>& network = stage.network != nullptr ? *stage.network : model_;
    Layer<B>& trained = stage.trained != nullptr ? *stage.trained : network;
    auto const batches = stage.batches();
    auto parameters = trained.parameters();
    for (auto const& [part, factor] : stage.rate_factors) parameters.scale_rate(part, factor);
    auto const optimiser = detail::make_optimiser(backend_, parameters, stage.optimiser);
    detail::BestWeights<B> best(backend_,
                                stage.validate ? model_.parameters() : ParameterList<B, float>());
    if (stage.validate && resumed_ && step() > start && best_score(start)) {
      resumed_->load(backend_, best.copies());
    } else if (stage.validate) {
      validate(stage, start, best);
    }
    if (resumed_) resumed_->load(backend_, *optimiser);  // It has none if it ended a stage.
    resumed_.reset();

    // Inference between the stages fills other arenas than the steps do, and the two would add up.
    detail::free_idle_blocks(backend_.arenas());
    set_stepping(true);
    watch_.restart();
    for (Index const first = step(); step() < end;) {
      if (stage.before_epoch && (step() == first || step() % batches->steps_per_epoch() == 0))
        stage.before_epoch(step() / batches->steps_per_epoch());
      auto const batch = batches->batch(step());
      if (step() == first) {
        detail::require_memory_for_step(backend_, network, stage.loss, batch);
        zero_gradients(backend_, parameters);  // The loss may have run a layer of its own.
      }
      take_step(network, stage.loss, *optimiser, batch);
      bool const is_due = stage.validate_every > 0 && (step() - start) % stage.validate_every == 0;
      if (stage.validate && (is_due || step() == end)) validate(stage, start, best);
      if (step() == end) best.restore();
      if (is_first_process_) save_or_stop(step() < end ? optimiser.get() : nullptr, best);
    }
    set_stepping(false);
    detail::free_idle_blocks(backend_.arenas());
    // Gradients have piled up in whatever the optimiser left out.
    if (&trained != &network) zero_gradients(backend_, network.parameters());
  }

  void take_step(Layer<B>& network, Loss<B> const& loss, Optimiser<B>& optimiser,
                 Batch<B> const& batch) {
    auto pass = training_pass(backend_, batch);
    auto const scores = network.forward(batch.images, pass);
    network.backward(loss(scores, batch.labels, pass), pass);
    count_step(optimiser.step(pass));
  }

  /// The notes whose names are `kind` and a step, by step.
  [[nodiscard]] std::map<Index, double> curve(std::string_view kind) const {
    std::map<Index, double> points;
    for (auto const& [name, value] : state_.notes) {
      if (name.starts_with(kind)) points[std::stoll(name.substr(kind.size()))] = value;
    }
    return points;
  }

  /// Of the stage that began at `start`, so far.
  [[nodiscard]] std::optional<double> best_score(Index start) const {
    std::optional<double> best;
    for (auto const& [at, score] : curve(score_note)) {
      if (at >= start) best = std::max(best.value_or(score), score);
    }
    return best;
  }

  void validate(Stage<B> const& stage, Index start, detail::BestWeights<B>& best) {
    detail::free_idle_blocks(backend_.arenas());
    double const score = stage.validate();
    detail::free_idle_blocks(backend_.arenas());
    detail::require<NumericError>(detail::is_finite(score), "Trainer: validate() gave ", score);
    state_.notes[detail::text(score_note, step())] = score;
    if (score == best_score(start)) best.keep();
  }

  void count_step(double loss) {
    constexpr Index curve_points = 100;
    ++state_.step;
    watch_.lap();
    double& mean = state_.notes[loss_note];
    mean += (loss - mean) / static_cast<double>(std::min<Index>(step(), 20));
    if (step() * curve_points / steps_ > (step() - 1) * curve_points / steps_)
      state_.notes[detail::text(curve_note, step())] = mean;
    if (step() == steps_) state_.notes[time_note] = watch_.median_ms();
    if (callbacks_.on_progress)
      callbacks_.on_progress({"step", step(), steps_, watch_.total_seconds(), mean});
  }

  /// `optimiser` is null at the end of a stage.
  void save_or_stop(Optimiser<B>* optimiser, detail::BestWeights<B>& best) {
    auto const is_told_to_stop = [&] {
      return step() == checkpoints_.options().stop_after ||
             (callbacks_.should_stop && callbacks_.should_stop());
    };
    bool stops = is_told_to_stop();
    if (checkpoints_.are_kept() && (stops || optimiser == nullptr || checkpoints_.is_due())) {
      if (callbacks_.before_saving) callbacks_.before_saving();
      checkpoints_.save(backend_, model_, info_, state_, optimiser,
                        optimiser != nullptr ? best.copies() : ParameterList<B, float>());
      stops = stops || is_told_to_stop();  // Saving takes a while, and this may be the last chance.
    }
    if (!stops || step() == steps_) return;
    if (!checkpoints_.are_kept())
      detail::fail<Stopped>("stopped at step ", step(), " of ", steps_, ", with nothing saved");
    detail::fail<Stopped>("stopped and saved at step ", step(), " of ", steps_,
                          "; run again with `resume` to go on");
  }

  [[nodiscard]] TrainingResult result() {
    return {.parameters = model_.parameters().element_count(),
            .multiply_adds = multiply_adds_,
            .final_loss = state_.notes[loss_note],
            .ms_per_step = state_.notes[time_note],
            .loss_curve = curve(curve_note),
            .validation_curve = curve(score_note)};
  }

  B& backend_;
  Layer<B>& model_;
  ModelInfo info_;
  bool is_first_process_;
  detail::Checkpoints checkpoints_;
  Callbacks callbacks_;
  std::optional<ModelFile> resumed_;
  detail::TrainingState state_;
  std::string stored_once_;
  bool has_run_ = false;
  bool is_stepping_ = false;
  Index steps_ = 0;
  Index multiply_adds_ = 0;
  detail::Stopwatch watch_;
};

}  // namespace ccnn

#ifdef CCNN_COMPILED_CPU
extern template class ccnn::Trainer<ccnn::Cpu>;
#endif
