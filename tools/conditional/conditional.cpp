// The command lines of ccnn::train_conditional() and ccnn::cross_validate().
#include "backends/training.hpp"
#include "entry_points.hpp"
#include "support/output_folder.hpp"
#include "support/processes.hpp"
#include "support/report.hpp"

namespace tools {
namespace {

/// A block of 6×6 test images for each leaf, four blocks to a row, drawn at random from the leaf.
void write_mosaic(std::filesystem::path const& path, ccnn::ConditionalResult const& result) {
  constexpr Index tiles = 6;
  constexpr Index gap = 6;
  constexpr Index most_leaves = 64;
  auto const& images = result.review.images;
  auto const shape = images.at(0).picture().shape();  // Of a pair, the first image is on the left.
  Index const step = (shape[0] + 63) / 64;            // Large images are thinned.
  Index const side = shape[0] / step;
  Index const block = tiles * side + gap;
  Index const leaves = std::min(std::ssize(result.routing.leaf_fractions), most_leaves);
  ccnn::Tensor<std::uint8_t, 3> sheet(
      {(leaves + 3) / 4 * block - gap, std::min<Index>(leaves, 4) * block - gap, shape[2]});
  std::fill_n(sheet.data(), sheet.size(), 255);
  auto order = ccnn::Selection::all(std::ssize(result.routing.leaf_of)).rows;
  ccnn::Random().shuffle(std::span(order));
  Index filled[most_leaves]{};
  for (Index const n : order) {
    Index const leaf = images.data()[n].leaf;
    if (leaf >= leaves || filled[leaf] == tiles * tiles) continue;
    auto const pixels = images.data()[n].picture();
    Index const top = leaf / 4 * block + filled[leaf] / tiles * side;
    Index const left = leaf % 4 * block + filled[leaf]++ % tiles * side;
    for (Index y = 0; y < side; ++y) {
      for (Index x = 0; x < side; ++x)
        std::copy_n(&pixels(y * step, x * step, 0), shape[2], &sheet(top + y, left + x, 0));
    }
  }
  write_file(path, [&](std::ostream& stream) { stream << encode_png(sheet); });
}

/// Adds where the test images were routed, draws leaves.png, and publishes the report.
void publish_with_routing(Report report, ccnn::ConditionalResult const& result,
                          ccnn::ConditionalOptions& options, CommonOptions const& common) {
  auto const& routing = result.routing;
  if (result.gallery_images > 0) report["gallery_images"] = result.gallery_images;
  if (!result.accuracy_by_tree.empty()) report["accuracy_by_tree"] = result.accuracy_by_tree;
  if (!result.test_guesses.empty()) {
    report["ms_per_image"] = result.ms_per_image;
    report["leaf_share"] = routing.leaf_fractions;
  }
  if (!routing.gate_fractions.empty()) report["gate_share"] = routing.gate_fractions;
  if (routing.leaf_view_information)
    report["leaf_view_information"] = *routing.leaf_view_information;
  if (!options.saving.folder.empty() && !routing.leaf_of.empty() && is_first_process())
    write_mosaic(options.saving.folder / "leaves.png", result);
  publish(report, result, RunOptions::of(options), common);
}

/// The accuracy is over all the folds; the model's size and its routing are the first fold's.
void publish_folds(ccnn::VerificationResult result, ccnn::ConditionalOptions& options,
                   CommonOptions const& common) {
  ccnn::ConditionalResult& whole = result.first_fold;
  whole.test = result.test;
  whole.validation_accuracy = result.validation_accuracy;
  whole.accuracy_by_tree = result.accuracy_by_tree;
  auto report = report_of(whole);
  report.erase("smallest_class");
  if (!result.accuracy_by_fold.empty()) {
    report["accuracy"] = result.accuracy.mean;
    if (result.accuracy_by_fold.size() > 1)
      report["accuracy_standard_error"] = result.accuracy.standard_error;
    report["accuracy_by_fold"] = result.accuracy_by_fold;
    report["roc_area"] = result.roc.area;
    if (auto const& out = options.saving.folder; !out.empty() && is_first_process())
      write_svg(out / "roc.svg", {"false positive rate", "true positive rate", result.roc.points});
  }
  publish_with_routing(report, whole, options, common);
}

}  // namespace

int run_ccnn_identify(int argc, char** argv) {
  CommonOptions common;
  std::optional<std::string> data;
  ccnn::ConditionalOptions options;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Trains a conditional CNN, whose tree routes each image through its own filters, to "
        "classify\nsmall images. If the data has a gallery, it matches people it was not trained "
        "on to that.");
    add_options(app, options_of(options, conditional_descriptions()), data);
    add_options(app, common);
  };
  return run_program(argc, argv, define, [&](CLI::App const& /*app*/) {
    check_options(options, conditional_descriptions());  // Bad usage is told before missing data.
    prepare_training(RunOptions::of(options), {{data.value_or("")}});
    auto const result = run_on_backend(Identify{data_or_fashion_mnist(data), options}, common);
    publish_with_routing(report_of(result), result, options, common);
  });
}

int run_ccnn_verify(int argc, char** argv) {
  CommonOptions common;
  std::optional<std::string> data;
  ccnn::ConditionalOptions options{.pairs = true};
  ccnn::VerificationOptions protocol;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Trains a conditional CNN to tell whether two faces show the same person. The pairs come "
        "in\ngroups, called folds. For each fold, a new model trains on the others and is tested "
        "on it.");
    add_options(app, options_of(options, conditional_descriptions()), data)
        ->required()
        ->description(
            "A folder with a folder of images for each person; LFW's folder, its pairs.txt or its\n"
            "pairsDevTrain.txt; or a CSV file with the columns path1, path2 and same");
    app.remove_option(app.get_option("--rotate"));
    app.option_defaults()->group("Data");
    app.add_option("--test-pairs", protocol.test_pairs,
                   "A second list of pairs to test on, after training on all of --data");
    app.add_option("--folds", protocol.folds, "Test on only this many folds, from the first")
        ->check(within(1, 1e6))
        ->excludes("--train-on-all");
    app.add_flag("--occlude", protocol.occlude,
                 "Make eight pairs of each, with a part of each face hidden");
    add_options(app, common);
  };
  return run_program(argc, argv, define, [&](CLI::App const& /*app*/) {
    prepare_training(RunOptions::of(options), {{*data, protocol.test_pairs}},
                     options.data.train_on_all ? Layout::flat : Layout::by_fold);
    publish_folds(run_on_backend(Verify{*data, options, protocol}, common), options, common);
  });
}

}  // namespace tools
