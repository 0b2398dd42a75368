#include <iostream>

#include "entry_points.hpp"
#include "grassmann/io/detail/image_items.hpp"
#include "grassmann/io/detail/item_choice.hpp"
#include "grassmann/io/detail/map_labels.hpp"
#include "grassmann/io/detail/resized_copies.hpp"
#include "grassmann/io/feature_maps.hpp"
#include "grassmann_retrieve/retrieve.hpp"
#include "support/command_line.hpp"
#include "support/report.hpp"

namespace tools {
namespace {

namespace fs = std::filesystem;

struct RetrieveArguments {
  CommonOptions common;
  std::string action;
  std::vector<fs::path> inputs;
  std::optional<std::string> split;
  fs::path labels;
  ccnn::ManifestOptions manifest;
  bool skip_bad_images = false;
  std::optional<grassmann::MapLayout> layout;
  std::optional<std::string> label;
};

/// A file with just a line for each map holds plain labels, whatever is in them, unless it starts
/// with a table's header.
std::vector<std::string> labels_of_maps(fs::path const& file, Index count) {
  auto labels = read_labels(file);
  if (std::ssize(labels) == count &&
      !(has_extension_among(file, ".csv.") && (labels[0] + ',').starts_with("label,")))
    return labels;
  labels.clear();
  for (auto& row : read_map_labels(file, count).images) labels.push_back(std::move(row.label));
  return labels;
}

/// Each map is named by the file and its row there.
ccnn::DataNotes list_stored_maps(RetrieveArguments const& arguments, Retrieve& program) {
  fs::path const& path = arguments.inputs[0];
  program.maps = std::make_unique<grassmann::FeatureMapFile<>>(
      path, program.extractor.rank.value_or(1), arguments.layout);
  Index const count = program.item_count = program.maps->shape()[0];
  if (count == 0) throw ccnn::FileError(path.string() + ": the array holds no maps");
  auto labels = arguments.labels.empty() ? std::vector<std::string>()
                                         : labels_of_maps(arguments.labels, count);
  program.item_at = [name = canonical(path).string() + '#', labels = std::move(labels)](Index n) {
    return grassmann::StoredItem{name + std::to_string(n), labels.empty() ? "" : labels.data()[n]};
  };
  return layout_notes(path, program.maps->file_shape(), program.maps->layout());
}

ccnn::DataNotes list_images(RetrieveArguments const& arguments, Retrieve& program) {
  auto const split = arguments.split ? split_named(*arguments.split) : std::nullopt;
  auto all = list_items(arguments.inputs, {split, arguments.skip_bad_images, arguments.manifest});
  program.images = std::move(all.paths);
  program.is_copy = ResizedCopies();
  program.item_count = std::ssize(all.items);
  program.item_at = [items = std::move(all.items)](Index n) { return items.data()[n]; };
  return all.notes;
}

Files files_of(RetrieveArguments const& arguments, Retrieve const& program) {
  Files files{{arguments.labels, program.extractor.model}};
  files.read_too(arguments.inputs);
  files.read_too(program.images);
  if (!program.adds) return files;
  files.folders = {program.folder};
  std::error_code error;
  for (auto const& entry : fs::directory_iterator(program.folder, error)) {
    if (entry.path().filename().string().starts_with("subspaces-") &&
        entry.path().extension() == ".safetensors")
      files.outputs.push_back(entry.path());
  }
  // Only an empty store takes on a model.
  if (files.outputs.empty())
    files.outputs = {program.folder / "extractor.safetensors",
                     program.folder / "subspaces-1.safetensors"};
  return files;
}

void report_search(Report& report, Retrieve const& program, Retrieve::Result const& result,
                   bool json) {
  for (std::size_t i = 0; i < result.nearest.size(); ++i) {
    auto nearest = Report::array();
    std::string const query = program.item_at(static_cast<Index>(i)).name;
    if (!json) std::cout << printable(query) << '\n';
    for (auto const& [item, distance] : result.nearest[i]) {
      nearest.push_back({{"name", item.name}, {"label", item.label}, {"distance", distance}});
      if (json) continue;
      std::cout << std::fixed << std::setprecision(3) << std::setw(9) << distance << "  "
                << printable(item.name + (item.label.empty() ? "" : "  (" + item.label + ')'))
                << '\n';
    }
    if (json) report["results"].push_back({{"query", query}, {"nearest", nearest}});
  }
  if (result.copies_left_out > 0) report["copies_left_out"] = result.copies_left_out;
  if (result.scores.queries() == 0) return;
  report["scored_queries"] = result.scores.queries();
  for (Index const k : std::set<Index>{1, 5, 10, program.top})
    report["recall_at"][std::to_string(k)] = result.scores.recall_at(k);
  report["mean_average_precision"] = result.scores.mean_average_precision();
}

void remove_items(CLI::App const& app, RetrieveArguments const& arguments, Retrieve& program) {
  refuse_all_but(app, {"--label"}, "not for remove");
  if (arguments.inputs.empty() && !arguments.label) throw CLI::RequiredError("INPUT or --label");
  ItemChoice choice(arguments.inputs, arguments.label);
  program.is_unwanted = std::ref(choice);
  std::optional<FolderLock> lock;
  if (exists(program.folder)) lock.emplace(program.folder);
  auto const result = run_on_backend(program, arguments.common);
  Report report{{"stored", result.stored}, {"removed", result.removed}};
  show(choice.notes());
  report_notes(report, choice.notes(), false);
  print(report, arguments.common);
}

void retrieve(CLI::App const& app, RetrieveArguments const& arguments, Retrieve& program) {
  if (arguments.action == "remove") return remove_items(app, arguments, program);
  if (arguments.inputs.empty()) throw CLI::RequiredError("INPUT");
  program.replaces = arguments.action == "replace";
  program.adds = arguments.action != "query";
  program.readers = arguments.common.readers();
  auto const any_input_is = [&](char const* extension) {
    return std::any_of(arguments.inputs.begin(), arguments.inputs.end(),
                       [&](fs::path const& path) { return has_extension_among(path, extension); });
  };
  bool const of_maps = any_input_is(".npy.");
  refuse(app, program.adds, {"--top"}, "only for query");
  refuse(app, !of_maps, {"--labels", "--channels-last", "--channels-first"},
         "only for an npy file");
  refuse(app, true, {"--label"}, "only for remove");
  refuse(app, of_maps, {"--model", "--size", "--layer", "--split", "--skip-bad-images"},
         "only for images");
  refuse(app, !any_input_is(".csv."),
         {"--path-column", "--label-column", "--split-column", "--view-column", "--image-folder"},
         "only for a CSV manifest");
  if (of_maps && arguments.inputs.size() > 1)
    throw CLI::ValidationError("INPUT", "give an npy file on its own");

  auto notes = of_maps ? list_stored_maps(arguments, program) : list_images(arguments, program);
  require_distinct(files_of(arguments, program));
  show(notes);
  // The other parts of a data set lie in the same folder.
  if (program.replaces && !arguments.split) program.is_outdated = ItemChoice(arguments.inputs);
  std::optional<FolderLock> lock;
  if (program.adds) lock.emplace(program.folder);
  auto const result = run_on_backend(program, arguments.common);
  Report report{{"stored", result.stored}};
  auto outcome = result.notes();
  if (auto const& [count, before, after] = result.relabelled; count > 0) {
    outcome.understood.push_back("Labels have changed, such as that of " + after.name + " from \"" +
                                 before.label + "\" to \"" + after.label + "\".");
  }
  show(outcome);
  notes.add(outcome);
  report_notes(report, notes, arguments.skip_bad_images);
  if (program.adds) {
    report["added"] = result.added;
    report["already_stored"] = program.item_count - result.added;
    if (program.replaces || result.removed > 0) report["removed"] = result.removed;
    if (result.relabelled.count > 0) report["relabelled"] = result.relabelled.count;
  } else {
    report_search(report, program, result, arguments.common.json);
  }
  print(report, arguments.common);
}

}  // namespace

int run_grassmann_retrieve(int argc, char** argv) {
  RetrieveArguments arguments;
  Retrieve program;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Finds similar images. It pools each image or feature map into a subspace, keeps those in "
        "a\n"
        "store, and lists the stored ones that are nearest to a query.");
    app.add_option(
           "ACTION", arguments.action,
           "add: put the inputs in the store, each photo as it now is\nquery: search it for each\n"
           "replace: add them, and remove what was stored under their paths before\n"
           "remove: take out the items at these paths, which need not exist any more")
        ->check(CLI::IsMember({"add", "query", "replace", "remove"}))
        ->required();
    app.add_option("STORE", program.folder, "The folder that holds the store")->required();
    app.add_option("INPUT", arguments.inputs,
                   "Image files, folders of them or a data set; or one npy array of feature maps,\n"
                   "as (maps, channels, height, width) or (maps, channels, positions)");
    auto& extractor = program.extractor;
    app.add_option(
        "--model", extractor.model,
        "What turns images into subspaces: a model from grassmann_classify --head gp,\n"
        "or a backbone's weights. The store keeps a copy, so only the first add needs it.");
    app.add_option("--size", extractor.size,
                   "For a backbone, resize each image to this many pixels a side; default: the "
                   "store's, or for a new store 448, or with DINOv2 224")
        ->check(within(1, 4096));
    app.add_option("--layer", extractor.layer,
                   "The backbone's layer whose output is pooled; default: its last feature map");
    app.add_option("--rank", extractor.rank,
                   "The subspaces' dimension; default: the store's, or for a new store 16, or with "
                   "DINOv2 4")
        ->check(within(1, 16384));
    app.add_option("--split", arguments.split, "Take only this part of a data set")
        ->check(CLI::IsMember({"train", "val", "test", "gallery"}));
    app.add_option("--labels", arguments.labels,
                   "A text file with the label of each map of the npy array, one to a line");
    add_layout_option(app, arguments.layout);
    app.add_option("--label", arguments.label, "Remove only the items that have this label");
    app.add_option("--top", program.top, "How many of the nearest to list for each query")
        ->check(within(1, 1e9))
        ->capture_default_str();
    add_listing_options(app, arguments.manifest, arguments.skip_bad_images);
    add_options(app, arguments.common);
  };
  return run_program(argc, argv, define,
                     [&](CLI::App const& app) { retrieve(app, arguments, program); });
}

}  // namespace tools
