// The description of a backbone: the network that turns an image into a feature map.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ccnn/core/table.hpp"
#include "ccnn/io/safetensors.hpp"
#include "ccnn/nn/sequential.hpp"

namespace ccnn {

/// What is known of a backbone without building it.
struct BackboneInfo {
  std::string name;
  std::string summary{};
  Index size = 448;  ///< The side of its images by default, in pixels.
  Index least_size = 1;
  /// The layer whose output is pooled by default. Empty for the last.
  std::string layer{};
  /// If it was trained with hidden layers after its maps, the last of them, and the images' side
  /// that they need.
  std::string hidden_layer{};
  Index hidden_size = 0;

  /// The name of the first tensor in a file of its weights. The file is recognised by it. Empty for
  /// a backbone that is trained from scratch.
  std::string first_key{};
  /// The name in the file of a parameter such as "conv1.weight". By default it is the same.
  std::function<std::string(std::string const& parameter, SafetensorsFile const& file)> key_of{};
  /// How the names start of the tensors that are not needed, such as the old classifier's.
  std::vector<std::string> unused_keys{"fc.", "head.", "classifier."};
  /// If another library names the tensors otherwise, the name that `first_key` and `key_of` expect
  /// for one of those. Any other name is returned as it is.
  std::function<std::string(std::string const& key)> usual_key{};

  [[nodiscard]] bool is_pretrained() const { return !first_key.empty(); }
};

/// What a backbone is built for.
struct BackboneRequest {
  Index channels = 3;  ///< Of the images.
  /// The weights that will be loaded into it, or null if it is trained from scratch.
  SafetensorsFile const* file = nullptr;
};

/// A backbone, with the function that gives all its layers, uninitialised. They take images
/// (n, height, width, channels) with values from −1 to 1.
template <Backend B, Real T = float>
struct BackboneKind : BackboneInfo {
  std::function<Sequential<B, T>(BackboneRequest const&)> build;
};

namespace detail {

/// A specialisation has info() and build<B, T>().
template <int Place>
  requires is_place<Place>
struct BuiltInBackbone {};

inline bool has_prefix(SafetensorsFile const& file, std::string const& prefix) {
  auto const first = file.entries().lower_bound(prefix);
  return first != file.entries().end() && first->first.starts_with(prefix);
}

}  // namespace detail
}  // namespace ccnn
