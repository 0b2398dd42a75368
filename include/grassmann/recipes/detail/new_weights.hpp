// A classifier's weights for more classes, from a few images of each and the weights that it has.
// The first handicap was chosen on a validation split of CUB, and the further one on groups of its
// similar species.
#pragma once

#include "ccnn/io/model_file.hpp"
#include "grassmann/heads/detail/class_sums.hpp"
#include "grassmann/nn/classifier.hpp"

namespace grassmann::detail {

/// A row of weights and a bias for each new class.
template <Backend B>
struct NewWeights {
  ccnn::TensorOn<B, float, 3> rows;
  ccnn::TensorOn<B, float, 1> biases;
};

/// Each class is the projection mean of its images' subspaces. That holds more of what all images
/// share than a trained class does, the more so the larger they are, so it starts behind. A class
/// nears all images as 1 / √images falls, so one with more of them than the old classes had starts
/// further behind. `labels` are those of the new images, and count from 0.
template <Backend B>
NewWeights<B> new_subspaces(typename Classifier<B>::Options const& classifier,
                            ccnn::ModelInfo const& model, Index classes,
                            std::span<std::int32_t const> labels,
                            TrainingFeatures<B> const& subspaces) {
  // In projection distance.
  double const handicap =
      std::sqrt(static_cast<double>(classifier.channels * classifier.rank)) / 100;
  double const old_images =
      static_cast<double>(model.training_ids.size()) / static_cast<double>(model.classes.size());
  std::vector<double> counts(static_cast<std::size_t>(classes));
  for (std::int32_t const label : labels) ++counts.data()[label];
  std::vector<float> biases;
  for (double const images : counts) {
    double const lead =
        old_images > 0 ? 1 / std::sqrt(old_images) - 1 / std::sqrt(images) + 0.1 : 0;
    double const further = 0.18 * static_cast<double>(classifier.rank) * std::max(lead, 0.0);
    biases.push_back(static_cast<float>(-(handicap + further) * classifier.scale));
  }
  return {mean_subspaces(subspaces, classes, classifier.channels, classifier.rank),
          ccnn::upload(subspaces.backend, ccnn::view_of(biases))};
}

/// Each class is the direction from the training images' mean to its own images' mean. It is scaled
/// and shifted to suit the `weights` (known, features) and `biases` (known) that there are.
template <Backend B>
NewWeights<B> new_directions(In<B, float, 2> weights, In<B, float, 1> biases,
                             ccnn::ModelInfo const& model, Index classes,
                             TrainingFeatures<B> const& features) {
  B& backend = features.backend;
  Index const size = weights.extent(1);
  auto const centre = ccnn::upload(backend, ccnn::view_of(model.feature_mean));
  auto const sums = sums_by_class<B>(features, classes, size, centre.view());
  NewWeights<B> made{{backend, Shape{1, classes, size}}, {backend, Shape{classes}}};
  auto const rows = made.rows.view()[0];
  // What all the classes share decides nothing among them, so the new ones get it too.
  auto const shared = ccnn::detail::evaluate(backend, ccnn::mean<0>(weights));
  auto const known = static_cast<double>(weights.extent(0));
  double const usual = std::sqrt(ccnn::total(backend, squared(weights - shared)) / known);
  auto const scales = ccnn::detail::evaluate(
      backend, model.new_class_length * usual / sqrt(ccnn::sum<1>(squared(sums)) + 1e-30));
  ccnn::assign(backend, rows, sums * scales);
  ccnn::assign(backend, made.biases.view().reshaped(classes, 1),
               ccnn::total(backend, biases) / known - ccnn::sum<1>(rows * centre));
  ccnn::assign(backend, rows, rows + shared);
  return made;
}

}  // namespace grassmann::detail
