// LFW's image-restricted protocol for telling whether two faces show the same person: for each
// fold, a new model trains on the other folds' pairs and knows nothing else of who is shown. This
// is what ccnn_verify runs.
#pragma once

#include <cmath>
#include <functional>
#include <set>

#include "ccnn/core/table.hpp"
#include "ccnn/io/detail/pair_set.hpp"
#include "ccnn/recipes/result.hpp"

namespace ccnn {

struct VerificationOptions {
  std::optional<int> folds{};  ///< Test on only so many, from the first.
  bool occlude = false;        ///< Make eight pairs of each, with a part of each face hidden.
  double validation = 0;       ///< The fraction of the other folds to hold out.
  std::uint64_t seed = 0;      ///< Of the occluders.
};

struct VerificationResult {
  Estimate accuracy{};  ///< Over the folds.
  std::vector<double> accuracy_by_fold{};
  std::vector<double> accuracy_by_tree{};       ///< Of a forest's trees, each alone.
  std::optional<double> validation_accuracy{};  ///< The mean over the folds.
  Scores test{};                                ///< Of all the tested pairs together.
  Roc roc{};                                    ///< The same.
  ConditionalResult first_fold{};
  Index first_fold_training_pairs = 0;
};

/// Throws unless the list has the folds, each with pairs of both kinds. `path` is for messages.
/// cross_validate() checks this too.
inline void check_folds(PairList const& list, VerificationOptions const& options,
                        std::filesystem::path const& path = "the pairs") {
  detail::require<OptionError>(options.folds.value_or(1) > 0, "`folds`: it must be positive");
  detail::require(list.folds >= 2, path.string(), ": its ", list.pairs.size(),
                  " pairs make fewer than two folds, which it takes to train and to test",
                  list.folds_were_drawn
                      ? "; each needs pairs of both kinds among images that are in no other"
                      : "");
  detail::require(options.folds.value_or(1) <= list.test_folds(), path.string(),
                  list.has_test_list ? ": there is just one test list"
                                     : detail::text(": there are only ", list.folds, " folds"),
                  "; lower `folds`");
  std::set<std::pair<int, bool>> kinds;
  for (auto const& pair : list.pairs) kinds.emplace(pair.fold, pair.same);
  detail::require(std::ssize(kinds) == 2 * list.folds, path.string(),
                  ": each fold needs pairs of the same person and pairs of different people");
  for (int fold = 0; fold < options.folds.value_or(list.test_folds()); ++fold) {
    detail::require(
        list.can_score(fold), path.string(), ": in fold ", fold + 1,
        ", every pair of one kind has an image that would be both trained and tested on; "
        "test on other images, or leave out the column fold to have the folds drawn");
  }
}

/// The data for the model that is tested on one fold, counted from 0.
[[nodiscard]] inline Dataset pairs_of_fold(PairList const& list, ImageSet const& faces,
                                           VerificationOptions const& options, int fold) {
  std::optional<Occluders> occluders;
  if (options.occlude) occluders.emplace(faces.image_shape(), options.seed);
  auto const validation_folds = static_cast<int>(std::ceil(options.validation * (list.folds - 1)));
  return split_pairs(list, faces, fold, validation_folds, occluders ? &*occluders : nullptr,
                     options.seed);
}

/// `faces` holds the image of each of the list's paths. train(fold, data), with folds counted from
/// 0, returns the result() of train_conditional() on that data with the option `pairs`.
[[nodiscard]] inline VerificationResult cross_validate(
    PairList const& list, ImageSet const& faces, VerificationOptions const& options,
    std::function<ConditionalResult(int fold, Dataset const& data)> const& train) {
  check_folds(list, options);
  VerificationResult result;
  std::vector<double> validation;
  std::vector<std::vector<double>> by_tree;
  std::vector<float> margins;
  std::vector<std::int32_t> predicted;
  Selection tested;
  for (int fold = 0; fold < options.folds.value_or(list.test_folds()); ++fold) {
    auto const data = pairs_of_fold(list, faces, options, fold);
    auto trained = train(fold, data);
    auto const& logits = trained.test_images.logits;
    detail::require_shape("cross_validate", "the logits", logits.shape(), {data.test.size(), 2},
                          "the test pairs", data.test.pixels.shape());
    for (Index n = 0; n < data.test.size(); ++n)
      predicted.push_back(margins.emplace_back(logits(n, 1) - logits(n, 0)) > 0 ? 1 : 0);
    tested.labels.insert(tested.labels.end(), data.test.labels.begin(), data.test.labels.end());
    tested.views.insert(tested.views.end(), data.test.views.begin(), data.test.views.end());
    result.accuracy_by_fold.push_back(trained.test.overall.accuracy());
    if (trained.validation_accuracy) validation.push_back(*trained.validation_accuracy);
    by_tree.resize(trained.accuracy_by_tree.size());
    for (std::size_t i = 0; i < by_tree.size(); ++i)
      by_tree[i].push_back(trained.accuracy_by_tree[i]);
    if (fold > 0) continue;
    result.first_fold = std::move(trained);
    result.first_fold_training_pairs = data.train.size();
  }

  result.accuracy = estimate(result.accuracy_by_fold);
  for (auto const& tree : by_tree) result.accuracy_by_tree.push_back(estimate(tree).mean);
  if (!validation.empty()) result.validation_accuracy = estimate(validation).mean;
  result.test = score(predicted, tested);
  result.roc = roc_curve(margins, tested.labels);
  return result;
}

/// The data for one model that trains on every pair, with the options `pairs` and `train_on_all`.
[[nodiscard]] inline Dataset pairs_to_train_on(PairList const& list, ImageSet const& faces,
                                               VerificationOptions const& options) {
  if (!options.occlude) return all_pairs(list, faces);
  Occluders const occluders(faces.image_shape(), options.seed);
  return all_pairs(list, faces, &occluders, options.seed);
}

}  // namespace ccnn
