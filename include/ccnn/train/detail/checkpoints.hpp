// A training's folder: what may be resumed from it, and what must not be replaced.
#pragma once

#include <chrono>

#include "ccnn/io/files/detail/replacement.hpp"
#include "ccnn/io/model_file.hpp"
#include "ccnn/train/options.hpp"

namespace ccnn::detail {

inline void require_same_settings(std::filesystem::path const& checkpoint, Settings const& saved,
                                  Settings const& now) {
  auto const value = [](Settings const& settings, std::string const& name) {
    return settings.contains(name) ? settings.at(name) : "not given";
  };
  for (auto const* const settings : {&saved, &now}) {
    for (auto const& [name, unused] : *settings) {
      require_of_file(value(saved, name) == value(now, name), checkpoint, "for this run ",
                      name.starts_with("the ") ? name : '`' + name + '`', " was ",
                      value(saved, name), ", and now it is ", value(now, name),
                      "; resume with the same options and data, or choose another folder");
    }
  }
}

class Checkpoints {
 public:
  /// Of several processes, only one `writes`. A training that overwrites another is saved aside,
  /// and options() then has that folder.
  Checkpoints(SavingOptions options, bool writes) : options_(std::move(options)) {
    require<OptionError>(are_kept() || (!options_.resume && !options_.stop_after),
                         "`resume` and `stop_after` need a folder to save in");
    require<OptionError>(!options_.resume || !options_.overwrite,
                         "`resume`: give this or `overwrite`, not both");
    require<OptionError>(options_.stop_after.value_or(1) > 0, "`stop_after`: it must be positive");
    if (are_kept() && writes && options_.lock == nullptr)
      lock_ = std::make_unique<FolderLock>(options_.folder);
    if (!are_kept()) return;
    Replacement const replacement(options_.folder);
    if (writes) replacement.finish();
    if (writes && options_.overwrite) replacement.discard();
    if (options_.overwrite ? exists(path()) || exists(model_path())
                           : exists(replacement.aside() / checkpoint_name)) {
      options_.folder = replacement.aside();
      if (writes) replacement_ = replacement;
    }
    if (options_.overwrite) return;
    if (options_.resume && exists(path())) return;
    for (auto const& earlier : {path(), model_path()}) {
      require_of_file(!exists(earlier), earlier, "this is from another run; ",
                      options_.resume ? "it has no checkpoint, so set " : "set `resume` or ",
                      "`overwrite`, or choose another folder");
    }
  }

  [[nodiscard]] SavingOptions const& options() const { return options_; }
  [[nodiscard]] bool are_kept() const { return !options_.folder.empty(); }
  [[nodiscard]] std::filesystem::path path() const { return options_.folder / checkpoint_name; }
  [[nodiscard]] std::filesystem::path model_path() const {
    return options_.folder / model_file_name;
  }

  /// The one to resume, if there is one. Throws unless it is of this training.
  [[nodiscard]] std::optional<ModelFile> open(Blueprint const& model) const {
    if (!options_.resume || !exists(path())) return std::nullopt;
    ModelFile file(path());
    require_same_settings(path(), file.training_state().settings, options_.settings);
    require_of_file(file.blueprint() == model, path(),
                    "this run trained another network; resume with the same method and `backbone`");
    return file;
  }

  [[nodiscard]] bool is_due() const {
    return std::chrono::duration<double>(Clock::now() - saved_).count() >= options_.save_every;
  }

  /// `best` are the copies of the best weights so far, if a stage keeps any.
  template <Backend B>
  void save(B& backend, Layer<B>& model, ModelInfo const& info, TrainingState const& state,
            Optimiser<B>* optimiser, ParameterList<B, float> const& best) {
    create_folder(options_.folder);
    auto parameters = model.parameters();
    for (auto const& copy : best) ListInternals::entries(parameters).push_back(copy);
    write_checkpoint(path(), backend, model, info, state, optimiser, parameters);
    saved_ = Clock::now();
  }

  /// Ends the training. If it is aside and has saved its model, it takes the earlier one's place.
  void end() {
    auto const lock = std::move(lock_);
    auto const replacement = std::exchange(replacement_, std::nullopt);
    if (replacement && exists(model_path())) replacement->commit({checkpoint_name});
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr char const* checkpoint_name = "checkpoint.safetensors";

  SavingOptions options_;
  std::unique_ptr<FolderLock> lock_;
  std::optional<Replacement> replacement_;
  Clock::time_point saved_ = Clock::now();
};

}  // namespace ccnn::detail
