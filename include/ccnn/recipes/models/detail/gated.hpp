// The general form of the paper's idea, with no tree: a gate on each filter.
#pragma once

#include "ccnn/recipes/models/detail/ccnn.hpp"

namespace ccnn::detail {

struct GatedModel {
  static ConditionalInfo info() {
    return {.name = "gated",
            .summary = "no tree, but a gate that switches each filter on or off for each image",
            .options = {{"budget", "0.5"}, {"soft", ""}, {"filters", "20,40,160"}}};
  }

  template <Backend B>
  static ConditionalModel<B> build(ConditionalRequest<B> const& request) {
    auto shape = request.plan.shape;
    shape.filters = request.options.filters.value_or(all_the_trees_filters);
    auto layers = first_layers<B>(shape);
    layers.add("gated",
               detail::gated_convolutions<B>(shape, {.budget = request.options.budget.value_or(0.5),
                                                     .soft = request.options.soft}));
    return {request.under_head(std::move(layers))};
  }
};

}  // namespace ccnn::detail
