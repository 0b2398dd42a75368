// The heads that the paper compares. Each is "pooling", which may reduce the channels first, and
// then "classify".
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "grassmann/grassmann.hpp"
#include "support/options.hpp"

namespace examples {

struct HeadOptions {
  std::string kind = "gp";
  std::string recipe = "tuned";
  std::optional<Index> channels;
  std::optional<Index> rank;
  std::optional<Index> sketch;
  std::optional<double> scale;
  std::optional<std::string> reduction;  ///< "projection" or "conv".
  std::optional<std::string> projection_start;
  std::optional<std::string> classifier_start;

  [[nodiscard]] bool can_reduce() const {
    return kind == "gp" || kind == "lrbp" || kind == "isqrt";
  }
  [[nodiscard]] bool through_svd() const { return kind == "gp" && recipe == "paper"; }
};

template <ccnn::Backend B>
struct Head {
  ccnn::Sequential<B> pooling;
  std::unique_ptr<ccnn::Layer<B>> classifier;
  grassmann::Projection<B>* projection = nullptr;  ///< Where the head has one of these.
  grassmann::Classifier<B>* subspaces = nullptr;
  Index channels = 0;  ///< After any reduction.
  Index rank = 0;

  /// `map` is the backbone's output for one image. `small` picks defaults for the small backbone.
  Head(HeadOptions const& options, ccnn::Shape<4> map, Index classes, bool small) {
    std::string const& kind = options.kind;
    Index const usual = small ? 32 : kind == "lrbp" ? 100 : kind == "isqrt" ? 256 : 64;
    channels = options.can_reduce() ? options.channels.value_or(std::min(usual, map[3])) : map[3];
    rank = options.rank.value_or(kind == "lrbp" ? 8 : small ? 4 : 16);
    if (kind == "lrbp") pooling.add("root", grassmann::SignedSqrt<B>());
    if (channels != map[3]) add_reduction(options, map[3]);

    if (kind == "gp") {
      ccnn::detail::require(rank < channels, "the rank ", rank, " must be under the ", channels,
                            " channels, or all images get the same subspace; lower --rank");
      ccnn::detail::require(rank <= map[1] * map[2], "the rank ", rank, " is more than the ",
                            map[1] * map[2],
                            " positions of the feature map; raise --size or lower --rank");
      pooling.add("pool", grassmann::Pooling<B>({.rank = rank}));
      subspaces = set_classifier(
          grassmann::Classifier<B>({.channels = channels,
                                    .rank = rank,
                                    .classes = classes,
                                    .scale = options.scale.value_or(32 / static_cast<double>(rank)),
                                    .through_svd = options.through_svd()}));
    } else if (kind == "lrbp") {
      pooling.add("normalise", grassmann::L2Normalise<B>());
      set_classifier(
          grassmann::LowRankBilinear<B>({.channels = channels, .rank = rank, .classes = classes}));
    } else {
      add_vector_pooling(options, map, small);
      set_classifier(ccnn::Linear<B>({.from = pooling.output_shape(map).size(), .to = classes}));
    }
  }

 private:
  template <class Concrete>
  Concrete* set_classifier(Concrete layer) {
    classifier = std::make_unique<Concrete>(std::move(layer));
    return static_cast<Concrete*>(classifier.get());
  }

  void add_reduction(HeadOptions const& options, Index from) {
    ccnn::detail::require(channels < from, "--channels is ", channels,
                          ", but the backbone gives only ", from);
    if (options.reduction == "conv") {
      pooling.add("reduce", ccnn::Conv2d<B>({.from = from, .to = channels, .kernel = 1}));
    } else {
      projection = &pooling.add(
          "reduce", grassmann::Projection<B>(
                        {.from = from, .to = channels, .through_svd = options.through_svd()}));
    }
  }

  void add_vector_pooling(HeadOptions const& options, ccnn::Shape<4> map, bool small) {
    std::string const& kind = options.kind;
    grassmann::SketchOptions const sketch{channels, options.sketch.value_or(small ? 1024 : 8192)};
    if (kind == "fc" && small) {
      pooling.add("hidden", ccnn::Linear<B>({.from = map.size(), .to = 128}));
      pooling.add("relu", ccnn::Relu<B>());
    } else if (kind == "fc") {
      pooling.add("pool", ccnn::AveragePool<B>());
    } else if (kind == "isqrt") {
      pooling.add("pool", grassmann::Bilinear<B>({.centred = true}));
      pooling.add("root", grassmann::NewtonSchulz<B>());
      pooling.add("triangle", grassmann::Triangle<B>());
    } else {
      if (kind == "fbp") pooling.add("pool", grassmann::Bilinear<B>());
      if (kind == "ibp") pooling.add("pool", grassmann::RootBilinear<B>());
      if (kind == "cbp-rm") pooling.add("pool", grassmann::RandomMaclaurin<B>(sketch));
      if (kind == "cbp-ts") pooling.add("pool", grassmann::TensorSketch<B>(sketch));
      pooling.add("root", grassmann::SignedSqrt<B>());
      if (kind == "fbp" || kind == "ibp") pooling.add("triangle", grassmann::Triangle<B>());
      pooling.add("normalise", grassmann::L2Normalise<B>());
    }
  }
};

}  // namespace examples
