// Decides whether two faces show the same person. For each fold it trains a new model on the other
// folds' pairs, and knows nothing else of who is shown. The loop is in conditional/train.hpp.
#include <iostream>
#include <set>

#include "ccnn/eval/statistics.hpp"
#include "ccnn/io/pair_set.hpp"
#include "conditional/front_end.hpp"
#include "support/chart.hpp"
#include "support/data.hpp"
#include "support/output_folder.hpp"
#include "support/processes.hpp"

namespace {

using ccnn::Index;

struct Protocol {
  std::optional<int> folds;
  bool occlude = false;
};

/// The test pairs of all the folds so far.
struct Tally {
  std::vector<double> accuracies;
  std::vector<double> validation_accuracies;
  std::vector<std::vector<double>> by_tree;
  std::vector<float> margins;
  std::vector<std::int32_t> predicted;
  ccnn::Selection tested;

  void add(examples::Outcome const& outcome, ccnn::Dataset const& data) {
    auto const accuracy = [](ccnn::Description const& found, ccnn::ImageSet const& set) {
      return ccnn::score(ccnn::best_labels(found.logits), set).overall.accuracy();
    };
    accuracies.push_back(accuracy(outcome.whole.test, data.test));
    if (data.validation.size() > 0)
      validation_accuracies.push_back(accuracy(outcome.whole.validation, data.validation));
    by_tree.resize(outcome.trees.size());
    for (std::size_t i = 0; i < by_tree.size(); ++i)
      by_tree[i].push_back(accuracy(outcome.trees[i].test, data.test));
    auto const& logits = outcome.whole.test.logits;
    for (Index n = 0; n < data.test.size(); ++n)
      predicted.push_back(margins.emplace_back(logits(n, 1) - logits(n, 0)) > 0 ? 1 : 0);
    tested.labels.insert(tested.labels.end(), data.test.labels.begin(), data.test.labels.end());
    tested.views.insert(tested.views.end(), data.test.views.begin(), data.test.views.end());
  }
};

ccnn::PairList list_pairs(examples::TrainingOptions& options, Protocol const& protocol) {
  if (!options.data) throw CLI::RequiredError("--data");
  auto list = ccnn::read_pairs(*options.data, options.seed);
  list.remove_images(examples::find_bad_images(list.paths, options.bad_images));
  ccnn::detail::require(protocol.folds.value_or(1) <= list.folds, *options.data,
                        ": there are only ", list.folds, " folds; lower --folds");
  examples::DataDigest digest;
  std::set<std::pair<int, bool>> kinds;
  for (auto const& pair : list.pairs) {
    for (Index const image : {pair.first, pair.second}) digest.add_file(list.paths.data()[image]);
    digest.add(ccnn::detail::text(pair.same, pair.fold, '\n'));
    kinds.emplace(pair.fold, pair.same);
  }
  ccnn::detail::require(std::ssize(kinds) == 2 * list.folds, *options.data,
                        ": each fold needs pairs of the same person and pairs of different people");
  std::string const summary = ccnn::detail::text(list.pairs.size(), " pairs of ", list.paths.size(),
                                                 " images in ", list.folds, " folds");
  options.out.settings["the data"] = summary + " (" + digest.text() + ')';
  examples::claim_output_folder(options, examples::Layout::by_fold);
  if (!examples::is_first_process()) return list;
  std::cerr << *options.data << ": " << summary << '\n';
  if (list.folds_were_drawn)
    std::cerr << "There is no fold column, so the folds are drawn, and may share people.\n";
  return list;
}

/// The accuracy is over all the folds; the model, its size and its pictures are the first fold's.
void verify(examples::Experiment& experiment, Protocol const& protocol,
            examples::CommonOptions const& common) {
  auto& options = experiment.options;
  experiment.format = examples::format_of(options, {32, 0.7, 1});
  auto const list = list_pairs(options, protocol);
  auto const faces = examples::decode_images(list.paths, experiment.format);
  std::optional<ccnn::Occluders> occluders;
  if (protocol.occlude) occluders.emplace(experiment.format.shape(), options.seed);
  auto const validation_folds = static_cast<int>(std::ceil(options.validation * (list.folds - 1)));

  examples::OutputOptions const out = options.out;
  Tally tally;
  examples::TrainingResult first;
  examples::Report routing;
  Index train_pairs = 0;
  for (int fold = 0; fold < protocol.folds.value_or(list.folds); ++fold) {
    if (examples::is_first_process()) std::cerr << "Fold " << fold + 1 << '\n';
    experiment.data = ccnn::split_pairs(list, faces, fold, validation_folds,
                                        occluders ? &*occluders : nullptr, options.seed);
    if (!out.folder.empty()) options.out.folder = out.folder / ("fold" + std::to_string(fold + 1));
    auto const outcome = examples::run_experiment(experiment, common);
    tally.add(outcome, experiment.data);
    if (fold > 0) continue;
    options.out = out;
    first = outcome.training;
    train_pairs = experiment.data.train.size();
    examples::report_routing(routing, experiment, outcome);
  }

  first.test = ccnn::score(tally.predicted, tally.tested);
  if (validation_folds > 0)
    first.validation_accuracy = ccnn::estimate(tally.validation_accuracies).mean;
  auto report = examples::report_of(first, train_pairs, std::ssize(tally.predicted), 2);
  auto const accuracy = ccnn::estimate(tally.accuracies);
  auto const roc = ccnn::roc_curve(tally.margins, tally.tested.labels);
  report["accuracy"] = accuracy.mean;
  if (tally.accuracies.size() > 1) report["accuracy_standard_error"] = accuracy.standard_error;
  report["accuracy_by_fold"] = tally.accuracies;
  for (auto const& tree : tally.by_tree)
    report["accuracy_by_tree"].push_back(ccnn::estimate(tree).mean);
  report["roc_area"] = roc.area;
  report.update(routing);
  if (!out.folder.empty() && examples::is_first_process()) {
    examples::write_svg(out.folder / "roc.svg",
                        {"false positive rate", "true positive rate", roc.points});
    ccnn::detail::replace_file(out.folder / "model.safetensors", [&](std::ostream& stream) {
      stream << std::ifstream(out.folder / "fold1/model.safetensors", std::ios::binary).rdbuf();
    });
  }
  options.out = out;
  examples::publish(report, first, options, common);
}

}  // namespace

int main(int argc, char** argv) {
  examples::CommonOptions common;
  examples::Experiment experiment;
  experiment.pairs = true;
  Protocol protocol;
  auto const define = [&](CLI::App& app) {
    app.description("Trains a conditional CNN to tell whether two faces show the same person.");
    examples::is_incidental(
        app.add_option("--folds", protocol.folds, "Test on only the first N folds")
            ->check(examples::within(1, 1e6)));
    app.add_flag("--occlude", protocol.occlude,
                 "Make eight pairs of each, with a part of each face hidden");
    examples::add_options(app, experiment);
    app.get_option("--data")->description(
        "LFW's folder or pairs.txt, or a CSV file of path1,path2,same");
    examples::add_options(app, common);
  };
  return examples::run_program(argc, argv, define, [&](CLI::App const& app) {
    examples::check_options(app, experiment);
    verify(experiment, protocol, common);
  });
}
