// The command line of ccnn::cross_validate().
#include <deque>
#include <iostream>

#include "ccnn/io/dataset.hpp"
#include "ccnn/recipes/verification.hpp"
#include "conditional/front_end.hpp"
#include "conditional/train.hpp"
#include "entry_points.hpp"
#include "support/backends.hpp"
#include "support/data.hpp"
#include "support/output_folder.hpp"
#include "support/processes.hpp"

namespace tools {
namespace {

/// A checkpoint of version 0.1 may have trained on the images of the folds that it was to be tested
/// on. It can still be finished, but not scored.
bool has_spoilt_its_test(ccnn::PairList const& list, TrainingOptions const& options,
                         ccnn::VerificationOptions const& protocol) {
  if (!ccnn::dataset_options(options.data, {}, 0, options.saving).draws_by_position) return false;
  for (int fold = 0; fold < protocol.folds.value_or(list.test_folds()); ++fold) {
    if (fold < list.test_folds() && !list.can_score(fold)) return true;
  }
  return false;
}

ccnn::PairList list_pairs(TrainingOptions const& options, std::filesystem::path const& test_pairs,
                          ccnn::VerificationOptions const& protocol) {
  if (!options.source.path) throw CLI::RequiredError("--data");
  std::string const& path = *options.source.path;
  auto list = ccnn::survey_pairs(
      path, ccnn::dataset_options(options.data, {}, protocol.seed, options.saving), test_pairs);
  bool const has_folds = !options.data.train_on_all;
  if (has_folds && !has_spoilt_its_test(list, options, protocol))
    ccnn::check_folds(list, protocol, path);
  ccnn::note_data(options.saving, list);
  options.source.other_files.inputs.push_back(test_pairs);
  claim_output_folder(options, list.paths, has_folds ? Layout::by_fold : Layout::flat);
  if (!is_first_process()) return list;
  std::cerr << ccnn::printable(path) << ": " << list.pairs.size() << " pairs of "
            << list.paths.size() << " images"
            << (list.has_test_list ? "" : " in " + std::to_string(list.folds) + " folds") << '\n';
  show(list.notes);
  return list;
}

/// The accuracy is over all the folds; the model's size and its routing are the first fold's.
Report report_of_folds(ccnn::VerificationResult const& result) {
  ccnn::TrainingResult whole = result.first_fold;
  whole.test = result.test;
  whole.validation_accuracy = result.validation_accuracy;
  auto report = report_of(whole, result.first_fold_training_pairs, result.test.overall.count, 2);
  report["accuracy"] = result.accuracy.mean;
  if (result.accuracy_by_fold.size() > 1)
    report["accuracy_standard_error"] = result.accuracy.standard_error;
  report["accuracy_by_fold"] = result.accuracy_by_fold;
  if (!result.accuracy_by_tree.empty()) report["accuracy_by_tree"] = result.accuracy_by_tree;
  report["defaults_version"] = result.first_fold.defaults_version;
  report["roc_area"] = result.roc.area;
  report_routing(report, result.first_fold);
  return report;
}

void finish_first_fold(ccnn::PairList const& list, ccnn::ImageSet const& faces,
                       TrainingOptions const& training, ccnn::ConditionalOptions options,
                       ccnn::VerificationOptions const& protocol, CommonOptions const& common) {
  show({.understood = {"This run's folds share images, so its model is finished but not scored."}});
  auto data = ccnn::pairs_of_fold(list, faces, protocol, 0);
  data.test = {};
  data.validation = {};
  options.data.validation = 0;
  options.saving.folder /= "fold1";
  auto const result = run_on_backend(TrainConditional{data, options}, common);
  if (is_first_process())
    ccnn::write_copy(options.saving.folder / "model.safetensors",
                     training.saving.folder / "model.safetensors");
  publish(report_of(result, data.train.size(), 0, 2), result, ccnn::review_of(result, data),
          training, common);
}

void verify(DataSource& source, std::filesystem::path const& test_pairs,
            ccnn::ConditionalOptions& options, ccnn::VerificationOptions const& protocol,
            CommonOptions const& common) {
  auto const training = TrainingOptions::of(source, options);
  auto const list = list_pairs(training, test_pairs, protocol);
  auto const format = image_format(options);
  std::filesystem::path const& out = options.saving.folder;

  auto const faces = decode_images(list.paths, format, list.ids);
  if (options.data.train_on_all) {
    auto const data = ccnn::pairs_to_train_on(list, faces, protocol);
    auto const result = run_on_backend(TrainConditional{data, options}, common);
    return publish(report_of(result, data.train.size(), 0, 2), result,
                   ccnn::review_of(result, data), training, common);
  }

  if (has_spoilt_its_test(list, training, protocol))
    return finish_first_fold(list, faces, training, options, protocol, common);

  ccnn::Review review;
  std::deque<ccnn::Dataset> tested;  // The review shows their pictures.
  auto const train = [&](int fold, ccnn::Dataset const& data) {
    if (is_first_process()) std::cerr << "Fold " << fold + 1 << '\n';
    auto of_fold = options;
    if (!out.empty()) of_fold.saving.folder /= "fold" + std::to_string(fold + 1);
    auto trained = run_on_backend(TrainConditional{data, of_fold}, common);
    options.defaults_version = trained.defaults_version;  // A resumed run's folds must be alike.
    if (fold == 0) draw_leaves(out, data.test, format, trained.routing);
    if (out.empty()) return trained;
    tested.push_back({.classes = data.classes,
                      .test = data.test.select(ccnn::Selection::all(data.test.size()).rows)});
    // Each fold's model has leaves of its own.
    auto const more = ccnn::review_of(trained, tested.back(),
                                      fold == 0 ? trained.routing.leaf_of : std::vector<int>());
    if (fold == 0) review = {more.classes, {}, more.loss_curve};
    review.images.insert(review.images.end(), more.images.begin(), more.images.end());
    return trained;
  };
  auto const result = ccnn::cross_validate(list, faces, protocol, train);

  if (!out.empty() && is_first_process()) {
    write_svg(out / "roc.svg", {"false positive rate", "true positive rate", result.roc.points});
    ccnn::write_copy(out / "fold1/model.safetensors", out / "model.safetensors");
  }
  publish(report_of_folds(result), result.first_fold, review, training, common);
}

}  // namespace

int run_ccnn_verify(int argc, char** argv) {
  CommonOptions common;
  DataSource source;
  ccnn::ConditionalOptions options{.pairs = true};
  ccnn::VerificationOptions protocol;
  std::filesystem::path test_pairs;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Trains a conditional CNN to tell whether two faces show the same person. The pairs come "
        "in\n"
        "groups, called folds. For each fold, a new model trains on the others and is tested on "
        "it.");
    add_options(app, source, options);
    app.get_option("--data")->description(
        "A folder with a folder of images for each person; LFW's folder, its pairs.txt or its\n"
        "pairsDevTrain.txt; or a CSV file with the columns path1, path2 and same");
    is_incidental(
        app.add_option("--test-pairs", test_pairs,
                       "A second list of pairs to test on, after training on all of --data")
            ->group("Data"));
    is_incidental(
        app.add_option("--folds", protocol.folds, "Test on only this many folds, from the first")
            ->check(within(1, 1e6))
            ->excludes("--train-on-all")
            ->group("Data"));
    app.add_flag("--occlude", protocol.occlude,
                 "Make eight pairs of each, with a part of each face hidden")
        ->group("Data");
    add_options(app, common);
  };
  return run_program(argc, argv, define, [&](CLI::App const& app) {
    if (options.variance) throw CLI::ValidationError("--split", "only for ccnn_identify");
    check_options(options);
    prepare_training(app, TrainingOptions::of(source, options));
    protocol.validation = options.data.validation;
    protocol.seed = options.training.seed;
    verify(source, test_pairs, options, protocol, common);
  });
}

}  // namespace tools
