// Stops a model file from claiming a huge architecture.
#pragma once

#include <optional>
#include <utility>

#include "ccnn/core/error.hpp"

namespace ccnn::detail {

/// While it lives, the layers that this thread initialises may allocate only so many values.
class WeightBudget {
 public:
  explicit WeightBudget(Index values) : outer_(std::exchange(left(), values)) {}
  WeightBudget(WeightBudget const&) = delete;
  WeightBudget& operator=(WeightBudget const&) = delete;
  ~WeightBudget() { left() = outer_; }

  static void spend(Index values) {
    require(!left() || (*left() -= values) >= 0,
            "its layers need more weights than the file holds");
  }

 private:
  static std::optional<Index>& left() {
    thread_local std::optional<Index> values;
    return values;
  }

  std::optional<Index> outer_;
};

}  // namespace ccnn::detail
