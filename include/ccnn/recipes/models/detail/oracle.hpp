// A tree that is told each image's view, which shows what perfect routing by pose would gain.
#pragma once

#include <cstdlib>

#include "ccnn/recipes/models/kind.hpp"
#include "ccnn/tree/given_routes.hpp"

namespace ccnn::detail {

struct OracleModel {
  static ConditionalInfo info() {
    return {.name = "oracle",
            .summary = "a tree that is routed by each image's true view, such as its pose",
            .options = {{"depth", "3"}, {"filters", "20,20,40"}},
            .needs_views = true};
  }

  template <Backend B>
  static ConditionalModel<B> build(ConditionalRequest<B> const& request) {
    auto const leaves = std::make_shared<TensorOn<B, std::int32_t, 1>>();
    Sequential<B> layers;
    auto* const tree =
        &layers.add("tree", detail::convolution_tree<B, float, GivenRoutes<B>>(
                                request.plan.shape, {leaves.get(), request.plan.leaves()}));
    ConditionalModel<B> model{request.under_head(std::move(layers))};
    auto const route_by = [request, leaves](std::vector<std::string> const& views) {
      auto const chosen = leaves_by_view(request.data.train.views, views, request.plan.leaves());
      *leaves = upload(request.backend, view_of(chosen));
    };
    model.use = [route_by](ImageSet const& set) { route_by(set.views); };
    if (request.plan.turn) {
      model.before_epoch = [request, route_by](Index epoch) {
        route_by(turned(request.data.train.views, QuarterTurns(request.plan.seed, epoch)));
      };
    }
    if (request.plan.paper) return model;
    model.start = [tree](bool /*resumed*/) { tree->train_one_branch(); };
    model.branch = [request, tree](In<B, float, 4> images, In<B, std::int32_t, 1> /*labels*/) {
      tree->grow(request.backend, images);
    };
    return model;
  }

  static std::vector<std::string> turned(std::vector<std::string> angles, QuarterTurns turns) {
    for (Index id = 0; auto& angle : angles)
      angle = text((std::strtoll(angle.c_str(), nullptr, 10) % 360 + 90LL * turns.of(id++)) % 360);
    return angles;
  }

  /// The training views go in order, as numbers where they are, and each leaf takes a run of them.
  static std::vector<std::int32_t> leaves_by_view(std::vector<std::string> const& training,
                                                  std::vector<std::string> const& views,
                                                  int leaves) {
    auto const key = [](std::string const& view) {
      return std::pair(std::strtoll(view.c_str(), nullptr, 10), view);
    };
    std::map<decltype(key("")), std::int32_t> order;
    for (auto const& view : training) order[key(view)];
    for (std::int32_t rank = 0; auto& [view, leaf] : order)
      leaf = (2 * rank++ + 1) * leaves / (2 * static_cast<std::int32_t>(order.size()));
    std::vector<std::int32_t> chosen;
    for (auto const& view : views) {
      auto const next = order.lower_bound(key(view));
      chosen.push_back(next != order.end() ? next->second : leaves - 1);
    }
    return chosen;
  }
};

}  // namespace ccnn::detail
