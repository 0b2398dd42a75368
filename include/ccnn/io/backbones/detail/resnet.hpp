// ResNet weights as timm and torchvision save them.
#pragma once

#include "ccnn/io/backbones/kind.hpp"
#include "ccnn/models/backbones.hpp"

namespace ccnn::detail {

template <>
struct BuiltInBackbone<1> {
  static BackboneInfo info() {
    return {.name = "resnet",
            .summary = "ResNet-18, -34 or -50",
            .layer = "layer4",
            .first_key = "conv1.weight",
            .key_of = key_of};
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
};

}  // namespace ccnn::detail
