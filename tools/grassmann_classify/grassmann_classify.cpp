// The command line of grassmann::train_classifier() and extend_classifier().
#include "backends/training.hpp"
#include "entry_points.hpp"
#include "support/output_folder.hpp"
#include "support/processes.hpp"
#include "support/report.hpp"

namespace tools {
namespace {

struct ClassifyArguments {
  CommonOptions common;
  std::optional<std::string> data;
  grassmann::ClassifyOptions options;
  std::optional<double> prune_to;
  std::filesystem::path model_to_extend;
  double bias = 0;

  [[nodiscard]] Files files() const {
    Files all{.inputs = {data.value_or(""), options.maps.labels, model_to_extend},
              .folders = {options.cache.folder, options.export_to}};
    if (is_pretrained(options)) all.inputs.emplace_back(options.backbone);
    auto const exported = export_files(options.export_to);
    if (!options.export_to.empty()) all.outputs.assign(exported.begin(), exported.end());
    return all;
  }
};

void prune(ClassifyArguments const& arguments) {
  auto const& given = arguments.options.cache.folder;
  auto const folder = given.empty() ? default_cache_folder() : given;
  auto const pruned = ccnn::prune_cache(folder, static_cast<Index>(*arguments.prune_to * 0x1p30));
  print({{"cache", folder.string()},
         {"removed_bytes", pruned.removed_bytes},
         {"kept_bytes", pruned.kept_bytes}},
        arguments.common);
}

void classify(ClassifyArguments& arguments) {
  auto& options = arguments.options;
  check_options(options, {});  // Bad usage is told before missing data.
  if (is_pretrained(options) && !arguments.data)
    throw CLI::ValidationError("--backbone", "a pretrained backbone needs --data with image files");
  prepare_training(RunOptions::of(options), arguments.files());
  auto const result =
      run_on_backend(Classify{data_or_fashion_mnist(arguments.data), options}, arguments.common);
  auto report = report_of(result);
  if (result.frozen_accuracy) report["frozen_accuracy"] = *result.frozen_accuracy;
  report["features"] = result.features;
  report["head_parameters"] = result.head_parameters;
  report["head_macs_per_image"] = result.head_multiply_adds;
  publish(report, result, RunOptions::of(options), arguments.common);
}

void extend(CLI::App const& app, ClassifyArguments& arguments) {
  // The model fixes all the rest.
  refuse_all_but(
      app,
      {"Adding classes", "For a CSV manifest", "--data", "--out", "--overwrite", "--labels",
       "--channels-last", "--channels-first", "--skip-bad-images", "--cache", "--cache-limit"},
      "not with --extend, which trains nothing");
  if (processes().count > 1) throw CLI::ValidationError("--extend", "run it as one process");
  auto& options = arguments.options;
  prepare_training(RunOptions::of(options), arguments.files(), Layout::without_checkpoints);
  auto const result =
      run_on_backend(Extend{arguments.model_to_extend,
                            *arguments.data,
                            {arguments.bias, options.data.skip_bad_images, options.manifest,
                             options.maps, options.cache, options.callbacks},
                            options.saving},
                     arguments.common);
  auto report = report_of(result);
  for (char const* const key : {"final_loss", "ms_per_step", "processes", "smallest_class"})
    report.erase(key);
  report["added_classes"] = result.added_classes;
  for (auto const& [key, score] :
       {std::pair{"old_class_accuracy_before", result.old_classes_before},
        {"old_class_accuracy", result.old_classes},
        {"new_class_accuracy", result.new_classes}}) {
    if (score.count > 0) report[key] = score.accuracy();
  }
  publish(report, result, RunOptions::of(options), arguments.common);
}

}  // namespace

int run_grassmann_classify(int argc, char** argv) {
  ClassifyArguments arguments;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Trains an image classifier. A backbone turns each image into a feature map, and a head\n"
        "pools that map and scores it. For photographs, give a pretrained --backbone.");
    add_options(app, options_of(arguments.options, {}), arguments.data);
    app.option_defaults()->group(app.get_option("--labels")->needs("--data")->get_group());
    add_layout_option(app, arguments.options.maps.layout);
    app.add_option("--prune-cache", arguments.prune_to,
                   "Train nothing, and just cut the cache down to this many GiB")
        ->group(app.get_option("--cache")->get_group())
        ->check(within(0, 1e9))
        ->excludes("--data", "--out", "--backbone", "--cache-limit");
    app.option_defaults()->group("Adding classes");
    app.add_option("--extend", arguments.model_to_extend,
                   "Train nothing, and add the classes of --data to this model, whose head is gp\n"
                   "or fc. A few images of each will do, and no old image is needed.")
        ->needs("--data", "--out");
    app.add_option("--extend-bias", arguments.bias,
                   "Add this to the new classes' logits. Over 0, they are chosen more often.")
        ->check(within(-1e6, 1e6))
        ->capture_default_str()
        ->needs("--extend");
    add_options(app, arguments.common);
  };
  return run_program(argc, argv, define, [&](CLI::App const& app) {
    arguments.options.cache.readers = arguments.common.readers();
    if (arguments.prune_to) return prune(arguments);
    if (app.count("--extend") > 0) return extend(app, arguments);
    classify(arguments);
  });
}

}  // namespace tools
