// How a kernel learns who its samples are, and how it reports that one of them is bad.
#pragma once

#include "ccnn/core/scalar.hpp"

namespace ccnn::detail {

/// What a kernel found wrong with a sample. Pass::check() turns it into an exception.
enum class Fault : std::uint8_t {
  none,
  non_finite_features,
  bad_label,
  non_finite_loss,
  non_finite_output,
  non_finite_gradient
};

/// The samples that a layer sees: the whole batch or, inside a tree, one node's portion of it.
struct Samples {
  Index count = 0;
  Index const* ids = nullptr;          ///< Of the batch. Without them, a sample's id is its row.
  Fault* faults = nullptr;             ///< Of the batch.
  std::int32_t const* rows = nullptr;  ///< Each sample's row in the batch, unless it is the batch.

  [[nodiscard]] CCNN_HD Index row(Index sample) const {
    return rows != nullptr ? rows[sample] : sample;
  }

  /// The same wherever the sample is routed, which is what random draws are keyed by.
  [[nodiscard]] CCNN_HD Index id(Index sample) const {
    return ids != nullptr ? ids[row(sample)] : row(sample);
  }

  /// Keeps a sample's first fault. In one launch, only one worker may report for each sample.
  CCNN_HD void report(Index sample, Fault fault) const {
    if (faults[row(sample)] == Fault::none) faults[row(sample)] = fault;
  }
};

template <Real T>
struct ReportNonFiniteRows {
  T const* rows;
  Index columns;
  Samples samples;
  Fault fault;

  [[nodiscard]] CCNN_HD int term(Index sample, Index i) const {
    return is_finite(rows[sample * columns + i]) ? 0 : 1;
  }
  CCNN_HD void store(Index sample, int count) const {
    if (count != 0) samples.report(sample, fault);
  }
};

}  // namespace ccnn::detail
