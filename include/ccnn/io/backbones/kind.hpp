// The description of a backbone: the network that turns an image into a feature map.
#pragma once

#include "ccnn/core/table.hpp"
#include "ccnn/io/arrays/safetensors.hpp"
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
  /// If a file may hold the tensor of this name in pieces, to be joined along the first axis, their
  /// names.
  std::function<std::vector<std::string>(std::string const& key)> pieces_of{};
  /// A parameter of each part that its layers may have. A tensor that lies beside none is refused.
  std::vector<std::string> inner_parameters{"weight", "norm.weight"};

  Index size_step = 1;  ///< The side of its images must be a multiple of this.
  double crop = 1;      ///< The fraction of an image's shorter side that it is given by default.
  bool has_class_token = false;  ///< The first position of its output sums up the image.
  bool can_finetune = true;      ///< Its layers have a backward pass.
  /// A head trains and tests on each image's mirror image too, which doubles the backbone's work.
  bool takes_mirror_images = true;
  /// The first layer that fine-tuning trains by default. Empty for the very first.
  std::string finetune_from{};

  [[nodiscard]] bool is_pretrained() const { return !first_key.empty(); }

  /// Throws an OptionError unless it takes images of this side.
  void require_size(Index side) const {
    detail::require<OptionError>(side >= least_size, "`size`: the backbone needs at least ",
                                 least_size, " pixels");
    detail::require<OptionError>(side % size_step == 0, "`size`: ", name, " takes a multiple of ",
                                 size_step, " pixels, such as ", detail::round_up(side, size_step));
  }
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

inline bool has_prefix(SafetensorsFile const& file, std::string const& prefix) {
  auto const first = file.entries().lower_bound(prefix);
  return first != file.entries().end() && first->first.starts_with(prefix);
}

}  // namespace detail
}  // namespace ccnn
