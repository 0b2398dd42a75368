#include <iomanip>
#include <iostream>

#include "ccnn/io/image_checks.hpp"
#include "ccnn/io/npy.hpp"
#include "entry_points.hpp"
#include "predict/predict.hpp"
#include "support/backends.hpp"
#include "support/command_line.hpp"
#include "support/report.hpp"

namespace tools {
namespace {

namespace fs = std::filesystem;

struct PredictArguments {
  CommonOptions common;
  std::vector<fs::path> inputs;
  std::vector<fs::path> pair;
  fs::path gallery;
  fs::path embeddings;
  bool skip_bad_images = false;
};

/// An image straight in the gallery's folder is named by its file, and any other by its folder
/// there.
std::string identity_of(fs::path const& image, fs::path const& gallery) {
  fs::path const within = image.lexically_relative(gallery);
  return (within.has_parent_path() ? *within.begin() : image.stem()).string();
}

Report describe_pair(Predict const& program, Predict::Result const& result) {
  Report pair{{"paths", {program.images[0].string(), program.images[1].string()}}};
  if (result.pair)
    pair.update({{"label", result.pair->label}, {"score", result.pair->scores.back()}});
  auto const both = ccnn::embeddings_of(result.images);
  pair["cosine"] = std::inner_product(&both(0, 0), &both(1, 0), &both(1, 0), 0.0);
  return pair;
}

Report describe_image(Predict const& program, Predict::Result const& result, std::size_t i,
                      fs::path const& gallery) {
  ccnn::Prediction const& found = result.images[i];
  Report entry{{"path", program.images[i].string()}};
  if (!result.matches.empty()) {
    fs::path const& match = program.gallery.data()[result.matches[i].row];
    entry["label"] = identity_of(match, gallery);
    if (result.of_pairs) entry["score"] = result.match_scores[i];
    entry.update({{"match", match.string()}, {"cosine", result.matches[i].cosine}});
  } else if (!result.of_pairs) {
    entry.update({{"label", found.label}, {"score", found.score}});
  }
  if (!found.route.empty()) entry["route"] = found.route;
  return entry;
}

std::string as_field(Report const& text) { return ccnn::printable(text.get<std::string>()); }

/// Text by itself, and anything else after its key.
void print_line(Report const& entry) {
  for (char const* gap = ""; auto const& item : entry.items()) {
    std::cout << std::exchange(gap, "\t") << std::fixed << std::setprecision(3);
    if (item.value().is_string()) {
      std::cout << as_field(item.value());
    } else if (item.value().is_number()) {
      std::cout << item.key() << ' ' << item.value().get<double>();
    } else if (item.key() == "paths") {
      std::cout << as_field(item.value()[0]) << '\t' << as_field(item.value()[1]);
    } else {
      std::cout << item.key() << ' ' << item.value();
    }
  }
  std::cout << '\n';
}

void predict(PredictArguments& arguments, Predict& program) {
  program.is_pair = !arguments.pair.empty();
  if (!program.is_pair && arguments.inputs.empty()) throw CLI::RequiredError("IMAGE or --pair");
  if (!arguments.embeddings.empty() && arguments.embeddings.extension() != ".npy")
    throw CLI::ValidationError("--embeddings", "give a name that ends in .npy");
  program.keeps_embeddings =
      program.is_pair || !arguments.gallery.empty() || !arguments.embeddings.empty();
  if (!program.keeps_embeddings && ccnn::ModelFile(program.model).info().pairs) {
    throw ccnn::FileError(program.model.string() +
                          ": this model compares faces; add --pair, --gallery or --embeddings");
  }
  ccnn::DataNotes notes;
  auto const list = [&](std::vector<fs::path> const& inputs) {
    ccnn::Listing listing;
    listing.images = ccnn::list_files(inputs, &listing.notes);
    if (arguments.skip_bad_images) ccnn::skip_bad_images(listing);
    notes.add(listing.notes);
    return ccnn::paths_of(listing.images);
  };
  program.images = program.is_pair ? arguments.pair : list(arguments.inputs);
  if (!arguments.gallery.empty()) program.gallery = list({arguments.gallery});
  show(notes);

  auto const result = run_on_backend(program, arguments.common);
  if (!arguments.embeddings.empty()) {
    auto const rows = ccnn::embeddings_of(result.images);
    ccnn::write_npy<float>(arguments.embeddings, rows.view().flat(),
                           {rows.extent(0), rows.extent(1)});
  }
  Report report;
  for (std::size_t i = 0; i < program.images.size(); ++i)
    report["predictions"].push_back(describe_image(program, result, i, arguments.gallery));
  if (program.is_pair) report["pair"] = describe_pair(program, result);
  report_notes(report, notes, arguments.skip_bad_images);
  if (arguments.common.json) return print(report, arguments.common);
  if (program.is_pair) return print_line(report["pair"]);
  for (auto const& entry : report["predictions"]) print_line(entry);
}

}  // namespace

int run_predict(int argc, char** argv) {
  PredictArguments arguments;
  Predict program;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Applies a saved model to images, and prints each one's label and its probability.");
    app.add_option("MODEL", program.model, "The model.safetensors that a training wrote to --out")
        ->required();
    auto* const images =
        app.add_option("IMAGE", arguments.inputs, "Image files, or folders of them");
    auto* const gallery = app.add_option(
        "--gallery", arguments.gallery,
        "A folder of known people or things, as NAME.jpg or NAME/any.jpg. Each image\n"
        "gets the name of the one that is most like it.");
    app.add_option("--pair", arguments.pair, "Say how alike these two images are")
        ->expected(2)
        ->excludes(images, gallery);
    app.add_option("--embeddings", arguments.embeddings,
                   "An npy file to write each image's embedding to: a row of length 1, such that\n"
                   "like images have a large dot product");
    add_skip_option(app, arguments.skip_bad_images);
    add_options(app, arguments.common);
  };
  return run_program(argc, argv, define,
                     [&](CLI::App const& /*app*/) { predict(arguments, program); });
}

}  // namespace tools
