// A generic layer is launched from the host, which must therefore learn how many samples each node
// has. That is a level's one wait for the backend.
#pragma once

#include <cstring>

#include "ccnn/backend/conv_block_call.hpp"
#include "ccnn/nn/pass.hpp"

namespace ccnn::detail {

/// Writes where each node's samples end in routing order, and then how many each has.
struct CountNodes {
  Routes routes;
  double* counts;

  CCNN_HD void operator()(Index node) const {
    Index const end = routes.begin(static_cast<int>(node) + 1);
    counts[node] = static_cast<double>(end);
    counts[routes.nodes + node] = static_cast<double>(end - routes.begin(static_cast<int>(node)));
  }
};

/// It is a workspace for the sake of the host memory that comes with one.
template <Backend B>
class Census : Workspace<B> {
 public:
  Census(Routes const& routes, Pass<B>& pass) : Workspace<B>(pass.backend()), nodes_(routes.nodes) {
    auto const counts = pass.template take<double>(2, nodes_);
    for_each(pass.backend(), nodes_, CountNodes{routes, counts.data()});
    if (pass.is_training()) pass.sum_across_processes(counts[1]);
    auto& bytes = this->arena().readback;
    bytes.resize(static_cast<std::size_t>(counts.size()) * sizeof(double));
    pass.backend().download(bytes.data(), counts.data(), std::ssize(bytes));
  }

  /// As Routes::begin().
  [[nodiscard]] Index begin(int node) const {
    return node == 0 ? 0 : static_cast<Index>(entry(node - 1));
  }

  /// A node may sum across processes, as batch norm does, so in training all must run it if any has
  /// a sample there.
  [[nodiscard]] double in_all_processes(int node) const { return entry(nodes_ + node); }

 private:
  [[nodiscard]] double entry(Index index) const {
    double value = 0;
    std::memcpy(&value, this->arena().readback.data() + index * Index{sizeof value}, sizeof value);
    return value;
  }

  int nodes_;
};

}  // namespace ccnn::detail
