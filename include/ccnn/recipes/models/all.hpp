// The conditional models that the library comes with. To add one, include and list it here.
#pragma once

#include "ccnn/recipes/models/detail/ccnn.hpp"
#include "ccnn/recipes/models/detail/cluster.hpp"
#include "ccnn/recipes/models/detail/fixed_tree.hpp"
#include "ccnn/recipes/models/detail/gated.hpp"
#include "ccnn/recipes/models/detail/oracle.hpp"

namespace ccnn::detail {

using Models = BuiltIn<CcnnModel, ForestModel, FixedTreeModel, ClusterModel, OracleModel,
                       GatedModel, Cnn20Model, Cnn40Model>;

inline Table<ConditionalInfo> conditional_descriptions() { return Models::descriptions("model"); }

template <Backend B>
[[nodiscard]] Table<ConditionalKind<B>> all_conditional_models() {
  return Models::table("model", []<class Entry>(Entry) {
    return ConditionalKind<B>{Entry::info(), Entry::template build<B>};
  });
}

}  // namespace ccnn::detail
