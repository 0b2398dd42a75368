// The paper's Cluster_CNN: a whole branch for each cluster of the images' local binary patterns.
#pragma once

#include "ccnn/recipes/models/kind.hpp"
#include "ccnn/tree/clustered_branches.hpp"

namespace ccnn::detail {

struct ClusterModel {
  static ConditionalInfo info() {
    return {.name = "cluster",
            .summary = "a branch for each cluster of the images' textures, found by k-means",
            .options = {{"depth", "3"}, {"filters", "20,20,40"}}};
  }

  template <Backend B>
  static ConditionalModel<B> build(ConditionalRequest<B> const& request) {
    auto one_branch = request.plan.shape;
    one_branch.depth = 1;
    Sequential<B> layers;
    auto* const clusters = &layers.add("clusters", ClusteredBranches<B>(request.plan.leaves(), [&] {
                                         return detail::convolution_tree<B>(one_branch, {});
                                       }));
    ConditionalModel<B> model{request.under_head(std::move(layers))};
    model.branch = [request, clusters](In<B, float, 4> images, In<B, std::int32_t, 1> /*labels*/) {
      clusters->fit_clusters(request.backend, images);
      if (!request.plan.paper) clusters->copy_first_branch(request.backend);
    };
    return model;
  }
};

}  // namespace ccnn::detail
