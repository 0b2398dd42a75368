// What every recipe does before it trains: it reads the data at a path, and records what must be
// the same for a checkpoint to be resumed.
#pragma once

#include "ccnn/io/dataset.hpp"
#include "ccnn/train/callbacks.hpp"
#include "ccnn/train/detail/option_list.hpp"

namespace ccnn::detail {

/// The options that all recipes have, wherever a recipe keeps them.
struct RunOptions {
  DataOptions& data;
  TrainingOptions& training;
  SavingOptions& saving;
  Callbacks& callbacks;
  ManifestOptions& manifest;

  static RunOptions of(auto& all) {
    return {all.data, all.training, all.saving, all.callbacks, all.manifest};
  }
};

/// `defaults` has the recipe's in words, by the option's name.
CCNN_API void add_run_options(OptionList& list, RunOptions const& run, Settings defaults);
CCNN_API void add_manifest_options(OptionList& list, ManifestOptions& manifest);
CCNN_API void add_skip_option(OptionList& list, bool& skip_bad_images);

/// A training that is resumed keeps its splits and its pixels, so this may change `format`.
CCNN_API DatasetOptions reading_options(RunOptions const& run, ImageFormat& format);

/// These also add the data to the settings, call `on_data`, and describe the data to `on_message`.
CCNN_API Catalogue list_training_data(std::filesystem::path const& path, RunOptions const& run,
                                      ImageFormat& format);
CCNN_API Dataset read_training_data(std::filesystem::path const& path, RunOptions const& run,
                                    ImageFormat& format);

/// Calls `on_data`, and then `on_message` for each line.
CCNN_API void report_data(
    Callbacks const& callbacks, SavingOptions& saving, std::vector<std::string> const& lines,
    std::vector<std::filesystem::path> const& files,
    std::function<void(std::filesystem::path const&)> const& write_splits = {});

/// Adds a summary of the data, and a hash of its files' bytes, to the settings. Of several
/// summaries, such as of the files and of their pixels, it keeps the first, or the one that the
/// checkpoint has.
template <class Data>
void record_data(SavingOptions& saving, Data const& data);

/// Adds the format and the options that must not change, after record_data(). Resuming may set
/// some.
CCNN_API void record_options(SavingOptions& saving, OptionList const& list,
                             ImageFormat const& format);

/// By default `usual_epochs`, but at least `least` steps.
inline Index step_count(TrainingOptions const& given, Index steps_per_epoch, Index usual_epochs,
                        Index least) {
  if (given.steps) return *given.steps;
  return given.epochs ? *given.epochs * steps_per_epoch
                      : std::max(least, usual_epochs * steps_per_epoch);
}

/// The caller has read the data, so it is too late for `given` to ask for anything else.
inline void require_read_as_given(auto const& data, ImageFormat const& format,
                                  DataOptions const& given) {
  ImageFormat const asked = given.format(format);
  require<OptionError>(asked.shape() == format.shape() && asked.crop == format.crop,
                       "the options ask for images ", asked.shape(), " at `crop` ", asked.crop,
                       ", but they were read as ", format.shape(), " at ", format.crop);
  require<OptionError>(
      !given.train_on_all || data.test.size() + data.validation.size() == 0,
      "`train_on_all`: the data has images held out; give it as you read the data");
  bool const has_none_to_spare = data.train.size() <= std::ssize(data.classes);
  require<OptionError>(
      given.validation == 0 || data.validation.size() > 0 || has_none_to_spare,
      "`validation`: the data has no such split; hold it out as you read the data");
}

/// For data that the caller has read.
inline void require_format(ImageSet const& train, ImageFormat const& format, bool pairs = false) {
  require(train.size() > 0, "there are no training images");
  Shape<3> const wanted = format.shape().with(2, format.channels * (pairs ? 2 : 1));
  require<ShapeError>(train.image_shape() == wanted, "the training images have shape ",
                      train.image_shape(), ", but their format says ", wanted);
}

}  // namespace ccnn::detail

#ifndef CCNN_COMPILED
#include "ccnn/train/detail/run-inl.hpp"
#endif
