// A training's test images one by one, each with what the model made of it.
#pragma once

#include "ccnn/io/splits/catalogue.hpp"
#include "ccnn/io/streams/stream.hpp"
#include "ccnn/train/result.hpp"

namespace ccnn {

namespace detail {

/// As review_of(), but the review keeps the images.
CCNN_API Review review_with(TrainingResult const& result, Catalogue const& data,
                            std::shared_ptr<SampleSource const> const& images);

}  // namespace detail

/// Of a training on images in memory. For a tree, `leaf_of` is that
/// of the result's `routing`.
[[nodiscard]] CCNN_API Review review_of(TrainingResult const& result, Dataset const& data,
                                        std::vector<int> const& leaf_of = {});

/// Of a training on files. `images`, if given, has the picture of each path and must outlive the
/// review.
[[nodiscard]] inline Review review_of(TrainingResult const& result, Catalogue const& data,
                                      SampleSource const* images = nullptr) {
  return detail::review_with(result, data, {std::shared_ptr<void>(), images});
}

/// A CSV file with the columns path, label, predicted, score and correct, and where the images have
/// them view and leaf. Last comes relative_path, the path from the file's folder.
CCNN_API void write_predictions(std::filesystem::path const& path, Review const& review);

}  // namespace ccnn

#ifndef CCNN_COMPILED
#include "ccnn/train/detail/review-inl.hpp"
#endif
