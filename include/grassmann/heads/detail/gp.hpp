// Grassmann pooling: each image becomes a subspace, and so does each class.
#pragma once

#include "grassmann/heads/detail/class_sums.hpp"
#include "grassmann/heads/detail/reduction.hpp"
#include "grassmann/nn/classifier.hpp"
#include "grassmann/nn/detail/tokens.hpp"
#include "grassmann/nn/embedding.hpp"

namespace grassmann::detail {

struct GpHead {
  static constexpr Index usual_channels = 64;
  static constexpr Index channels_of_tokens = 128;

  static HeadInfo info() {
    return {.name = "gp",
            .summary = "Grassmann pooling: the map's top singular subspace",
            .options = with_reduction(
                usual_channels, {{"channels", "64; with a class token 128, and from scratch 32"},
                                 {"rank", "16; with a class token or from scratch 4"},
                                 {"scale", "32 divided by the rank"},
                                 {"projection_start", "pca, or in the paper's recipe random"},
                                 {"classifier_start", "centres"},
                                 {"export_to", ""}}),
            .rate = 3e-3};
  }

  template <Backend B>
  static Head<B> build(HeadRequest const& request) {
    HeadOptions const& options = request.options;
    bool const through_svd = request.recipe == ccnn::Recipe::paper;
    Head<B> head;
    bool const of_tokens = request.has_class_token;
    if (of_tokens) head.pooling.add("weigh", detail::WeighTokens<B>());
    Index const channels =
        add_reduction(head, request, of_tokens ? channels_of_tokens : usual_channels, through_svd);
    Index const rank = options.rank.value_or(request.from_scratch || of_tokens ? 4 : 16);
    Index const positions = request.map[1] * request.map[2];
    require(rank < channels, "the rank ", rank, " must be under the ", channels,
            " channels, or all images get the same subspace; lower `rank`");
    require(rank <= positions || positions > 1,
            "the feature map has one position, and so nothing to pool; choose the `head` fc, or "
            "give larger maps by a larger `size`");
    require(rank <= positions, "the rank ", rank, " is more than the ", positions,
            " positions of the feature map; raise `size` or lower `rank`");
    head.pooling.add("pool", Pooling<B>({.rank = rank}));
    head.embedding = std::make_unique<SubspaceEmbedding<B>>();
    auto* const classifier = &head.classify_with(
        Classifier<B>({.channels = channels,
                       .rank = rank,
                       .classes = request.classes,
                       .scale = options.scale.value_or(32 / static_cast<double>(rank)),
                       .through_svd = through_svd}));
    if (options.classifier_start == HeadOptions::Start::random) return head;

    head.start_classifier = [=, classes = request.classes](TrainingFeatures<B> const& subspaces) {
      auto const centres = mean_subspaces(subspaces, classes, channels, rank);
      classifier->start_from(subspaces.backend, centres);
    };
    return head;
  }
};

}  // namespace grassmann::detail
