// Labelled images of one size, in host memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "ccnn/core/tensor.hpp"

namespace ccnn {

struct ImageSet {
  Tensor<std::uint8_t, 4> pixels;  ///< (n, height, width, channels)
  std::vector<std::int32_t> labels;
  std::vector<std::string> views{};  ///< A pose or the like for each image, or empty. For reports.

  [[nodiscard]] Index size() const { return pixels.extent(0); }
  [[nodiscard]] Shape<3> image_shape() const {
    return {pixels.extent(1), pixels.extent(2), pixels.extent(3)};
  }

  /// A copy of these images, in this order.
  [[nodiscard]] ImageSet select(std::span<Index const> rows) const {
    ImageSet chosen{Tensor<std::uint8_t, 4>(pixels.shape().with(0, std::ssize(rows))), {}};
    Index const bytes = image_shape().size();
    for (std::uint8_t* target = chosen.pixels.data(); Index const row : rows) {
      target = std::copy_n(pixels.view().slice(0, row, 1).data(), bytes, target);
      chosen.labels.push_back(labels.at(static_cast<std::size_t>(row)));
      if (!views.empty()) chosen.views.push_back(views.at(static_cast<std::size_t>(row)));
    }
    return chosen;
  }
};

struct Dataset {
  std::vector<std::string> classes;  ///< The name of each label.
  ImageSet train;
  ImageSet validation;  ///< May be empty.
  ImageSet test;
  bool test_was_drawn = false;  ///< The data had no split to test on, so one was drawn by the seed.
};

}  // namespace ccnn
