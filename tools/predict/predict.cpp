#include <iostream>

#include "ccnn/io/arrays/npy.hpp"
#include "ccnn/io/listings/detail/image_checks.hpp"
#include "ccnn/io/listings/detail/read_listing.hpp"
#include "entry_points.hpp"
#include "predict/predict.hpp"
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
  std::vector<fs::path> known;
  std::optional<std::string> split;
  ccnn::ManifestOptions manifest;
  std::optional<grassmann::MapLayout> layout;
  bool skip_bad_images = false;
};

Report pair_report(Predict const& program, Predict::Result const& result) {
  Report pair{{"paths", {program.inputs.paths[0].string(), program.inputs.paths[1].string()}}};
  if (result.pair)
    pair.update({{"label", result.pair->label}, {"score", result.pair->scores.back()}});
  auto const both = ccnn::embeddings_of(result.images);
  pair["cosine"] = std::inner_product(&both(0, 0), &both(1, 0), &both(1, 0), 0.0);
  return pair;
}

Report image_report(Predict const& program, Predict::Result const& result, std::size_t i,
                    std::vector<std::string> const& identities) {
  ccnn::Prediction const& found = result.images[i];
  Report entry{{"path", program.inputs.paths[i].string()}};
  if (!result.matches.empty()) {
    fs::path const& match = program.gallery.data()[result.matches[i].row];
    entry["label"] = identities.data()[result.matches[i].row];
    if (result.of_pairs) entry["score"] = result.match_scores[i];
    entry.update({{"match", match.string()}, {"cosine", result.matches[i].cosine}});
  } else if (!result.of_pairs) {
    entry.update({{"label", found.label}, {"score", found.score}});
  }
  if (program.reject) {
    if (result.rejected[i]) entry["label"] = nullptr;
    entry["typicality"] = found.typicality;
  }
  for (std::size_t place = 0; program.top && place < result.top[i].size(); ++place)
    entry["top"].push_back(
        {{"label", result.top[i][place].label}, {"score", result.top[i][place].score}});
  if (!found.route.empty()) entry["route"] = found.route;
  return entry;
}

std::string as_field(Report const& text) { return printable(text.get<std::string>()); }

/// Text by itself, and anything else after its key.
void print_line(Report const& entry) {
  for (char const* gap = ""; auto const& item : entry.items()) {
    std::cout << std::exchange(gap, "\t") << std::fixed << std::setprecision(3);
    if (item.value().is_string()) {
      std::cout << as_field(item.value());
    } else if (item.value().is_number()) {
      std::cout << item.key() << ' ' << item.value().get<double>();
    } else if (item.value().is_null()) {
      std::cout << "(rejected)";
    } else if (item.key() == "top") {
      std::cout << "top";
      for (auto const& one : item.value())
        std::cout << '\t' << as_field(one["label"]) << '\t' << one["score"].get<double>();
    } else if (item.key() == "paths") {
      std::cout << as_field(item.value()[0]) << '\t' << as_field(item.value()[1]);
    } else {
      std::cout << item.key() << ' ' << item.value();
    }
  }
  std::cout << '\n';
}

/// Each image is labelled with its class, as training reads it. One straight in the folder is named
/// by its file.
std::vector<ListedImage> list_gallery(PredictArguments const& arguments, ccnn::DataNotes& notes) {
  fs::path const& folder = arguments.gallery;
  if (has_extension_among(folder, ".csv.tsv."))
    throw CLI::ValidationError("--gallery", "give a folder, and not a manifest");
  auto listing = published_in(folder) ? read_listing(folder) : list_inputs({folder});
  if (arguments.skip_bad_images) skip_bad_images(listing);
  for (auto& image : listing.images) {
    if (!image.path.lexically_relative(folder).has_parent_path()) image.label = image.path.stem();
  }
  notes.add(listing.notes);
  return std::move(listing.images);
}

enum class Role : std::uint8_t { input, calibration };

/// For a model that does not know them: those of its run's split.csv.
std::vector<ccnn::ImageId> training_ids_beside(fs::path const& model) try {
  auto const split = model.parent_path() / "split.csv";
  auto ids = image_ids(paths_of(list_inputs({split}, {}, Split::train).images));
  std::sort(ids.begin(), ids.end());
  return ids;
} catch (ccnn::FileError const&) {
  return {};
}

/// Leaves out what the model was trained on, and a training split beside others.
void keep_unseen(Inputs& known, std::vector<ListedImage> const& images,
                 ccnn::ModelInfo const& model, ccnn::DataNotes& notes) {
  auto const ids = known.maps ? known.maps->sample_keys() : image_ids(known.paths);
  auto const is_training = [](auto const& image) { return image.split == Split::train; };
  bool const has_splits = !std::all_of(images.begin(), images.end(), is_training);
  std::erase_if(known.rows, [&](Index row) {
    bool const is_seen =
        model.was_trained_on(ids.data()[row]) || (has_splits && is_training(images.data()[row]));
    if (is_seen) notes.leave_out("a training image, not to calibrate on", known.paths.data()[row]);
    return is_seen;
  });
  if (known.rows.empty()) {
    throw ccnn::FileError(known.paths[0].string() +
                          ": the model was trained on this and all the others of --calibrate; give "
                          "images that it has not seen");
  }
}

Inputs inputs_at(std::vector<fs::path> const& inputs, PredictArguments const& arguments,
                 ccnn::ModelInfo const& model, Role role, ccnn::DataNotes& notes) {
  Inputs listed;
  if (inputs.empty()) return listed;
  bool const takes_maps = model.maps.has_value();
  bool const is_npy = has_extension_among(inputs[0], ".npy.");
  if (takes_maps != is_npy || (takes_maps && inputs.size() > 1)) {
    throw ccnn::FileError(inputs[0].string() +
                          (takes_maps ? ": this model takes feature maps; give one npy file of them"
                                      : ": this model takes images, and not feature maps"));
  }
  Listing listing;
  if (takes_maps) {
    listed.maps = std::make_unique<grassmann::MapSource>(
        inputs[0], layout_for(model, inputs[0], arguments.layout));
    notes.add(listed.maps->notes());
    if (Index const usual = model.sample_shape()[2]; listed.maps->shape()[1] != usual) {
      notes.warnings.push_back("the model was trained on maps of " + std::to_string(usual) +
                               " positions, and " + inputs[0].string() + " has another number");
    }
    for (Index row = 0; row < listed.maps->size(); ++row)
      listed.paths.emplace_back(listed.maps->name_of(row));
  } else {
    listing = role == Role::input ? list_inputs(inputs, arguments.manifest,
                                                split_named(arguments.split.value_or("")))
                                  : list_inputs(inputs);
    if (arguments.skip_bad_images) skip_bad_images(listing);
    notes.add(listing.notes);
    listed.paths = paths_of(listing.images);
  }
  listed.rows = ccnn::Selection::all(std::ssize(listed.paths)).rows;
  if (role == Role::calibration) keep_unseen(listed, listing.images, model, notes);
  return listed;
}

void require_fit(ccnn::ModelInfo const& model, CLI::App const& app, Predict const& program) {
  refuse(app, model.pairs, {"--top", "--reject"}, "this model compares faces, and has no classes");
  refuse(app, model.maps.has_value(),
         {"--gallery", "--pair", "--split", "--skip-bad-images", "--path-column", "--image-folder"},
         "only for images, and this model takes feature maps");
  refuse(app, !model.maps, {"--channels-last", "--channels-first"},
         "only for a model that takes feature maps");
  if (!program.keeps_embeddings && model.pairs) {
    throw ccnn::FileError(program.model.string() +
                          ": this model compares faces; add --pair, --gallery or --embeddings");
  }
}

void note_calibration(ccnn::ModelInfo const& model, Predict const& program,
                      ccnn::DataNotes& notes) {
  auto const given = program.known.rows.size();
  if (given == 1)
    throw CLI::ValidationError("--calibrate", "give a folder, a manifest or an npy file of many");
  auto const count = given > 0 ? given : model.typicality.size();
  if (count == 0) return;
  notes.understood.push_back("Rejection goes by " + std::to_string(count) + " known images.");
  if (program.reject < 1 / static_cast<double>(count + 1)) {
    notes.warnings.push_back("they are too few for this fraction, so about 1 in " +
                             std::to_string(count + 1) + " known images will be rejected");
  }
}

void predict(CLI::App const& app, PredictArguments& arguments, Predict& program) {
  program.is_pair = !arguments.pair.empty();
  if (!program.is_pair && arguments.inputs.empty()) throw CLI::RequiredError("IMAGE or --pair");
  if (!arguments.embeddings.empty() && arguments.embeddings.extension() != ".npy")
    throw CLI::ValidationError("--embeddings", "give a name that ends in .npy");
  program.keeps_embeddings =
      program.is_pair || !arguments.gallery.empty() || !arguments.embeddings.empty();
  auto model = ccnn::ModelFile(program.model).info();
  if (!arguments.known.empty() && model.training_ids.empty())
    model.training_ids = training_ids_beside(program.model);
  require_fit(model, app, program);
  ccnn::DataNotes notes;
  program.inputs = inputs_at(arguments.inputs, arguments, model, Role::input, notes);
  if (program.is_pair) program.inputs = {arguments.pair, {0, 1}};
  program.known = inputs_at(arguments.known, arguments, model, Role::calibration, notes);
  if (program.reject) note_calibration(model, program, notes);
  std::vector<std::string> identities;
  if (!arguments.gallery.empty()) {
    for (auto const& image : list_gallery(arguments, notes)) {
      program.gallery.push_back(image.path);
      identities.push_back(image.label);
    }
  }
  Files files{{program.model, arguments.gallery}, {arguments.embeddings}, {program.cache}};
  for (auto const* const more : {&arguments.inputs, &arguments.known, &program.inputs.paths,
                                 &program.known.paths, &program.gallery})
    files.read_too(*more);
  require_distinct(files);
  show(notes);

  auto const result = run_on_backend(program, arguments.common);
  if (!arguments.embeddings.empty()) {
    auto const rows = ccnn::embeddings_of(result.images);
    ccnn::NpyWriter<float> file(arguments.embeddings, {rows.extent(0), rows.extent(1)});
    file.append(rows.view().flat());
    file.commit();
  }
  Report report;
  for (std::size_t i = 0; i < result.images.size(); ++i)
    report["predictions"].push_back(image_report(program, result, i, identities));
  if (program.is_pair) report["pair"] = pair_report(program, result);
  if (!program.gallery.empty()) report["gallery_embedded"] = result.gallery_embedded;
  show(result.notes);
  notes.add(result.notes);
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
    auto* const images = app.add_option(
        "IMAGE", arguments.inputs,
        "Image files, folders of them, or CSV manifests with the column path; or for a\n"
        "model that was trained on feature maps, one npy file of those");
    auto* const gallery = app.add_option(
        "--gallery", arguments.gallery,
        "A folder of known people or things, as NAME.jpg or NAME/any.jpg. Each image\n"
        "gets the name of the one that is most like it.");
    auto* const pair =
        app.add_option("--pair", arguments.pair, "Say how alike these two images are")
            ->expected(2)
            ->excludes(images, gallery);
    app.add_option("--embeddings", arguments.embeddings,
                   "An npy file to write each image's embedding to: a row of length 1, such that\n"
                   "like images have a large dot product");
    app.add_option("--top", program.top, "List this many of the likeliest labels for each image")
        ->check(within(1, 1e9))
        ->excludes(gallery, pair);
    auto* const reject =
        app.add_option(
               "--reject", program.reject,
               "Give no label to an image that is less typical than this fraction, such as\n"
               "0.05, of the images that were held out in training")
            ->check(within(1e-9, 0.999999))
            ->excludes(gallery, pair);
    app.add_option("--calibrate", arguments.known,
                   "For --reject, go by this folder or manifest instead. Its images must be of the "
                   "model's classes,\n"
                   "and those that it was trained on are left out.")
        ->allow_extra_args(false)
        ->needs(reject);
    app.add_option("--cache", program.cache,
                   "A folder to keep the gallery's embeddings in; default: ~/.cache/ccnn")
        ->needs(gallery);
    add_layout_option(app, arguments.layout);
    add_listing_options(app, arguments.manifest, arguments.skip_bad_images);
    app.add_option("--split", arguments.split, "Take only this part of the manifest")
        ->check(CLI::IsMember({"train", "val", "test", "gallery"}))
        ->group("For a CSV manifest");
    add_options(app, arguments.common);
  };
  return run_program(argc, argv, define,
                     [&](CLI::App const& app) { predict(app, arguments, program); });
}

}  // namespace tools
