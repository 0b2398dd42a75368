// How the oracle shares the views out among the leaves.
#pragma once

#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "ccnn/core/error.hpp"

namespace examples {

/// The training views go in order, as numbers where they are, and each leaf takes a run of them.
inline std::vector<std::int32_t> leaves_by_view(std::vector<std::string> const& training,
                                                std::vector<std::string> const& views, int leaves) {
  ccnn::detail::require(!training.empty(),
                        "--model oracle routes by view, and the data has none; "
                        "add a view column, or --rotate");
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

}  // namespace examples
