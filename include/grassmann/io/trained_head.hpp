// A Grassmann head that was trained outside this library, as a model file.
#pragma once

#include <set>

#include "ccnn/io/model_file.hpp"
#include "ccnn/nn/dropout.hpp"
#include "grassmann/nn/classifier.hpp"
#include "grassmann/nn/detail/tokens.hpp"
#include "grassmann/nn/embedding.hpp"
#include "grassmann/nn/projection.hpp"

namespace grassmann {

/// The weights of a head, dense and on the host. Each basis is saved as orthonormalise() leaves it.
struct TrainedHead {
  std::vector<std::string> classes{};
  std::optional<View<float const, 2>> projection{};  ///< (the maps' channels, channels)
  View<float const, 3> class_bases{};                ///< (classes, channels, rank)
  double scale = 0;                                  ///< As in Classifier::Options.
  bool has_class_token = false;                      ///< Whether WeighTokens comes first.
  std::optional<bool> channels_last{};  ///< Of the maps that it was trained on, if that is known.
};

/// Writes a model of feature maps, with the layers that training on maps gives. So a Predictor
/// applies it to maps of any size, and classes can be added to it.
template <Backend B>
void save_head(std::filesystem::path const& path, B& backend, TrainedHead const& head) {
  Shape<3> const shape = head.class_bases.shape();
  detail::require<ShapeError>(std::ssize(head.classes) == shape[0], "save_head: there are ",
                              head.classes.size(), " names for ", shape[0], " classes");
  for (std::set<std::string> seen; auto const& name : head.classes)
    detail::require(seen.insert(name).second, "save_head: two classes are named \"", name, '"');

  Index const from = head.projection ? head.projection->extent(0) : shape[1];
  ccnn::Sequential<B> pooling;
  if (head.has_class_token) pooling.add("weigh", detail::WeighTokens<B>());
  auto* const projection =
      head.projection ? &pooling.add("reduce", Projection<B>({.from = from, .to = shape[1]}))
                      : nullptr;
  pooling.add("pool", Pooling<B>({.rank = shape[2]}));
  ccnn::Sequential<B> net;
  net.add("features", ccnn::Sequential<B>());
  net.add("pooling", std::move(pooling));
  net.add("embedding", SubspaceEmbedding<B>());
  net.add("dropout", ccnn::Dropout<B>({.rate = 0}));
  auto& classifier = net.add(
      "classify",
      Classifier<B>(
          {.channels = shape[1], .rank = shape[2], .classes = shape[0], .scale = head.scale}));
  net.initialise(backend, 0);

  auto const start = [&](auto& layer, View<float const, 3> bases) {
    detail::require<ccnn::NumericError>(
        std::all_of(bases.flat().data(), bases.data() + bases.size(), detail::is_finite<float>),
        "save_head: the weight of the ", layer.kind(), " holds NaN or infinity");
    auto const there = ccnn::upload(backend, bases);
    layer.start_from(backend, there);
  };
  if (projection != nullptr) start(*projection, head.projection->repeated(1));
  start(classifier, head.class_bases);
  // The fewest positions that it can pool stand for those that it was trained on.
  ccnn::save_model(path, backend, net,
                   {.classes = head.classes,
                    .maps = Shape<2>{shape[2], from},
                    .channels_last = head.channels_last});
}

}  // namespace grassmann
