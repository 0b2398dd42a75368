// Labelled images, in host memory or by reference, and a data set's splits.
#pragma once

#include <algorithm>
#include <numeric>

#include "ccnn/core/tensor.hpp"
#include "ccnn/data/data_notes.hpp"

namespace ccnn {

struct ImageSet {
  Tensor<std::uint8_t, 4> pixels;  ///< (n, height, width, channels)
  std::vector<std::int32_t> labels;
  std::vector<std::string> views{};  ///< A pose or the like for each image, or empty. For reports.
  std::vector<std::string> names{};  ///< Each image's path, or empty. For reports.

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
      if (!names.empty()) chosen.names.push_back(names.at(static_cast<std::size_t>(row)));
    }
    return chosen;
  }
};

/// Labelled images that are kept elsewhere, by their rows there.
struct Selection {
  std::vector<Index> rows;
  std::vector<std::int32_t> labels;
  std::vector<std::string> views{};

  /// Rows 0 … count − 1, all labelled 0.
  [[nodiscard]] static Selection all(Index count) {
    auto const size = static_cast<std::size_t>(count);
    Selection every{std::vector<Index>(size), std::vector<std::int32_t>(size)};
    std::iota(every.rows.begin(), every.rows.end(), 0);
    return every;
  }

  [[nodiscard]] Index size() const { return std::ssize(rows); }

  [[nodiscard]] Selection select(std::span<Index const> positions) const {
    Selection chosen;
    for (Index const position : positions) {
      auto const at = static_cast<std::size_t>(position);
      chosen.rows.push_back(rows.at(at));
      chosen.labels.push_back(labels.at(at));
      if (!views.empty()) chosen.views.push_back(views.at(at));
    }
    return chosen;
  }
};

template <class Set>
struct Splits {
  std::vector<std::string> classes{};  ///< The name of each training label.
  Set train{};
  Set validation{};  ///< May be empty.
  Set test{};
  /// If there is one, the test images show people that are not trained on, and are matched to it.
  Set gallery{};
  std::vector<std::string> identities{};  ///< Then the name of each test and gallery label.
  bool test_was_drawn = false;  ///< The data had no split to test on, so one was drawn by the seed.
  DataNotes notes{};            ///< From the reading; describe() puts them into words.
  /// The image_id() of each file whose picture is in the training split, in rising order.
  std::vector<std::uint64_t> training_ids{};
  /// For each training image, a number that only its copies share. It may be empty.
  std::vector<std::uint64_t> training_pictures{};

  /// The number of training images of each class.
  [[nodiscard]] std::vector<Index> class_sizes() const {
    std::vector<Index> sizes(classes.size());
    for (auto const label : train.labels) ++sizes.at(static_cast<std::size_t>(label));
    return sizes;
  }

  [[nodiscard]] std::vector<std::string> const& test_names() const {
    return identities.empty() ? classes : identities;
  }
};

using Dataset = Splits<ImageSet>;

namespace detail {

/// At most so many of the images.
inline Selection evenly_spaced(Selection const& set, Index most) {
  std::vector<Index> positions(static_cast<std::size_t>(std::min(set.size(), most)));
  for (Index i = 0; Index & position : positions)
    position = i++ * set.size() / std::ssize(positions);
  return set.select(positions);
}

/// What a model sees of a byte: 0 … 255 become −1 … 1.
template <class T>
CCNN_HD T level_of(std::uint8_t byte) {
  return static_cast<T>(byte) * T(2.0 / 255) - 1;
}

/// The reverse.
inline std::uint8_t byte_of(float level) {
  return static_cast<std::uint8_t>(std::clamp(128 + 127.5F * level, 0.0F, 255.0F));
}

}  // namespace detail
}  // namespace ccnn
