// What the user asks the benchmarks to measure.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ccnn/core/tensor.hpp"

namespace bench {

using ccnn::Index;

enum class Program { svd, routing, models };

struct Options {
  std::vector<Index> batches;
  std::string precision = "float";
  std::vector<ccnn::Shape<2>> maps;  ///< (channels, positions)
  ccnn::Tensor<double, 3> given;     ///< From --npy; otherwise empty.
  Index rank = 16;
  int depth = 3;
  std::optional<double> imbalance;

  [[nodiscard]] std::vector<Index> batches_or(std::vector<Index> const& usual) const {
    return batches.empty() ? usual : batches;
  }

  /// Calls body.operator()<T>() in the chosen precision.
  void in_precision(auto const& body) const {
    precision == "double" ? body.template operator()<double>() : body.template operator()<float>();
  }
};

/// Also takes Google Benchmark's own options, such as --benchmark_filter.
int run(int argc, char** argv, Program program,
        std::function<void(Options const&)> const& register_benchmarks) noexcept;

}  // namespace bench
