// ResNet weights as timm, torchvision and Hugging Face's transformers save them.
#pragma once

#include <charconv>

#include "ccnn/io/backbones/kind.hpp"
#include "ccnn/models/backbones.hpp"

namespace ccnn::detail {

struct ResNetBackbone {
  static BackboneInfo info() {
    return {.name = "resnet",
            .summary = "ResNet-18, -34 or -50",
            .layer = "layer4",
            .first_key = "conv1.weight",
            .key_of = key_of,
            .usual_key = from_transformers,
            .finetune_from = "layer3"};
  }

  template <Backend B, Real T>
  static Sequential<B, T> build(BackboneRequest const& request) {
    return resnet<B, T>(shape_in(*request.file));
  }

  /// The smallest network that has all the blocks in the file, so that a missing one is named.
  static ResNetShape shape_in(SafetensorsFile const& file) {
    if (file.has("layer1.0.conv3.weight") || file.has("layer1.1.conv3.weight")) return resnet50;
    return has_prefix(file, "layer1.2.") || has_prefix(file, "layer2.2.") ? resnet34 : resnet18;
  }

  /// "layer2.0.branch.conv1.norm.bias" is "layer2.0.bn1.bias" in the file.
  static std::string key_of(std::string name, SafetensorsFile const& /*file*/) {
    for (std::string_view const part : {"branch.", "shortcut."}) {
      if (auto const at = name.find(part); at != std::string::npos) name.erase(at, part.size());
    }
    auto const norm = name.find("norm.");
    bool const of_norm = norm != std::string::npos;
    std::string const field = name.substr(name.rfind('.'));
    if (auto const at = name.find("downsample"); at != std::string::npos)
      return text(name.substr(0, at), "downsample.", of_norm ? 1 : 0, field);
    return of_norm ? text(name.substr(0, name.rfind("conv")), "bn", name[norm - 2], field) : name;
  }

  /// "resnet.encoder.stages.1.layers.0.layer.0.normalization.bias" is "layer2.0.bn1.bias".
  static std::string from_transformers(std::string const& key) {
    std::string_view rest = key;
    auto const skip = [&](std::string_view start) {
      if (!rest.starts_with(start)) return false;
      rest.remove_prefix(start.size());
      return true;
    };
    auto const number_after = [&](std::string_view start) {
      short number = -1;
      if (!skip(start)) return -1;
      rest = {std::from_chars(rest.data(), rest.data() + rest.size(), number).ptr,
              rest.data() + rest.size()};
      return int{number};
    };
    auto const named = [&](std::string const& convolution, std::string const& norm) {
      if (skip(".convolution")) return text(convolution, rest);
      return skip(".normalization") ? text(norm, rest) : key;
    };
    skip("resnet.");
    if (skip("embedder.embedder")) return named("conv1", "bn1");
    int const stage = number_after("encoder.stages.");
    if (stage < 0) return key;
    std::string const block = text("layer", stage + 1, '.', number_after(".layers."), '.');
    if (skip(".shortcut")) return named(block + "downsample.0", block + "downsample.1");
    int const layer = number_after(".layer.") + 1;
    return named(text(block, "conv", layer), text(block, "bn", layer));
  }
};

}  // namespace ccnn::detail
