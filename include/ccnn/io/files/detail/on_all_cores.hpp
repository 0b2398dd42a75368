// Work on files, divided among threads.
#pragma once

#include <algorithm>
#include <functional>
#include <future>
#include <thread>
#include <vector>

#include "ccnn/core/config.hpp"

namespace ccnn::detail {

inline int reading_threads() {
  return std::clamp(static_cast<int>(std::thread::hardware_concurrency()), 1, 16);
}

/// Calls body(i) for each i under `count`. If several throw, the first in order is passed on.
inline void on_all_cores(Index count, std::function<void(Index)> const& body) {
  Index const parts = reading_threads();
  std::vector<std::future<void>> workers;
  workers.reserve(static_cast<std::size_t>(parts));
  for (Index part = 0; part < parts; ++part) {
    workers.push_back(std::async(std::launch::async, [&, part] {
      for (Index i = count * part / parts; i < count * (part + 1) / parts; ++i) body(i);
    }));
  }
  for (auto& worker : workers) worker.get();
}

}  // namespace ccnn::detail
