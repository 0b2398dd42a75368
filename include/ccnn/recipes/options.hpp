// The options for training a conditional CNN, or one of the networks that it is compared with.
#pragma once

#include "ccnn/nn/conv_block.hpp"
#include "ccnn/train/callbacks.hpp"
#include "ccnn/train/options.hpp"

namespace ccnn {

/// The variance whose main direction a node's hyperplane cuts across when the tree is grown.
enum class Variance : std::uint8_t {
  within_class,  ///< About each class's own mean, so that it follows pose rather than identity.
  total,
};

/// What a model makes of an image's mirror image.
enum class Mirror : std::uint8_t {
  none,   ///< It may be of another class, as a letter's is.
  flip,   ///< It has the same label, so training mirrors half of the images.
  split,  ///< It has the same label, so a MirrorSplit turns all images one way.
};

/// Whether an image's brightness and contrast may tell its class.
enum class Exposure : std::uint8_t {
  keep,
  ignore,  ///< Each image is standardised, and jitter also relights it.
};

/// What reads the embedding.
enum class EmbeddingLoss : std::uint8_t {
  cosine,   ///< CosineLogits with a margin; for pairs, PairCosine and contrastive_loss().
  softmax,  ///< A linear layer, as in the paper.
};

/// Of `depth` to `soft`, and of `leaves` to `filters`, a model takes only those that its
/// description lists.
struct ConditionalOptions {
  /// "ccnn", "forest", "tree", "cluster", "oracle", "gated", "cnn20" or "cnn40".
  std::string model = "ccnn";
  /// Asks for the paper's form of tree, with so many levels. Each doubles the leaves: 3 gives 4.
  std::optional<int> depth{};
  std::optional<double> beta{};        ///< The weight of the nodes' losses.
  std::optional<Variance> variance{};  ///< For the tuned recipe. By default `within_class`.
  std::optional<double> budget{};  ///< The fraction of gated filters to have on: 0.5 by default.
  bool soft = false;               ///< Gates weigh their filters, and do not switch them.
  std::optional<Index> shift{};    ///< Moves each training image by up to this many pixels.
  bool pairs = false;              ///< Each sample is two images, joined along the channels.
  DataOptions data{};
  TrainingOptions training{};
  SavingOptions saving{};
  Callbacks callbacks{};
  ManifestOptions manifest{};  ///< For data that is a CSV manifest.
  /// Of a WideTree, which the tuned recipe trains unless `depth` is given. It is a power of two,
  /// and by default suits the data.
  std::optional<int> leaves{};
  std::optional<double> difference_decay{};       ///< Of that tree. Its default suits the data too.
  std::optional<std::array<Index, 3>> filters{};  ///< Of the three convolutions, in each node.
  /// Turns each training image by a multiple of 90°, drawn anew for each epoch. Data that is read
  /// from a path also goes through rotate_at_random(), which turns the test images and makes the
  /// angles the views; call that yourself on a Dataset.
  bool turn = false;
  /// The fraction of the steps for which the tuned recipe trains one branch, before the tree grows.
  std::optional<double> grow_after{};
  // The rest are for the tuned recipe alone, and their defaults suit the data.
  std::optional<Norm> norm{};           ///< As in ConditionalCnnOptions.
  std::optional<EmbeddingLoss> loss{};  ///< By default `cosine`.
  std::optional<Mirror> mirror{};
  std::optional<Exposure> exposure{};
  std::optional<double> jitter{};       ///< As in LoaderOptions.
  std::optional<double> route_noise{};  ///< SplitOptions::noise, for the hyperplanes.
};

/// What is known of a conditional model without building it.
struct ConditionalInfo {
  std::string name;
  std::string summary{};
  Settings options{};  ///< Those of ConditionalOptions that it takes, with their defaults in words.
  std::vector<double> betas{0};       ///< The paper's β, for each of its trees.
  std::vector<double> pair_betas{0};  ///< The same for pairs.
  bool always_has_betas = false;      ///< Otherwise the tuned recipe has none by default.
  bool needs_views = false;           ///< It routes by each image's view, which a pair has two of.
};

/// How images are read for these options: by default 32 pixels and grey, and of a pair's faces the
/// central 0.7.
[[nodiscard]] inline ImageFormat image_format(ConditionalOptions const& options) {
  return options.data.format({32, options.pairs ? 0.7 : 1, 1});
}

}  // namespace ccnn
