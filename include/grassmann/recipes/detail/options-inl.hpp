// Describes and checks a classifier's options.
#pragma once

#include "ccnn/io/listings/detail/read_listing.hpp"
#include "grassmann/recipes/options.hpp"

namespace grassmann {

namespace detail {

/// Each name with its value, over the kinds that have one.
template <class Kind, class Value>
std::string by_kind(ccnn::Table<Kind> const& table, Value Kind::*field) {
  std::string words;
  for (auto const& kind : table) {
    if (auto const value = text(kind.*field); !value.empty())
      words += text(words.empty() ? "" : ", ", kind.name, ' ', value);
  }
  return words;
}

inline void add_head_options(OptionList& list, HeadOptions& head, ClassifyChoices const& choices) {
  list.add("head", head.name, "What turns the feature map into a score for each class",
           {.choices = choices.heads.names(), .usual = "gp"});
  list.add("channels", head.channels, "Reduce the map to this many channels before pooling",
           {.range = Range{1, 16384}});
  list.add("rank", head.rank, "The dimension of each class's subspace", {.range = Range{1, 16384}});
  list.add("reduction", head.reduction,
           "Reduce the channels by an orthonormal projection, or a 1x1 convolution",
           {.choices = {"projection", "conv"}});
  list.add("scale", head.scale, "Multiply the scores by this", {.range = Range{0, 1e4, true}});
  list.add("sketch", head.sketch, "The number of features to pool into",
           {.range = Range{1, 1 << 20}});
  list.group = "With a pretrained backbone";
  list.add("projection_start", head.projection_start,
           "Start the projection at the maps' principal components, or at random",
           {.choices = {"pca", "random"}, .only_for = "pretrained"});
  list.add("classifier_start", head.classifier_start,
           "Start each class at the mean of its images' subspaces, or at random",
           {.choices = {"centres", "random"}, .only_for = "pretrained"});
  list.add("fixed_projection", head.fixed_projection,
           "Do not train the reduction, so that pooled features can be cached",
           {.only_for = "pretrained"});
}

CCNN_API OptionList options_of(ClassifyOptions& options, ClassifyChoices const& choices) {
  using ccnn::BackboneInfo;
  auto const& [heads, backbones] = choices;
  OptionList list;
  std::string help = "The network that turns an image into a feature map";
  for (auto const& kind : backbones) {
    help += kind.is_pretrained()
                ? "\n  a safetensors file of " + kind.summary + ", as ./run weights fetches"
                : "\n  " + kind.name + ": " + kind.summary + ", trained from scratch";
  }
  list.add("backbone", options.backbone, help,
           {.usual = "small", .only_for = "images", .may_change = true});
  add_head_options(list, options.head, choices);
  char const* const weights = "pretrained images";
  list.add("layer", options.layer, "The backbone's layer whose output is pooled",
           {.usual = by_kind(backbones, &BackboneInfo::layer), .only_for = weights});
  list.add("finetune", options.finetune,
           "After the head has trained, train the backbone's last layers too",
           {.only_for = weights});
  list.add("finetune_epochs", options.finetune_epochs,
           "Fine-tune for this many passes over the images",
           {.range = Range{1, 1e6}, .usual = text(usual_finetune_epochs), .needs = "finetune"});
  list.add("finetune_from", options.finetune_from,
           "The backbone's first layer to train; those before it are cached",
           {.usual = by_kind(backbones, &BackboneInfo::finetune_from), .needs = "finetune"});
  list.add("finetune_rate", options.finetune_rate,
           "The backbone's highest learning rate in fine-tuning",
           {.range = Range{0, 1e3},
            .usual = "0.0005, or in the paper's recipe 0.001; less for a batch under 32",
            .needs = "finetune"});
  list.add("cache", options.cache.folder,
           "A folder to keep the frozen backbone's feature maps in\n  default: ~/.cache/ccnn",
           {.only_for = "pretrained", .may_change = true});
  list.add("cache_limit", options.cache.limit,
           "Keep that folder within this many GiB, by deleting the maps that were used\nlongest "
           "ago. Those that this run needs are kept in any case.",
           {.usual = text(ccnn::CacheOptions().limit >> 30), .may_change = true})
      .set = [&limit = options.cache.limit](std::string const& word) {
    auto const gibibytes = number_in<double>(word, "cache_limit");
    require<ccnn::OptionError>(Range{0, 1e9}.contains(gibibytes),
                               "`cache_limit`: it must be from 0 to 1e9");
    limit = static_cast<Index>(gibibytes * 0x1p30);
  };
  list.add("export_to", options.export_to,
           "A folder to write the test images' distances and singular values to",
           {.excludes = "train_on_all",
            .only_for = "pretrained",
            .may_change = true,
            .flag = "--export"});
  list.explain(heads);
  add_run_options(
      list, RunOptions::of(options),
      {{"size",
        "by backbone, " + by_kind(backbones, &BackboneInfo::size) + "; for Fashion-MNIST 28"},
       {"crop", "by backbone, " + by_kind(backbones, &BackboneInfo::crop)},
       {"colour", "rgb; for Fashion-MNIST grey"},
       {"epochs",
        "from scratch 3, but at least 1,000 steps; if pretrained at least 300 steps,\n  and by "
        "head " +
            by_kind(heads, &HeadInfo::epochs)},
       {"batch", "from scratch 64; if pretrained 32"},
       {"rate",
        "in the paper's recipe 0.1; else from scratch 0.004, and if pretrained by head\n  " +
            by_kind(heads, &HeadInfo::rate) + "; fc on a class token 0.02"},
       {"decay", "0; in the paper's recipe 0.0001"},
       {"dropout", "0"}});
  add_manifest_options(list, options.manifest);
  list.group = "With feature maps or tokens, as an npy file in --data";
  list.add("labels", options.maps.labels,
           "A label for each map: one to a line, or a CSV file with the column label\nand "
           "optionally split",
           {.may_change = true});
  list.add("class_token", options.maps.has_class_token,
           "The first position is a transformer's class token, for the heads fc and gp to use",
           {.needs = "labels"});
  return list;
}

CCNN_API void check_options(ClassifyOptions options, ClassifyChoices const& choices) {
  using ccnn::OptionError;
  auto const list = options_of(options, choices);
  choices.heads.require_options(options.head.name, list.given_for("head"));
  list.check();
  require<OptionError>(
      options.head.reduction != HeadOptions::Reduction::conv || !options.head.projection_start,
      "`projection_start`: a convolution starts at random");
  if (!options.maps.labels.empty())
    return list.refuse("images", "only for images, and not with `labels`");
  require<OptionError>(options.maps.layout != MapLayout::channels_last,
                       "`channels_last` is for an npy file of maps, which needs `labels`");
  if (!is_pretrained(options, choices))
    return list.refuse("pretrained", "only for a pretrained `backbone`");
  require<OptionError>(options.data.channels.value_or(3) == 3,
                       "a pretrained `backbone` takes colour images, not grey ones");
}

CCNN_API ccnn::BackboneInfo pretrained_backbone(ClassifyOptions const& options,
                                                ClassifyChoices const& choices) {
  std::vector<std::string> others{"a safetensors file of weights"};
  for (auto const& kind : choices.backbones) {
    if (!kind.is_pretrained()) others.push_back(text('"', kind.name, '"'));
  }
  std::error_code error;
  require_of_file(std::filesystem::exists(options.backbone, error) || error, options.backbone,
                  "there is no such file; `backbone` is ", alternatives(others));
  auto backbone = backbone_in(ccnn::SafetensorsFile(options.backbone), choices.backbones);
  require<ccnn::OptionError>(backbone.can_finetune || !options.finetune,
                             "`finetune` is not offered for ", backbone.name,
                             ", which stays frozen; leave it out");
  return backbone;
}

}  // namespace detail

CCNN_API ccnn::ImageFormat image_format(ClassifyOptions const& options,
                                        std::filesystem::path const& data,
                                        detail::ClassifyChoices const& choices) {
  detail::require<ccnn::OptionError>(!detail::has_extension_among(data, ".npy."),
                                     "`data`: an npy file of feature maps needs `labels`");
  bool const pretrained = detail::is_pretrained(options, choices);
  bool const of_idx = detail::is_idx_folder(data);
  detail::require<ccnn::OptionError>(!pretrained || !of_idx,
                                     "a pretrained `backbone` needs `data` with image files");
  auto const backbone = pretrained ? detail::pretrained_backbone(options, choices)
                                   : choices.backbones[options.backbone];
  Index size = detail::takes_hidden_layers(options, choices.heads[options.head.name], backbone)
                   ? backbone.hidden_size
                   : backbone.size;
  if (detail::published_in(data) == detail::Published::food) size = std::min<Index>(size, 224);
  auto const format = options.data.format(of_idx ? ccnn::ImageFormat{28, 1, 1}
                                                 : ccnn::ImageFormat{size, backbone.crop, 3});
  backbone.require_size(format.size);
  return format;
}

}  // namespace grassmann
