// The network that turns a store's images into subspaces. The store keeps a copy, so that queries
// are always pooled as the stored images were.
#pragma once

#include "ccnn/io/backbones/pretrained.hpp"
#include "ccnn/io/files/detail/folders.hpp"
#include "ccnn/io/streams/feature_cache.hpp"
#include "grassmann/io/load.hpp"
#include "grassmann/io/subspace_store.hpp"

namespace grassmann {

struct ExtractorOptions {
  /// A saved model that has a Pooling layer, or a pretrained backbone's weights. A model fixes the
  /// other three.
  std::filesystem::path model{};
  std::optional<Index> rank{};  ///< By default a store's, or 16, or for a transformer 4.
  std::optional<Index> size{};  ///< The images' side; by default a store's or the backbone's.
  std::string layer{};          ///< The backbone's layer whose output is pooled.
};

template <Backend B>
struct Extractor {
  /// What may be in a model's file. Add your own backbones and layers to these.
  struct Context {
    ccnn::Table<ccnn::BackboneKind<B>> backbones = detail::all_backbones<B>();
    ccnn::LayerFactory<B> layers = grassmann::all_layers<B>();
  };

  ccnn::Sequential<B> net;  ///< From images in `format` to subspaces (n, 1, channels, rank).
  ccnn::ImageFormat format;

  Extractor(B& backend, ExtractorOptions const& options, Context const& context = {})
      : Extractor(backend, options, context, nullptr) {}

  /// Of each subspace: (channels, rank).
  [[nodiscard]] Shape<2> shape() const {
    auto const output = net.output_shape({1, format.size, format.size, format.channels});
    return {output[2], output[3]};
  }

  /// The store's own. An empty store takes on `options.model`; any other must match it, if given.
  [[nodiscard]] static Extractor of_store(B& backend, SubspaceStore<B> const& store,
                                          ExtractorOptions options = {},
                                          Context const& context = {}) {
    auto const copy = store.folder() / "extractor.safetensors";
    bool const has_one = exists(copy);
    detail::require_of_file(has_one || store.size() == 0, store.folder(),
                            "this store was made from npy files; give feature maps as npy");
    detail::require_of_file(has_one || !options.model.empty(), store.folder(),
                            "a new store of images needs `model`");
    if (options.model.empty()) {
      options.model = copy;
      return {backend, options, context};
    }
    if (store.size() == 0) {
      Extractor given(backend, options, context);
      static_cast<void>(given.shape());  // One that cannot run is not to be kept.
      detail::create_folder(store.folder());
      ccnn::save_model(copy, backend, given.net, {{}, given.format});
      return given;
    }
    Extractor kept(backend, {copy}, context);
    Extractor given(backend, options, context, &kept);
    detail::require_of_file(
        kept.format.size == given.format.size &&
            detail::fingerprint_of(backend, kept.net) == detail::fingerprint_of(backend, given.net),
        store.folder(), "this store was made with another model or other options, at size ",
        kept.format.size, " and rank ", kept.shape()[1], "; leave out `model` and its options");
    return kept;
  }

  /// The subspaces (n, channels, rank) of these rows of the images, which are in `format`.
  [[nodiscard]] ccnn::TensorOn<B, float, 3> pool(B& backend, ccnn::SampleSource const& images,
                                                 ccnn::Selection const& rows,
                                                 int readers = 1) const {
    ccnn::Stream<B> batches(backend, images, rows,
                            {.batch = detail::inference_batch(images.shape())}, nullptr, readers);
    auto const pooled = ccnn::outputs_of(backend, net, batches);
    return ccnn::upload(backend, pooled.view().reshaped(rows.size(), shape()[0], shape()[1]));
  }

 private:
  /// A backbone's size and rank are by default those of `usual`, if there is one.
  Extractor(B& backend, ExtractorOptions const& options, Context const& context,
            Extractor const* usual) {
    auto const& path = options.model;
    ccnn::SafetensorsFile const weights(path);
    if (auto metadata = weights.metadata(); metadata["format"] != "ccnn-model") {
      auto const backbone = detail::backbone_in(weights, context.backbones);
      format = {options.size.value_or(usual ? usual->format.size : backbone.size), backbone.crop,
                3};
      backbone.require_size(format.size);
      net.add("features", ccnn::load_backbone(backend, path, options.layer, context.backbones));
      if (backbone.has_class_token) net.add("weigh", detail::WeighTokens<B>());
      Index const usual_rank = usual ? usual->shape()[1] : backbone.has_class_token ? 4 : 16;
      net.add("pooling", Pooling<B>({.rank = options.rank.value_or(usual_rank)}));
      net.initialise(backend, 0);
      return;
    }
    ccnn::ModelFile file(path);
    detail::require_of_file(!file.info().maps, path, "this model takes feature maps, not images");
    auto whole = file.build(backend, context.layers);
    if (auto* const layers = dynamic_cast<ccnn::Sequential<B>*>(whole.get())) {
      net = std::move(*layers);
    } else {
      net.add("pooling", std::move(whole));
      net.initialise(backend, 0);
    }
    detail::require_of_file(end_at_pooling(net), path,
                            "this model pools no subspaces; train one with "
                            "grassmann_classify --head gp, or give a backbone's weights");
    format = file.info().format;
    detail::require_of_file(
        options.size.value_or(format.size) == format.size && options.layer.empty(), path,
        "a trained model fixes `size` and `layer`; leave them out");
    Index const rank = shape()[1];
    detail::require_of_file(options.rank.value_or(rank) == rank, path, "this model pools to rank ",
                            rank, "; leave `rank` out");
  }
};

}  // namespace grassmann
