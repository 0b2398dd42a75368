// The options that all recipes share, and the reading and recording of a training's data.
#pragma once

#include "ccnn/train/detail/checkpoints.hpp"
#include "ccnn/train/detail/data_summary.hpp"
#include "ccnn/train/detail/old_checkpoints.hpp"
#include "ccnn/train/detail/run.hpp"

namespace ccnn::detail {

CCNN_API void add_skip_option(OptionList& list, bool& skip_bad_images) {
  list.add("skip_bad_images", skip_bad_images,
           "Name, count and leave out the files that cannot be decoded",
           {.only_for = "images", .may_change = true});
}

CCNN_API void add_manifest_options(OptionList& list, ManifestOptions& manifest) {
  list.group = "For a CSV manifest";
  OptionTraits const any{.may_change = true};  // The settings have the data, however it was read.
  list.add("path_column", manifest.path_column,
           "The column of the images' paths or ids; default: path, or another usual name", any);
  list.add("label_column", manifest.label_column,
           "The column of the labels; default: label, or another usual name", any);
  list.add("split_column", manifest.split_column,
           "The column that says train, val or test; or none, if the data gives no splits", any);
  list.add("view_column", manifest.view_column, "The column of a known condition, such as the pose",
           any);
  list.add("image_folder", manifest.image_folder,
           "The folder that the paths are relative to\n  default: the manifest's, or the one "
           "beside it that holds the first image",
           any);
}

CCNN_API void add_run_options(OptionList& list, RunOptions const& run, Settings defaults) {
  auto& [data, training, saving, callbacks, manifest] = run;
  // These are words, and no value: even a number among them is recorded if it is given.
  auto const with_default = [&](char const* name, char const* help) {
    return help + ("\n  default: " + defaults[name]);
  };
  list.group = "Data";
  add_skip_option(list, data.skip_bad_images);
  list.add("exact_copies", data.exact_copies,
           "Take only files with the same bytes for copies, and not also a picture that "
           "was\nresized or saved again. That saves decoding each file to compare it.",
           {.may_change = true});
  // The settings have the format that these three lead to.
  list.add("size", data.size,
           with_default("size", "Resize each image to a square of this many pixels a side"),
           {.range = Range{1, 4096}, .only_for = "images", .may_change = true});
  list.add(
      "crop", data.crop,
      with_default("crop", "Keep only this fraction of the image's shorter side, about its centre"),
      {.range = Range{0, 1, true}, .only_for = "images", .may_change = true});
  list.add("colour", data.channels, with_default("colour", "Read the images in grey or in colour"),
           {.choices = {"grey", "rgb"}, .only_for = "images", .may_change = true})
      .set = [&channels = data.channels](std::string const& word) {
    channels = word == "rgb" ? 3 : 1;
  };
  list.add("validation", data.validation,
           "Hold out this fraction of the training data, and report its accuracy too",
           {.range = Range{0, 1, false, true}, .usual = "0", .excludes = "train_on_all"});
  list.add("train_on_all", data.train_on_all,
           "Train on every image, also those of a test split, and report no accuracy",
           {.may_change = true});

  list.group = "Training";
  list.add("recipe", training.recipe,
           "Train with AdamW and our settings, or with SGD as the paper describes",
           {.choices = {"tuned", "paper"}, .usual = "tuned"});
  list.add("epochs", training.epochs,
           with_default("epochs", "Train for this many passes over the images"),
           {.range = Range{1, 1e6}});
  list.add("steps", training.steps, "Train for this many batches instead",
           {.range = Range{1, 1e9}, .excludes = "epochs"});
  list.add("batch", training.batch, with_default("batch", "The images in each step"),
           {.range = Range{1, 1e7}});
  list.add("rate", training.rate,
           with_default("rate", "The first learning rate, which then falls to 0"),
           {.range = Range{0, 1e30}});
  list.add("decay", training.decay, with_default("decay", "The weight decay"),
           {.range = Range{0, 1e3}});
  list.add("dropout", training.dropout,
           with_default("dropout", "The fraction of the features that each step drops"),
           {.range = Range{0, 1, false, true}});
  list.add("keep_class_frequencies", training.keep_class_frequencies,
           "Let a class count in proportion to its training images, as the paper's recipe "
           "does.\nOtherwise all classes count the same, so that a rare one is not wiped out.");
  list.add("seed", training.seed,
           "Decides the first weights, the images' order, and which images are held out",
           {.usual = "0"});

  list.group = "Saving";
  list.add("folder", saving.folder, "A folder to save the model, checkpoints and the report in",
           {.may_change = true, .flag = "--out"});
  list.add("resume", saving.resume, "Go on from the checkpoint in --out, if there is one",
           {.needs = "folder", .excludes = "overwrite", .may_change = true});
  list.add("overwrite", saving.overwrite, "Replace an earlier run in --out, once this one is whole",
           {.may_change = true});
  list.add("save_every", saving.save_every, "The seconds between checkpoints",
           {.range = Range{0, 1e300}, .usual = "30", .may_change = true});
  list.add("stop_after", saving.stop_after, "Save and stop at this step",
           {.range = Range{1, 1e12}, .needs = "folder", .may_change = true});
}

inline constexpr char const* contents_setting = "the data's contents";

/// In the folder, or in that of its first fold.
inline std::optional<ModelFile> checkpoint_to_resume(SavingOptions const& saving) {
  auto const path =
      Replacement(saving.folder).newest("checkpoint.safetensors", "fold1/checkpoint.safetensors");
  if (!saving.resume || !has_file(path)) return std::nullopt;
  return ModelFile(path);
}

CCNN_API DatasetOptions reading_options(RunOptions const& run, ImageFormat& format) {
  auto const checkpoint = checkpoint_to_resume(run.saving);
  if (checkpoint) format.all_16_bits = checkpoint->info().format.all_16_bits;
  return {format,
          run.data.validation,
          run.training.seed,
          run.data.skip_bad_images,
          run.data.train_on_all,
          run.data.exact_copies,
          checkpoint && !checkpoint->training_state().settings.contains(contents_setting)};
}

template <class Data>
void record_data(SavingOptions& saving, Data const& data) {
  if (saving.folder.empty()) return;
  auto const checkpoint = checkpoint_to_resume(saving);
  auto saved = checkpoint ? checkpoint->training_state().settings : Settings();
  std::string const summary = summary_of(data);
  auto const [entry, is_first] = saving.settings.emplace("the data", summary);
  std::size_t compared = std::string::npos;
  if constexpr (std::same_as<Data, Dataset>) {
    if (has_hash_of_pixels(saved) && !data.train.names.empty()) compared = summary.find('(');
  }
  if (saved["the data"].compare(0, compared, summary, 0, compared) == 0)
    entry->second = saved["the data"];
  if (is_first && (!checkpoint || saved.contains(contents_setting)))
    saving.settings[contents_setting] = text(std::hex, hash_of(contents_of(data)));
}

CCNN_API void record_options(SavingOptions& saving, OptionList const& list,
                             ImageFormat const& format) {
  if (saving.folder.empty()) return;
  auto const checkpoint = checkpoint_to_resume(saving);
  auto const saved = checkpoint ? checkpoint->training_state().settings : Settings();
  auto const upgraded = is_of_version_0_1(saved) ? upgrade(*checkpoint, list) : saved;
  Settings ours = format_settings(format);
  for (auto const& option : list) {
    if (option.is_recorded(option.get())) ours[option.name] = option.get();
  }
  for (auto const& [name, value] : ours) {
    require<OptionError>(saving.settings.emplace(name, value).second,
                         "`settings`: the recipe keeps \"", name, "\" itself; choose another name");
  }
  if (!checkpoint) return;
  require_same_settings(checkpoint->path(), upgraded, saving.settings);
  saving.settings = saved;  // A run keeps the record that it began with.
}

CCNN_API void report_data(Callbacks const& callbacks, SavingOptions& saving,
                          std::vector<std::string> const& lines,
                          std::vector<std::filesystem::path> const& files,
                          std::function<void(std::filesystem::path const&)> const& write_splits) {
  if (callbacks.on_data) callbacks.on_data(saving, files, write_splits);
  for (auto const& line : lines) {
    if (callbacks.on_message) callbacks.on_message(line);
  }
}

inline std::vector<std::string> described(auto const& data, std::filesystem::path const& path,
                                          ImageFormat const& format) {
  auto lines = describe(data);
  lines[0] = text(printable(path.string()), ": ", lines[0], ", read as ", format.shape());
  return lines;
}

CCNN_API Catalogue list_training_data(std::filesystem::path const& path, RunOptions const& run,
                                      ImageFormat& format) {
  auto data = survey_dataset(path, reading_options(run, format), run.manifest);
  record_data(run.saving, data);
  std::function<void(std::filesystem::path const&)> write_splits;
  if (data.test_was_drawn || run.data.validation > 0)
    write_splits = [data](auto const& file) { write_manifest(file, data); };
  report_data(run.callbacks, run.saving, described(data, path, format), data.paths, write_splits);
  return data;
}

CCNN_API Dataset read_training_data(std::filesystem::path const& path, RunOptions const& run,
                                    ImageFormat& format) {
  if (!is_idx_folder(path)) return read_dataset(list_training_data(path, run, format), format);
  auto data = read_dataset(path, reading_options(run, format), run.manifest);
  record_data(run.saving, data);
  report_data(run.callbacks, run.saving, described(data, path, format), {});
  return data;
}

}  // namespace ccnn::detail
