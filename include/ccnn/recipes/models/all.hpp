// The conditional models that the library comes with. To add one, include its description here.
#pragma once

#include "ccnn/recipes/models/detail/ccnn.hpp"
#include "ccnn/recipes/models/detail/cluster.hpp"
#include "ccnn/recipes/models/detail/fixed_tree.hpp"
#include "ccnn/recipes/models/detail/gated.hpp"
#include "ccnn/recipes/models/detail/oracle.hpp"

namespace ccnn::detail {

/// Their descriptions, which need no backend.
[[nodiscard]] inline Table<ConditionalInfo> conditional_descriptions() {
  return built_in_table<BuiltInModel, ConditionalInfo>("model",
                                                       [](auto entry) { return entry.info(); });
}

/// The same with what builds each. Call add() on the result for a model of your own.
template <Backend B>
[[nodiscard]] Table<ConditionalKind<B>> all_conditional_models() {
  return built_in_table<BuiltInModel, ConditionalKind<B>>("model", []<class Entry>(Entry) {
    return ConditionalKind<B>{Entry::info(), Entry::template build<B>};
  });
}

}  // namespace ccnn::detail
