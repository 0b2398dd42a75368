// What the training of a classifier takes and reports. A classifier is a backbone under a head.
#pragma once

#include "ccnn/io/backbones/pretrained.hpp"
#include "ccnn/train/cached_layers.hpp"
#include "ccnn/train/detail/run.hpp"
#include "ccnn/train/result.hpp"
#include "grassmann/heads/all.hpp"
#include "grassmann/io/map_layout.hpp"

namespace grassmann {

/// From `layer` to `export_to`, all but `head` need a pretrained backbone.
struct ClassifyOptions {
  /// For data that is an npy file of feature maps or tokens, from any backbone.
  struct Maps {
    /// A label for each map: one to a line, or a CSV file with `label` and optionally `split`.
    std::filesystem::path labels{};
    std::optional<MapLayout>
        layout{};  ///< By default channels first, unless the shape leaves that in doubt.
    bool has_class_token = false;  ///< The first position is a transformer's class token.
  };

  /// A safetensors file of pretrained weights, or the name of a backbone to train from scratch.
  std::string backbone = "small";
  std::string layer{};  ///< The backbone's layer whose output is pooled. By default its last map.
  HeadOptions head{};
  bool finetune = false;  ///< After the head, train the backbone's last layers too.
  std::optional<Index> finetune_epochs{};  ///< 10 by default.
  /// The backbone's highest rate. By default 5e-4, or in the paper's recipe 1e-3; less for a batch
  /// under 32.
  std::optional<double> finetune_rate{};
  ccnn::CacheOptions cache{};  ///< For the frozen backbone's features.
  /// A folder that gets the test images' distances.npy, singular_values.npy and labels.npy.
  std::filesystem::path export_to{};
  ccnn::DataOptions data{};
  ccnn::TrainingOptions training{};
  ccnn::SavingOptions saving{};
  ccnn::Callbacks callbacks{};
  ccnn::ManifestOptions manifest{};  ///< For data that is a CSV manifest.
  /// The backbone's first layer that `finetune` trains. By default as its description says.
  std::string finetune_from{};
  Maps maps{};  ///< With its `labels`, there is no backbone.
};

/// What a classifier's training takes that depends on the backend.
template <Backend B>
struct ClassifyContext {
  ccnn::Collective<B>* processes = nullptr;  ///< From ccnn::make_collective(), to train on several.
  ccnn::Table<HeadKind<B>> heads = detail::all_heads<B>();
  ccnn::Table<ccnn::BackboneKind<B>> backbones = detail::all_backbones<B>();
};

struct ClassifyResult : ccnn::TrainingResult {
  Index features = 0;         ///< That the classifier reads.
  Index head_parameters = 0;  ///< The numbers in all that follows the backbone.
  Index head_multiply_adds = 0;
  std::optional<double> frozen_accuracy{};  ///< On the test images, before fine-tuning.
};

namespace detail {

inline constexpr Index usual_finetune_epochs = 10;

/// The heads and backbones to choose from, without a backend.
struct ClassifyChoices {
  ccnn::Table<HeadInfo> heads = head_descriptions();
  ccnn::Table<ccnn::BackboneInfo> backbones = backbone_descriptions();
};

/// Whether `backbone` is a file of weights, and not the name of one to train from scratch.
[[nodiscard]] inline bool is_pretrained(ClassifyOptions const& options,
                                        ClassifyChoices const& choices = {}) {
  auto const* const named = choices.backbones.find(options.backbone);
  return named == nullptr || named->is_pretrained();
}

/// The baseline with no pooling is the backbone as it was trained, up to its last hidden layer.
inline bool takes_hidden_layers(ClassifyOptions const& options, HeadInfo const& head,
                                ccnn::BackboneInfo const& backbone) {
  return head.takes_hidden_layers && options.layer.empty() && !backbone.hidden_layer.empty();
}

/// A name that is mistyped is taken for a file's.
CCNN_API ccnn::BackboneInfo pretrained_backbone(ClassifyOptions const& options,
                                                ClassifyChoices const& choices);

CCNN_API OptionList options_of(ClassifyOptions& options, ClassifyChoices const& choices);

/// Throws an OptionError if the options do not fit together.
CCNN_API void check_options(ClassifyOptions options, ClassifyChoices const& choices);

/// The files in the folder `export_to`: the test images' distances, singular values and labels.
inline std::array<std::filesystem::path, 3> export_files(std::filesystem::path const& folder) {
  return {folder / "distances.npy", folder / "singular_values.npy", folder / "labels.npy"};
}

}  // namespace detail

/// How the images at `data` are read for these options. By default they are in colour, at the size
/// and crop that the backbone's description gives; IDX files are grey, at 28 pixels; and Food-101
/// is read at no more than 224, as in the paper.
[[nodiscard]] CCNN_API ccnn::ImageFormat image_format(ClassifyOptions const& options,
                                                      std::filesystem::path const& data,
                                                      detail::ClassifyChoices const& choices = {});

}  // namespace grassmann

#ifndef CCNN_COMPILED
#include "grassmann/recipes/detail/options-inl.hpp"
#endif
