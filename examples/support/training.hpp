// The bookkeeping around a training loop: its step, progress bar, checkpoints and final model.
#pragma once

#include <chrono>
#include <iostream>
#include <optional>
#include <utility>

#include "ccnn/io/model_file.hpp"
#include "support/output_folder.hpp"
#include "support/processes.hpp"
#include "support/progress.hpp"
#include "support/signals.hpp"
#include "support/training_result.hpp"

namespace examples {

/// A training has stages, each with its own optimiser and last step. On --resume it starts at the
/// saved step, so the stages before that do not run.
template <ccnn::Backend B>
class Training {
 public:
  Training(B& backend, ccnn::Layer<B>& model, ccnn::ModelInfo info, OutputOptions out, Index steps)
      : backend_(backend), model_(model), info_(std::move(info)), out_(std::move(out)) {
    state_.settings = out_.settings;
    if (out_.resume && exists(checkpoint())) {
      resumed_.emplace(checkpoint());
      state_ = resumed_->training_state();
      require_same_settings(checkpoint(), state_.settings, out_.settings);
      ccnn::detail::require_of_file(
          ccnn::detail::to_json(resumed_->blueprint()) == ccnn::detail::to_json(model.blueprint()),
          checkpoint(),
          "this run trained another network; resume with the same program and --backbone");
      resumed_->load(backend, model.parameters());
    }
    if (out_.resume && is_first_process()) {
      std::cerr << checkpoint().string() << (resumed_ ? ": resuming" : " is not there: starting")
                << " at step " << step() << '\n';
    }
    resumed_at_ = step();
    wait_for_all_processes();  // Nobody replaces the checkpoint while another still reads it.
    progress_.emplace(steps, step());
    steps_ = steps;
  }

  [[nodiscard]] Index step() const { return state_.step; }

  /// A number that survives a resume.
  [[nodiscard]] double& note(std::string const& name) { return state_.notes[name]; }

  /// The condition of a stage's loop.
  bool continues(ccnn::Optimiser<B>& optimiser, Index end) {
    if (step() >= end) return false;
    if (optimiser_ == nullptr) {
      if (resumed_ && step() == resumed_at_) resumed_->load(backend_, optimiser);
      defer_signals(!out_.folder.empty());
      progress_->restart_clock();
    }
    optimiser_ = &optimiser;
    end_ = end;
    return true;
  }

  void finish_step(double loss) {
    ++state_.step;
    double& mean = note("loss");  // Over about the last 20 steps.
    mean += (loss - mean) / static_cast<double>(std::min<Index>(step(), 20));
    if (step() * curve_points / steps_ > (step() - 1) * curve_points / steps_)
      note("loss at " + std::to_string(step())) = mean;
    progress_->finish_step(mean);
    if (step() == steps_) note("ms per step") = progress_->ms_per_step();

    if (step() == end_) optimiser_ = nullptr;
    if (!out_.folder.empty() && is_first_process()) save_if_due();
    if (step() == end_) defer_signals(false);
  }

  /// Saves the model, and reports on the training.
  [[nodiscard]] TrainingResult finish() {
    if (!out_.folder.empty() && is_first_process())
      ccnn::save_model(out_.folder / "model.safetensors", backend_, model_, info_);
    auto const image = info_.format.shape();
    TrainingResult result{
        .parameters = model_.parameters().element_count(),
        .multiply_adds =
            model_.multiply_adds({1, image[0], image[1], image[2] * (info_.pairs ? 2 : 1)}) /
            (info_.pairs ? 2 : 1),
        .final_loss = note("loss"),
        .ms_per_step = note("ms per step")};
    for (auto const& [name, value] : state_.notes) {
      if (name.starts_with("loss at ")) result.loss_curve[std::stoll(name.substr(8))] = value;
    }
    return result;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr Index curve_points = 100;

  void save_if_due() {
    auto const is_told_to_stop = [&] { return was_signalled() || step() == out_.stop_after; };
    std::chrono::duration<double> const unsaved = Clock::now() - saved_;
    if (!is_told_to_stop() && step() != end_ && unsaved.count() < out_.save_every) return;
    out_.before_saving();
    create_folder(out_.folder);
    ccnn::save_checkpoint(checkpoint(), backend_, model_, info_, state_, optimiser_);
    saved_ = Clock::now();
    ccnn::detail::require(!is_told_to_stop() || step() == steps_, "stopped and saved at step ",
                          step(), " of ", steps_, "; run again with --resume to go on");
  }

  [[nodiscard]] std::filesystem::path checkpoint() const {
    return out_.folder / "checkpoint.safetensors";
  }

  B& backend_;
  ccnn::Layer<B>& model_;
  ccnn::ModelInfo info_;
  OutputOptions out_;
  ccnn::TrainingState state_;
  std::optional<ccnn::ModelFile> resumed_;
  Index resumed_at_ = 0;
  Index steps_ = 0;
  std::optional<Progress> progress_;
  ccnn::Optimiser<B>* optimiser_ = nullptr;  ///< Of the stage that is under way.
  Index end_ = 0;
  Clock::time_point saved_ = Clock::now();
};

}  // namespace examples
