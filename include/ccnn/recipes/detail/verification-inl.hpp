// Trains and scores a model for each fold of a list of pairs.
#pragma once

#include <set>

#include "ccnn/io/detail/pair_set.hpp"
#include "ccnn/recipes/verification.hpp"

namespace ccnn {

namespace detail {

/// Throws unless the list has the folds, each with pairs of both kinds. `path` is for messages.
inline void check_folds(PairList const& list, VerificationOptions const& options,
                        std::filesystem::path const& path = "the pairs") {
  require<OptionError>(options.folds.value_or(1) > 0, "`folds`: it must be positive");
  require(list.folds >= 2, path.string(), ": its ", list.pairs.size(),
          " pairs make fewer than two folds, which it takes to train and to test",
          list.folds_were_drawn
              ? "; each needs pairs of both kinds among images that are in no other"
              : "");
  require(options.folds.value_or(1) <= list.test_folds(), path.string(),
          list.has_test_list ? ": there is just one test list"
                             : text(": there are only ", list.folds, " folds"),
          "; lower `folds`");
  std::set<std::pair<int, bool>> kinds;
  for (auto const& pair : list.pairs) kinds.emplace(pair.fold, pair.same);
  require(std::ssize(kinds) == 2 * list.folds, path.string(),
          ": each fold needs pairs of the same person and pairs of different people");
  for (int fold = 0; fold < options.folds.value_or(list.test_folds()); ++fold) {
    require(list.can_score(fold), path.string(), ": in fold ", fold + 1,
            ", every pair of one kind has an image that would be both trained and tested on; "
            "test on other images, or leave out the column fold to have the folds drawn");
  }
}

/// The data for the model that is tested on a fold, counted from 0, or that trains on all.
inline Dataset pairs_of_fold(PairList const& list, ImageSet const& faces,
                             VerificationOptions const& options, std::optional<int> fold) {
  std::optional<Occluders> occluders;
  if (options.occlude) occluders.emplace(faces.image_shape(), options.seed);
  auto const validation_folds = static_cast<int>(std::ceil(options.validation * (list.folds - 1)));
  return split_pairs(list, faces, fold, validation_folds, occluders ? &*occluders : nullptr,
                     options.seed);
}

/// Each fold guards its own folder, and this the one above them.
inline void require_no_other_run(SavingOptions const& saving) {
  if (saving.folder.empty() || saving.overwrite) return;
  bool const goes_on = saving.resume && exists(saving.folder / "fold1/checkpoint.safetensors") &&
                       !exists(saving.folder / "checkpoint.safetensors");
  for (char const* const name : {"checkpoint.safetensors", "model.safetensors"}) {
    require_of_file(goes_on || !exists(saving.folder / name), saving.folder / name,
                    "this is from another run; set `overwrite`, or choose another folder");
  }
}

CCNN_API VerificationResult verify(std::filesystem::path const& path, ConditionalOptions options,
                                   VerificationOptions protocol,
                                   Table<ConditionalInfo> const& models, bool saves,
                                   TrainOnPairs const& train) {
  options.pairs = true;
  check_options(options, models);
  protocol.validation = options.data.validation;
  protocol.seed = options.training.seed;
  auto format = image_format(options);
  auto const reading = reading_options(RunOptions::of(options), format);
  auto const list = survey_pairs(path, reading, protocol.test_pairs);

  // Folds that were drawn by position may share images. Such a run can be finished, but not scored.
  bool shares_images = false;
  for (int fold = 0; fold < std::min(protocol.folds.value_or(list.folds), list.test_folds());
       ++fold)
    shares_images |=
        reading.draws_by_position && !options.data.train_on_all && !list.can_score(fold);
  bool const is_scored = !options.data.train_on_all && !shares_images;
  if (is_scored) check_folds(list, protocol, path);

  record_data(options.saving, list);
  if (protocol.occlude) options.saving.settings["occlude"] = "true";
  auto lines = describe(list.notes);
  lines.insert(lines.begin(), text(printable(path.string()), ": ", list.pairs.size(), " pairs of ",
                                   list.paths.size(), " images",
                                   list.has_test_list ? "" : text(" in ", list.folds, " folds")));
  if (shares_images)
    lines.emplace_back("This run's folds share images, so its model is finished but not scored.");
  report_data(options.callbacks, options.saving, lines, list.paths);
  if (!options.data.train_on_all) require_no_other_run(options.saving);
  auto const faces =
      read_images(list.paths, Selection::all(std::ssize(list.paths)), format, list.ids);
  auto first = options.saving;  // Later folds go on as the first began.
  record_options(first, options_of(options, models), format);

  auto const& out = options.saving.folder;
  Review review;
  auto const train_fold = [&](int fold, Dataset const& data) {
    auto of_fold = options;
    if (shares_images) of_fold.data.validation = 0;
    if (!out.empty() && !options.data.train_on_all) of_fold.saving.folder /= text("fold", fold + 1);
    if (is_scored && options.callbacks.on_message)
      options.callbacks.on_message(text("Fold ", fold + 1));
    auto trained = train(data, format, of_fold);
    // Each fold's model has leaves of its own.
    auto const more =
        review_of(trained, data, fold == 0 ? trained.routing.leaf_of : std::vector<int>());
    if (fold == 0) review = {more.classes, {}, more.loss_curve};
    review.images.insert(review.images.end(), more.images.begin(), more.images.end());
    return trained;
  };
  VerificationResult result;
  if (is_scored) {
    result = cross_validate(list, faces, protocol, train_fold);
  } else {
    auto data =
        pairs_of_fold(list, faces, protocol, shares_images ? std::optional(0) : std::nullopt);
    data.test = {};
    data.validation = {};
    result.first_fold = train_fold(0, data);
  }
  result.first_fold.review = std::move(review);
  if (!saves || out.empty() || options.data.train_on_all) return result;
  write_copy(out / "fold1/model.safetensors", out / "model.safetensors");
  std::filesystem::remove(out / "checkpoint.safetensors");  // Of a run that this overwrote.
  return result;
}

}  // namespace detail

CCNN_API VerificationResult
cross_validate(PairList const& list, ImageSet const& faces, VerificationOptions const& options,
               std::function<ConditionalResult(int fold, Dataset const& data)> const& train) {
  detail::check_folds(list, options);
  VerificationResult result;
  std::vector<double> validation;
  std::vector<std::vector<double>> by_tree;
  std::vector<float> margins;
  std::vector<std::int32_t> predicted;
  Selection tested;
  for (int fold = 0; fold < options.folds.value_or(list.test_folds()); ++fold) {
    auto const data = detail::pairs_of_fold(list, faces, options, fold);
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
    if (fold == 0) result.first_fold = std::move(trained);
  }

  result.accuracy = detail::estimate(result.accuracy_by_fold);
  for (auto const& tree : by_tree) result.accuracy_by_tree.push_back(detail::estimate(tree).mean);
  if (!validation.empty()) result.validation_accuracy = detail::estimate(validation).mean;
  result.test = score(predicted, tested);
  result.roc = detail::roc_curve(margins, tested.labels);
  return result;
}

}  // namespace ccnn
