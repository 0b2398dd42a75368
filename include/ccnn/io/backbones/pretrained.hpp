// Backbones from weights that PyTorch saved as safetensors, recognised by their tensors' names.
#pragma once

#include <set>

#include "ccnn/io/backbones/all.hpp"
#include "ccnn/io/backbones/detail/usual_keys.hpp"

namespace ccnn {
namespace detail {

/// "conv1.weight" gives "conv1", and a name with no dot itself.
inline std::string holder_of(std::string const& key) { return key.substr(0, key.rfind('.')); }

inline std::string key_in(SafetensorsFile const& file, BackboneInfo const& kind,
                          std::string const& parameter) {
  return kind.key_of ? kind.key_of(parameter, file) : parameter;
}

/// The tensors that hold a parameter: one, or its pieces.
inline std::vector<std::string> keys_in(SafetensorsFile const& file, BackboneInfo const& kind,
                                        std::string const& parameter) {
  std::string const key = key_in(file, kind, parameter);
  if (file.has(key) || !kind.pieces_of) return {key};
  auto const pieces = kind.pieces_of(key);
  bool const has_any =
      std::any_of(pieces.begin(), pieces.end(), [&](auto const& piece) { return file.has(piece); });
  return has_any ? pieces : std::vector{key};
}

/// A tensor that the whole network has no place for would silently change what it computes. This
/// goes by the blueprint, since the layers that will be dropped are never allocated.
inline void require_no_unexpected_keys(SafetensorsFile const& file, BackboneInfo const& kind,
                                       Blueprint const& whole) {
  std::set<std::string> places;
  auto const visit = [&](auto const& self, Blueprint const& layer,
                         std::string const& path) -> void {
    for (auto const& part : layer.parts) self(self, part, path + part.name + '.');
    if (!layer.parts.empty()) return;
    for (auto const& parameter : kind.inner_parameters) {
      for (auto const& key : keys_in(file, kind, path + parameter)) places.insert(holder_of(key));
    }
  };
  visit(visit, whole, "");
  for (auto const& entry : file.entries()) {
    std::string const& key = entry.first;
    bool const is_unused = std::any_of(kind.unused_keys.begin(), kind.unused_keys.end(),
                                       [&](auto const& start) { return key.starts_with(start); });
    require_of_file(is_unused || places.contains(holder_of(key)), file.path(), "the tensor \"", key,
                    "\" is not part of ", kind.summary.empty() ? kind.name : kind.summary,
                    "; if the features do not depend on it, save the weights without it");
  }
}

/// PyTorch keeps filters as (filters, channels, y, x), and VGG's fc layers perhaps as matrices.
template <Backend B, Real T>
void load_from_pytorch(B& backend, SafetensorsFile& file, std::string const& key,
                       Parameter<B, T> const& parameter) {
  auto const& ours = parameter.shape;
  bool const filters = ours.size() == 4;
  Shape<3> const stored =
      filters ? Shape{ours[0], ours[3], ours[1] * ours[2]} : Shape{1, 1, parameter.value.size()};
  if (filters && file.has(key) && file.entries().at(key).shape.size() == 2) {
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

template <Backend B, Real T>
void load_pieces(B& backend, SafetensorsFile& file, std::vector<std::string> const& keys,
                 Parameter<B, T> const& whole) {
  Index const size = whole.value.size() / std::ssize(keys);
  for (Index first = 0; auto const& key : keys) {
    auto piece = whole;
    piece.shape.at(0) /= std::ssize(keys);
    piece.value = whole.value.flat().slice(0, first, size).reshaped(1, 1, size);
    load_from_pytorch(backend, file, key, piece);
    first += size;
  }
}

/// The backbone whose `first_key` is in the file, also where the network was wrapped, compiled or
/// saved by another library. Of several, it is the one added last.
template <std::derived_from<BackboneInfo> Kind>
Kind backbone_in(SafetensorsFile const& file, Table<Kind> const& backbones) {
  Kind const* found = nullptr;
  int best = 0;
  std::vector<std::string> wanted;
  for (auto const& kind : backbones) {
    if (!kind.is_pretrained()) continue;
    if (int const match = likeness(file, kind); match > 0 && match >= best) {
      found = &kind;
      best = match;
    }
    wanted.push_back(text('"', kind.first_key, "\" (", kind.name, ')'));
  }
  require_of_file(found != nullptr, file.path(), "there is no tensor ", alternatives(wanted),
                  "; give a backbone's weights as timm, torchvision or transformers saves them");
  return *found;
}

}  // namespace detail

/// The network in the file up to the layer `last`: by default conv5_3 of VGG-16, layer4 of a
/// ResNet, or norm of DINOv2, which comes frozen. A Sequential that it is added to leaves its
/// weights alone in initialise().
template <Real T = float, Backend B>
[[nodiscard]] Sequential<B, T> load_backbone(
    B& backend, std::filesystem::path const& path, std::string_view last = "",
    Table<BackboneKind<B, T>> const& backbones = detail::all_backbones<B, T>()) {
  SafetensorsFile file(path);
  auto const kind = detail::backbone_in(file, backbones);
  file.rename(detail::UsualKeys(file, kind));
  auto net = kind.build({.file = &file});
  detail::require_no_unexpected_keys(file, kind, net.blueprint());
  if (last.empty()) last = kind.layer;
  if (!last.empty()) net.end_at(last);
  net.initialise(backend, 0);
  for (auto const& parameter : net.parameters())
    detail::load_pieces(backend, file, detail::keys_in(file, kind, parameter.name), parameter);
  if (!kind.can_finetune) net.freeze();
  backend.synchronise();
  net.keep_weights();
  return net;
}

}  // namespace ccnn
