// VGG-16 weights as timm and torchvision save them.
#pragma once

#include "ccnn/io/backbones/kind.hpp"
#include "ccnn/models/backbones.hpp"

namespace ccnn::detail {

struct VggBackbone {
  static BackboneInfo info() {
    return {.name = "vgg16",
            .summary = "VGG-16",
            .layer = "conv5_3",
            .hidden_layer = "fc7",
            .hidden_size = 224,
            .first_key = "features.0.weight",
            .key_of = key_of,
            .finetune_from = "conv5_1"};
  }

  template <Backend B, Real T>
  static Sequential<B, T> build(BackboneRequest const& /*request*/) {
    return vgg16<B, T>("fc7");
  }

  /// "conv2_1.bias" is "features.5.bias": the file also counts ReLUs and poolings.
  static std::string key_of(std::string const& name, SafetensorsFile const& file) {
    std::string const field = name.substr(name.rfind('.'));
    if (name.starts_with("fc")) {
      int const index = name[2] - '6';
      return has_prefix(file, "pre_logits.") ? text("pre_logits.fc", index + 1, field)
                                             : text("classifier.", 3 * index, field);
    }
    if (!name.starts_with("conv")) return name;
    constexpr int block_starts[] = {0, 5, 10, 17, 24};
    return text("features.", block_starts[name[4] - '1'] + 2 * (name[6] - '1'), field);
  }
};

}  // namespace ccnn::detail
