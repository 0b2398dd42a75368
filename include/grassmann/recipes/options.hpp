// What the training of a classifier takes and reports. A classifier is a backbone under a head.
#pragma once

#include "ccnn/io/backbones/pretrained.hpp"
#include "ccnn/io/detail/idx.hpp"
#include "ccnn/io/listings/detail/published.hpp"
#include "ccnn/train/cached_layers.hpp"
#include "ccnn/train/detail/settings.hpp"
#include "ccnn/train/result.hpp"
#include "grassmann/heads/all.hpp"
#include "grassmann/io/map_layout.hpp"

namespace grassmann {

inline constexpr Index usual_finetune_epochs = 10;

/// For data that is an npy file of feature maps or tokens, from any backbone.
struct MapOptions {
  /// A label for each map: one to a line, or a CSV file with `label` and optionally `split`.
  std::filesystem::path labels{};
  std::optional<MapLayout> layout{};  ///< By default as layout_of() gives it.
  bool has_class_token = false;       ///< The first position is a transformer's class token.
};

/// From `layer` to `export_to`, all but `head` need a pretrained backbone.
struct ClassifyOptions {
  /// A safetensors file of pretrained weights, or the name of a backbone to train from scratch.
  std::string backbone = "small";
  std::string layer{};  ///< The backbone's layer whose output is pooled. By default its last map.
  HeadOptions head{};
  bool finetune = false;  ///< After the head, train the backbone's last layers too.
  std::optional<Index> finetune_epochs{};  ///< By default usual_finetune_epochs.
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
  MapOptions maps{};  ///< With its `labels`, there is no backbone.
};

/// What a classifier's training takes that depends on the backend.
template <Backend B>
struct ClassifyContext {
  ccnn::Collective<B>* processes = nullptr;  ///< From ccnn::make_collective(), to train on several.
  ccnn::Table<HeadKind<B>> heads = all_heads<B>();
  ccnn::Table<ccnn::BackboneKind<B>> backbones = ccnn::all_backbones<B>();
};

/// The heads and backbones to choose from, without a backend.
struct ClassifyChoices {
  ccnn::Table<HeadInfo> heads = head_descriptions();
  ccnn::Table<ccnn::BackboneInfo> backbones = ccnn::backbone_descriptions();
};

struct ClassifyResult : ccnn::TrainingResult {
  Index features = 0;         ///< That the classifier reads.
  Index head_parameters = 0;  ///< The numbers in all that follows the backbone.
  Index head_multiply_adds = 0;
  std::optional<double> frozen_accuracy{};  ///< On the test images, before fine-tuning.
};

/// Whether `backbone` is a file of weights, and not the name of one to train from scratch.
[[nodiscard]] inline bool is_pretrained(ClassifyOptions const& options,
                                        ClassifyChoices const& choices = {}) {
  auto const* const named = choices.backbones.find(options.backbone);
  return named == nullptr || named->is_pretrained();
}

namespace detail {

/// A head's options that only a pretrained backbone takes.
inline Given start_settings(HeadOptions const& head) {
  Given given;
  given("projection_start", head.projection_start, {"from_data", "random"});
  given("classifier_start", head.classifier_start, {"from_data", "random"});
  return given("fixed_projection", head.fixed_projection);
}

inline Given head_settings(HeadOptions const& head) {
  auto given = start_settings(head);
  given("channels", head.channels)("rank", head.rank)("sketch", head.sketch)("scale", head.scale);
  return given("reduction", head.reduction, {"projection", "conv"});
}

/// Those that only a pretrained backbone takes, and that change what is learnt.
inline Given& add_pretrained_settings(Given& given, ClassifyOptions const& options) {
  given("layer", options.layer)("finetune", options.finetune)("finetune_from",
                                                              options.finetune_from);
  return given("finetune_epochs", options.finetune_epochs)("finetune_rate", options.finetune_rate);
}

/// A name that is mistyped is taken for a file's.
inline ccnn::BackboneInfo pretrained_backbone(ClassifyOptions const& options,
                                              ClassifyChoices const& choices) {
  std::vector<std::string> others{"a safetensors file of weights"};
  for (auto const& kind : choices.backbones) {
    if (!kind.is_pretrained()) others.push_back(text('"', kind.name, '"'));
  }
  std::error_code error;
  require_of_file(std::filesystem::exists(options.backbone, error) || error, options.backbone,
                  "there is no such file; `backbone` is ", alternatives(others));
  auto backbone = ccnn::backbone_in(ccnn::SafetensorsFile(options.backbone), choices.backbones);
  require<ccnn::OptionError>(backbone.can_finetune || !options.finetune,
                             "`finetune` is not offered for ", backbone.name,
                             ", which stays frozen; leave it out");
  return backbone;
}

inline void check_options_for_maps(ClassifyOptions const& options) {
  ccnn::DataOptions const& data = options.data;
  Given given;
  given("size", data.size)("crop", data.crop)("colour", data.channels);
  given("skip_bad_images", data.skip_bad_images);
  given("backbone", options.backbone != ClassifyOptions().backbone);
  auto const& unfit = add_pretrained_settings(given, options).settings();
  if (!unfit.empty())
    fail<ccnn::OptionError>('`', unfit.begin()->first, "`: only for images, and not with `labels`");
}

/// The baseline with no pooling is the backbone as it was trained, up to its last hidden layer.
inline bool takes_hidden_layers(ClassifyOptions const& options, HeadInfo const& head,
                                ccnn::BackboneInfo const& backbone) {
  return head.takes_hidden_layers && options.layer.empty() && !backbone.hidden_layer.empty();
}

inline void check_common_options(ClassifyOptions const& options, ClassifyChoices const& choices) {
  using ccnn::OptionError;
  HeadOptions const& head = options.head;
  check_training(options.training);
  require_count("channels", head.channels);
  require_count("rank", head.rank);
  require_count("sketch", head.sketch);
  require_not_negative("scale", head.scale);
  require_count("finetune_epochs", options.finetune_epochs);
  require_not_negative("finetune_rate", options.finetune_rate);
  choices.heads.require_options(
      head.name, head_settings(head)("export_to", options.export_to.string()).settings());
  require<OptionError>(head.reduction != ChannelReduction::conv || !head.projection_start,
                       "`projection_start`: a convolution starts at random");
  require<OptionError>(options.finetune || (!options.finetune_epochs && !options.finetune_rate),
                       "`finetune_epochs` and `finetune_rate` need `finetune`");
  require<OptionError>(options.finetune || options.finetune_from.empty(),
                       "`finetune_from` needs `finetune`");
  require<OptionError>(options.export_to.empty() || !options.data.train_on_all,
                       "`export_to` is of the test images, and with `train_on_all` there are none");
}

}  // namespace detail

/// Throws an OptionError if the options do not fit together. Training checks this too.
inline void check_options(ClassifyOptions const& options, ClassifyChoices const& choices = {}) {
  using ccnn::OptionError;
  using detail::require;
  detail::check_common_options(options, choices);
  if (!options.maps.labels.empty()) return detail::check_options_for_maps(options);
  require<OptionError>(
      options.maps.layout != MapLayout::channels_last && !options.maps.has_class_token,
      "`channels_last` and `class_token` are for an npy file of maps, which needs `labels`");
  if (is_pretrained(options, choices)) {
    return require<OptionError>(options.data.channels.value_or(3) == 3,
                                "a pretrained `backbone` takes colour images, not grey ones");
  }
  auto given = detail::start_settings(options.head);
  given("export_to", options.export_to.string())("cache", options.cache.folder.string());
  auto const& unfit = detail::add_pretrained_settings(given, options).settings();
  if (!unfit.empty())
    detail::fail<OptionError>('`', unfit.begin()->first, "`: only for a pretrained `backbone`");
}

/// How the images at `data` are read for these options. By default they are in colour, at the size
/// and crop that the backbone's description gives; IDX files are grey, at 28 pixels; and Food-101
/// is read at no more than 224, as in the paper.
[[nodiscard]] inline ccnn::ImageFormat image_format(ClassifyOptions const& options,
                                                    std::filesystem::path const& data,
                                                    ClassifyChoices const& choices = {}) {
  detail::require<ccnn::OptionError>(!detail::has_extension_among(data, ".npy."),
                                     "`data`: an npy file of feature maps needs `labels`");
  bool const pretrained = is_pretrained(options, choices);
  bool const of_idx = ccnn::is_idx_folder(data);
  detail::require<ccnn::OptionError>(!pretrained || !of_idx,
                                     "a pretrained `backbone` needs `data` with image files");
  auto const backbone = pretrained ? detail::pretrained_backbone(options, choices)
                                   : choices.backbones[options.backbone];
  Index size = detail::takes_hidden_layers(options, choices.heads[options.head.name], backbone)
                   ? backbone.hidden_size
                   : backbone.size;
  if (ccnn::published_in(data) == ccnn::Published::food) size = std::min<Index>(size, 224);
  auto const format = options.data.format(of_idx ? ccnn::ImageFormat{28, 1, 1}
                                                 : ccnn::ImageFormat{size, backbone.crop, 3});
  backbone.require_size(format.size);
  return format;
}

}  // namespace grassmann
