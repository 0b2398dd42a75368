// VGG-16 and ResNet weights as timm and torchvision save them, recognised by their keys.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ccnn/io/safetensors.hpp"
#include "ccnn/models/backbones.hpp"

namespace ccnn {

namespace detail {

inline bool has_prefix(SafetensorsFile const& file, std::string const& prefix) {
  auto const first = file.entries().lower_bound(prefix);
  return first != file.entries().end() && first->first.starts_with(prefix);
}

/// The smallest network that has all the blocks in the file, so that a missing one is named.
inline ResNetShape resnet_in(SafetensorsFile const& file) {
  require_of_file(has_prefix(file, "layer1.") || has_prefix(file, "conv1."), file.path(),
                  "there is no tensor \"conv1.weight\" or \"features.0.weight\"; these are not "
                  "ResNet or VGG-16 weights from timm or torchvision");
  if (file.has("layer1.0.conv3.weight") || file.has("layer1.1.conv3.weight")) return resnet50;
  return has_prefix(file, "layer1.2.") || has_prefix(file, "layer2.2.") ? resnet34 : resnet18;
}

/// "layer2.0.branch.conv1.norm.bias" is "layer2.0.bn1.bias" in the file.
inline std::string resnet_key(std::string name) {
  for (std::string_view const part : {"branch.", "shortcut."}) {
    if (auto const at = name.find(part); at != std::string::npos) name.erase(at, part.size());
  }
  auto const norm = name.find("norm.");
  bool const of_norm = norm != std::string::npos;
  std::string const field = name.substr(name.rfind('.'));
  if (auto const at = name.find("downsample"); at != std::string::npos)
    return text(name.substr(0, at), "downsample.", of_norm ? 1 : 0, field);
  return of_norm ? text(name.substr(0, norm - 6), "bn", name[norm - 2], field) : name;
}

/// "conv2_1.bias" is "features.5.bias": the file also counts ReLUs and poolings.
inline std::string vgg_key(std::string const& name, SafetensorsFile const& file) {
  std::string const field = name.substr(name.find('.'));
  if (name.starts_with("fc")) {
    int const index = name[2] - '6';
    return has_prefix(file, "pre_logits.") ? text("pre_logits.fc", index + 1, field)
                                           : text("classifier.", 3 * index, field);
  }
  constexpr int block_starts[] = {0, 5, 10, 17, 24};
  return text("features.", block_starts[name[4] - '1'] + 2 * (name[6] - '1'), field);
}

/// A tensor that the whole network has no place for would silently change what it computes.
template <Backend B, Real T>
void require_no_strangers(SafetensorsFile const& file, Sequential<B, T> const& whole) {
  std::set<std::string> places;
  auto const visit = [&](auto const& self, Blueprint const& layer,
                         std::string const& path) -> void {
    for (auto const& part : layer.parts) self(self, part, path + part.name + '.');
    if (layer.kind == "Conv2d") places.insert(vgg_key(path, file));
    if (layer.kind == "ConvNorm") places.insert({resnet_key(path), resnet_key(path + "norm.")});
  };
  visit(visit, whole.blueprint(), "");
  for (auto const& [key, entry] : file.entries()) {
    bool const in_head =
        key.starts_with("fc.") || key.starts_with("head.") || key.starts_with("classifier.");
    require_of_file(in_head || places.contains(key.substr(0, key.rfind('.') + 1)), file.path(),
                    "the tensor \"", key, "\" is not part of VGG-16 or ResNet-18, -34 or -50");
  }
}

/// PyTorch keeps filters as (filters, channels, y, x), and VGG's fc layers perhaps as matrices.
template <Backend B, Real T>
void load_from_pytorch(B& backend, SafetensorsFile& file, std::string const& key,
                       Parameter<B, T> const& parameter) {
  auto const& ours = parameter.shape;
  bool const filters = ours.size() == 4;
  Shape<3> const stored =
      filters ? Shape{ours[0], ours[3], ours[1] * ours[2]} : Shape{1, 1, ours[0]};
  if (filters && key.starts_with("classifier.")) {
    file.require_shape(key, {stored[0], stored[1] * stored[2]});
  } else {
    file.require_shape(key, filters ? std::vector{ours[0], ours[3], ours[1], ours[2]} : ours);
  }
  auto const values = file.read<T>(key);
  require_of_file(!key.ends_with("running_var") ||
                      *std::min_element(values.data(), values.data() + values.size()) >= 0,
                  file.path(), "the tensor \"", key, "\" holds a negative variance");
  auto const there = upload(backend, values);
  auto const source = there.view().reshaped(stored).transposed();
  assign(backend, parameter.value.reshaped(source.shape()), source);
}

}  // namespace detail

[[nodiscard]] inline bool holds_vgg(SafetensorsFile const& file) {
  return detail::has_prefix(file, "features.");
}

/// The network in the file up to the stage `last`: by default conv5_3 or layer4. A Sequential that
/// it is added to leaves its weights alone in initialise().
template <Real T = float, Backend B>
[[nodiscard]] Sequential<B, T> load_backbone(B& backend, std::filesystem::path const& path,
                                             std::string_view last = "") {
  SafetensorsFile file(path);
  bool const vgg = holds_vgg(file);
  auto net = vgg ? vgg16<B, T>("fc7") : resnet<B, T>(detail::resnet_in(file));
  detail::require_no_strangers(file, net);
  net.end_at(!last.empty() ? last : vgg ? "conv5_3" : "layer4");
  net.initialise(backend, 0);
  for (auto const& parameter : net.parameters()) {
    detail::load_from_pytorch(
        backend, file,
        vgg ? detail::vgg_key(parameter.name, file) : detail::resnet_key(parameter.name),
        parameter);
  }
  backend.synchronise();
  net.keep_weights();
  return net;
}

}  // namespace ccnn
