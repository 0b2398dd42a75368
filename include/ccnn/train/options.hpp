// The options that all recipes take. One that is left unset gets a default that suits the method
// and the data; docs/programs.md lists them.
#pragma once

#include "ccnn/core/table.hpp"
#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/files/detail/folders.hpp"
#include "ccnn/io/listings/listing.hpp"

namespace ccnn {

enum class Recipe : std::uint8_t {
  tuned,  ///< AdamW, with the settings that did best on validation data.
  paper,  ///< SGD with momentum, as the method's paper describes it.
};

/// How images are read.
struct DataOptions {
  std::optional<Index> size{};      ///< The side that images are resized to, in pixels.
  std::optional<double> crop{};     ///< The fraction of the shorter side to keep, about the centre.
  std::optional<Index> channels{};  ///< 1 for grey, or 3 for colour.
  double validation = 0;            ///< The fraction of the training images to hold out.
  bool skip_bad_images = false;     ///< Leave out the files that cannot be decoded, with a warning.
  bool train_on_all = false;        ///< Train on the images of every split, and test on none.
  bool exact_copies = false;  ///< Only files with the same bytes are copies, and not resized ones.

  /// The format that these options ask for, where they say anything.
  [[nodiscard]] ImageFormat format(ImageFormat const& usual) const {
    return {size.value_or(usual.size), crop.value_or(usual.crop),
            channels.value_or(usual.channels)};
  }
};

struct TrainingOptions {
  Recipe recipe = Recipe::tuned;
  std::optional<Index> steps{};     ///< The length of the training. Give this or `epochs`.
  std::optional<Index> epochs{};    ///< The passes over the training images.
  std::optional<Index> batch{};     ///< The images in a step, over all processes.
  std::optional<double> rate{};     ///< The first learning rate. It falls linearly to 0.
  std::optional<double> decay{};    ///< Weight decay.
  std::optional<double> dropout{};  ///< The fraction of features that each step drops.
  std::uint64_t seed = 0;  ///< Of the weights, the images' order, and any split that is drawn.
  /// Let a class count in proportion to its training images. Otherwise all count the same.
  bool keep_class_frequencies = false;

  [[nodiscard]] bool balances_classes() const {
    return recipe == Recipe::tuned && !keep_class_frequencies;
  }
};

/// Where and when a training saves checkpoint.safetensors, and at its end model.safetensors.
struct SavingOptions {
  std::filesystem::path folder{};  ///< Empty if nothing is to be saved.
  /// Go on from the folder's checkpoint, if it has one. On the same backend and thread count, the
  /// result has the same bits as that of an unbroken run.
  bool resume = false;
  /// Start anew although the folder has a checkpoint or model. They stay until the new model is
  /// saved.
  bool overwrite = false;
  double save_every = 30;             ///< Seconds. The end of each stage is saved too.
  std::optional<Index> stop_after{};  ///< Save at this step, and throw Stopped.
  /// What must be the same for a checkpoint to be resumed. A recipe adds its options and a summary
  /// of its data.
  Settings settings{};
  /// A lock that you hold on the folder, or on one above it. Otherwise the training locks the
  /// folder while it runs.
  detail::FolderLock const* lock = nullptr;
};

}  // namespace ccnn
