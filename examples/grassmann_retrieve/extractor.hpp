// The network that turns a store's images into subspaces. The store keeps a copy, so that queries
// are always pooled as the stored images were.
#pragma once

#include "ccnn/io/feature_cache.hpp"
#include "ccnn/io/pretrained.hpp"
#include "grassmann/io/load.hpp"
#include "support/options.hpp"

namespace examples {

struct ExtractorOptions {
  std::filesystem::path model;
  std::optional<Index> rank;
  std::optional<Index> size;
  std::string layer;
};

template <ccnn::Backend B>
struct Extractor {
  ccnn::Sequential<B> net;
  ccnn::ImageFormat format;

  /// From a trained gp model, or from a pretrained backbone's weights.
  Extractor(B& backend, std::filesystem::path const& path, ExtractorOptions const& options) {
    auto metadata = ccnn::SafetensorsFile(path).metadata();
    if (metadata["format"] != "ccnn-model") {
      format = {options.size.value_or(448), 1, 3};
      net.add("features", ccnn::load_backbone(backend, path, options.layer));
      net.add("pooling", grassmann::Pooling<B>({.rank = options.rank.value_or(16)}));
      net.initialise(backend, 0);
      return;
    }
    ccnn::ModelFile file(path);
    auto whole = file.build(backend, grassmann::all_layers<B>());
    if (auto* const layers = dynamic_cast<ccnn::Sequential<B>*>(whole.get())) {
      net = std::move(*layers);
    } else {
      net.add("pooling", std::move(whole));
      net.initialise(backend, 0);
    }
    ccnn::detail::require_of_file(grassmann::end_at_pooling(net), path,
                                  "this model pools no subspaces; train one with "
                                  "grassmann_classify --head gp, or give a backbone's weights");
    format = file.info().format;
    ccnn::detail::require_of_file(
        options.size.value_or(format.size) == format.size && options.layer.empty(), path,
        "a trained model fixes --size and --layer; leave them out");
    Index const rank = output_shape()[3];
    ccnn::detail::require_of_file(options.rank.value_or(rank) == rank, path,
                                  "this model pools to rank ", rank, "; leave --rank out");
  }

  /// (1, 1, channels, rank)
  [[nodiscard]] ccnn::Shape<4> output_shape() const {
    return net.output_shape({1, format.size, format.size, format.channels});
  }

  /// The store's own, which `options.model` must match or become.
  static Extractor of_store(B& backend, std::filesystem::path const& store, bool is_empty,
                            ExtractorOptions const& options) {
    auto const copy = store / "extractor.safetensors";
    bool const has_one = exists(copy);
    ccnn::detail::require_of_file(has_one || is_empty, store,
                                  "this store was made from npy files; give feature maps as npy");
    ccnn::detail::require_of_file(has_one || !options.model.empty(), store,
                                  "a new store of images needs --model");
    if (options.model.empty()) return {backend, copy, options};
    Extractor given(backend, options.model, options);
    if (is_empty) {
      static_cast<void>(given.output_shape());  // One that cannot run is not to be kept.
      ccnn::save_model(copy, backend, given.net, {{}, given.format});
    } else {
      Extractor kept(backend, copy, {});
      ccnn::detail::require_of_file(
          kept.format.size == given.format.size &&
              ccnn::fingerprint_of(backend, kept.net) == ccnn::fingerprint_of(backend, given.net),
          store, "this store was made with another model or other options; leave them out");
    }
    return given;
  }
};

}  // namespace examples
