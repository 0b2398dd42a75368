#include <iomanip>
#include <iostream>
#include <set>

#include "grassmann_retrieve/retrieve.hpp"
#include "support/backends.hpp"
#include "support/command_line.hpp"
#include "support/output_folder.hpp"
#include "support/report.hpp"

namespace {

namespace fs = std::filesystem;
using ccnn::Index;
using ccnn::detail::require_of_file;

struct Arguments {
  examples::CommonOptions common;
  std::string action;
  std::vector<fs::path> inputs;
  std::optional<std::string> split;
  fs::path labels;
  examples::BadImages bad_images;
};

bool has_extension(fs::path const& path, char const* extension) {
  return ccnn::detail::lower_case(path.extension().string()) == extension;
}

/// Returns the values, which program.maps refers to.
ccnn::Tensor<float, 1> read_maps(Arguments const& arguments, examples::Retrieve& program) {
  fs::path const& path = arguments.inputs[0];
  ccnn::NpyFile file(path);
  auto const shape = file.shape();
  require_of_file((shape.size() == 3 || shape.size() == 4) && shape[0] > 0, path,
                  "the array has shape ", ccnn::detail::shape_text(shape),
                  "; it must be (n, c, h, w) or (n, c, hw)");
  Index const positions = shape[2] * (shape.size() == 4 ? shape[3] : 1);
  grassmann::detail::require_rank(path.string(), program.extractor.rank.value_or(1), shape[1],
                                  positions);
  auto values = file.read<float>();
  program.maps = values.view().reshaped(shape[0], shape[1], positions);
  auto const* const bad = std::find_if_not(values.data(), values.data() + values.size(),
                                           ccnn::detail::is_finite<float>);
  require_of_file(bad == values.data() + values.size(), path, "sample ",
                  (bad - values.data()) / std::max<Index>(program.maps.stride(0), 1),
                  " holds NaN or infinity");
  for (Index n = 0; n < shape[0]; ++n)
    program.items.push_back({ccnn::detail::text(canonical(path).string(), '#', n)});
  if (arguments.labels.empty()) return values;
  auto const lines = ccnn::detail::read_lines(arguments.labels);
  require_of_file(lines.size() == program.items.size(), arguments.labels, "there are ",
                  lines.size(), " labels for ", shape[0], " maps; give one to a line");
  for (std::size_t i = 0; i < lines.size(); ++i) program.items[i].label = lines[i].text;
  return values;
}

void list_images(Arguments& arguments, examples::Retrieve& program) {
  std::vector<ccnn::ListedImage> images;
  for (auto const& input : arguments.inputs) {
    bool const is_data_set =
        arguments.split || has_extension(input, ".csv") || ccnn::published_in(input);
    for (auto& image : is_data_set ? ccnn::list_images(input) : examples::list_inputs({input})) {
      if (!arguments.split || image.split == ccnn::detail::split_named(*arguments.split))
        images.push_back(std::move(image));
    }
    require_of_file(!images.empty(), input, "no image is in the split ",
                    arguments.split.value_or(""));
  }
  std::set<fs::path> seen;
  for (auto const& image : examples::without_bad_images(images, arguments.bad_images)) {
    if (!seen.insert(weakly_canonical(image.path)).second) continue;
    program.images.push_back(image.path);
    program.items.push_back({weakly_canonical(image.path).string(), image.label});
  }
}

void report_search(examples::Report& report, examples::Retrieve const& program,
                   examples::Retrieve::Result const& result, bool json) {
  for (std::size_t i = 0; i < result.nearest.size(); ++i) {
    auto nearest = examples::Report::array();
    if (!json) std::cout << program.items[i].name << '\n';
    for (auto const& [item, distance] : result.nearest[i]) {
      nearest.push_back({{"name", item.name}, {"label", item.label}, {"distance", distance}});
      if (json) continue;
      std::cout << std::fixed << std::setprecision(3) << std::setw(9) << distance << "  "
                << item.name << (item.label.empty() ? "" : "  (" + item.label + ')') << '\n';
    }
    if (json) report["results"].push_back({{"query", program.items[i].name}, {"nearest", nearest}});
  }
  if (result.scores.queries() == 0) return;
  report["scored_queries"] = result.scores.queries();
  for (Index const k : std::set<Index>{1, 5, 10, program.top})
    report["recall_at"][std::to_string(k)] = result.scores.recall_at(k);
  report["mean_average_precision"] = result.scores.mean_average_precision();
}

void retrieve(CLI::App const& app, Arguments& arguments, examples::Retrieve& program) {
  program.adds = arguments.action == "add";
  program.readers = arguments.common.readers();
  auto const is_npy = [](fs::path const& path) { return has_extension(path, ".npy"); };
  bool const of_maps = std::any_of(arguments.inputs.begin(), arguments.inputs.end(), is_npy);
  auto const only_if = [&](bool fits, char const* what, std::vector<std::string> const& names) {
    for (auto const& name : names) {
      if (!fits && app.count(name) > 0)
        throw CLI::ValidationError(name, std::string("only for ") + what);
    }
  };
  only_if(!program.adds, "query", {"--top"});
  only_if(of_maps, "an npy file", {"--labels"});
  only_if(!of_maps, "images", {"--model", "--size", "--layer", "--split", "--skip-bad-images"});
  if (of_maps && arguments.inputs.size() > 1)
    throw CLI::ValidationError("INPUT", "give an npy file on its own");

  auto const values = of_maps ? read_maps(arguments, program) : ccnn::Tensor<float, 1>();
  if (!of_maps) list_images(arguments, program);
  if (program.adds) examples::lock_folder(program.folder);
  auto const result = examples::run_on_backend(program, arguments.common);
  examples::Report report{{"stored", result.stored}};
  if (arguments.bad_images.skip) report["skipped_images"] = arguments.bad_images.skipped;
  if (program.adds) {
    report["added"] = result.added;
    report["already_stored"] = std::ssize(program.items) - result.added;
  } else {
    report_search(report, program, result, arguments.common.json);
  }
  examples::print(report, arguments.common);
}

}  // namespace

int main(int argc, char** argv) {
  Arguments arguments;
  examples::Retrieve program;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Stores the subspaces of images or feature maps, and finds the nearest by projection "
        "distance.");
    app.add_option("ACTION", arguments.action)->check(CLI::IsMember({"add", "query"}))->required();
    app.add_option("STORE", program.folder, "A folder")->required();
    app.add_option(
           "INPUT", arguments.inputs,
           "Images, folders of them or a data set; or an npy array (n, c, h, w) or (n, c, hw)")
        ->required();
    auto& extractor = program.extractor;
    app.add_option(
        "--model", extractor.model,
        "For a new store of images: a model that pools subspaces, or a backbone's weights");
    app.add_option("--size", extractor.size, "The side of a backbone's images [448]")
        ->check(examples::within(1, 4096));
    app.add_option("--layer", extractor.layer, "The backbone's stage to pool [conv5_3, layer4]");
    app.add_option("--rank", extractor.rank, "The subspaces' dimension [16, or the store's]")
        ->check(examples::within(1, 16384));
    app.add_option("--split", arguments.split, "Take only this part of a data set")
        ->check(CLI::IsMember({"train", "val", "test", "gallery"}));
    app.add_option("--labels", arguments.labels,
                   "A text file with a line for each map of the npy array");
    app.add_option("--top", program.top, "The neighbours to list")
        ->check(examples::within(1, 1e9))
        ->capture_default_str();
    examples::add_options(app, arguments.bad_images);
    examples::add_options(app, arguments.common);
  };
  return examples::run_program(argc, argv, define,
                               [&](CLI::App const& app) { retrieve(app, arguments, program); });
}
