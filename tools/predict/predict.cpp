// The command line of a saved model's Predictor.
#include <iostream>

#include "ccnn/io/arrays/npy.hpp"
#include "entry_points.hpp"
#include "predict/answers.hpp"
#include "predict/inputs.hpp"

namespace tools {
namespace {

namespace fs = std::filesystem;

struct PredictArguments {
  CommonOptions common;
  Paths inputs;
  Paths pair;
  Paths known;
  fs::path gallery;
  fs::path embeddings;
  fs::path csv;
  InputOptions reading;

  [[nodiscard]] bool reads_standard_input() const {
    return std::count(inputs.begin(), inputs.end(), "-") > 0;
  }
  [[nodiscard]] bool prints_csv() const { return csv == "-"; }
};

void require_usage(CLI::App const& app, PredictArguments const& arguments) {
  if (arguments.pair.empty() && arguments.inputs.empty())
    throw CLI::RequiredError("IMAGE or --pair");
  if (!arguments.embeddings.empty() && arguments.embeddings.extension() != ".npy")
    throw CLI::ValidationError("--embeddings", "give a name that ends in .npy");
  // Or `--csv photos/*.jpg` would write over the first photo.
  refuse(app, !arguments.prints_csv() && !has_extension_among(arguments.csv, ".csv."), {"--csv"},
         "give a name that ends in .csv, or - for standard output");
  if (arguments.reads_standard_input() && arguments.inputs.size() > 1)
    throw CLI::ValidationError("-", "give standard input or other inputs, not both");
  refuse(app, arguments.reads_standard_input(), {"--embeddings"},
         "not with standard input; give a folder or a manifest");
  refuse(app, arguments.prints_csv(), {"--json"}, "--csv - takes standard output; name a file");
}

void require_fit(ccnn::ModelInfo const& model, CLI::App const& app, Predict const& program) {
  refuse(app, model.pairs, {"--top", "--reject"}, "this model compares faces, and has no classes");
  refuse(app, model.maps.has_value(),
         {"--gallery", "--pair", "--split", "--skip-bad-images", "--path-column", "--image-folder"},
         "only for images, and this model takes feature maps");
  refuse(app, model.pairs && app.count("--gallery") == 0, {"--csv"},
         "this model compares faces, and gives labels only with --gallery");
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

/// One run of the program, from its arguments to its outputs.
class PredictRun {
 public:
  PredictRun(CLI::App const& app, PredictArguments const& arguments, Predict& program)
      : arguments_(arguments), program_(program), model_(ccnn::ModelFile(program.model).info()) {
    program.is_pair = !arguments.pair.empty();
    program.keeps_embeddings =
        program.is_pair || !arguments.gallery.empty() || !arguments.embeddings.empty();
    require_fit(model_, app, program);
    if (program.is_pair) {
      inputs_ = {arguments.pair, {0, 1}};
    } else if (!arguments.reads_standard_input()) {
      inputs_ = inputs_at(arguments.inputs, arguments.reading, model_, notes_);
    }
    if (!arguments.known.empty()) {
      program.known =
          unseen_inputs_at(arguments.known, arguments.reading, model_, program.model, notes_);
    }
    if (program.reject) note_calibration(model_, program, notes_);
    if (!arguments.gallery.empty()) {
      for (auto const& image : list_gallery(arguments.gallery, arguments.reading, notes_)) {
        program.gallery.push_back(image.path);
        identities_.push_back(image.label);
      }
    }
    require_unwritten({{program.model, arguments.gallery},
                       arguments.inputs,
                       arguments.known,
                       inputs_.paths,
                       program.known.paths,
                       program.gallery});
    if (arguments.reads_standard_input()) require_unwritten({{"/dev/stdin"}});
    if (!arguments.csv.empty() && !arguments.prints_csv())
      PartialFile const trial(arguments.csv);  // Refuses before the work.
    show(notes_);
  }

  void answer_all() {
    Predict::Answers answers;
    program_.serve = [&](Predict::Answer const& answer) { answers = answer(inputs_); };
    auto const gallery = run_on_backend(program_, arguments_.common);
    if (!arguments_.embeddings.empty()) {
      auto const rows = ccnn::embeddings_of(answers.images);
      ccnn::NpyWriter<float> file(arguments_.embeddings, {rows.extent(0), rows.extent(1)});
      file.append(rows.view().flat());
      file.commit();
    }
    Report report{{"predictions", image_reports(program_, inputs_, answers, identities_)}};
    auto later_notes = gallery.notes;
    auto const scores = model_.pairs && identities_.empty()
                            ? Report::object()
                            : score_answers(report["predictions"], inputs_,
                                            identities_.empty() ? model_.classes : identities_,
                                            model_, later_notes);
    report.update(scores);
    if (program_.is_pair) report["pair"] = pair_report(inputs_, answers);
    if (!program_.gallery.empty()) report["gallery_embedded"] = gallery.computed;
    for (auto const& entry : report["predictions"]) tabulate(entry);
    save_table();
    notes_.add(later_notes);
    report_notes(report, notes_, arguments_.reading.skip_bad_images);
    if (arguments_.common.json) {
      print(report, arguments_.common);
    } else if (program_.is_pair) {
      print_line(report["pair"]);
    } else if (!arguments_.prints_csv()) {
      for (auto const& entry : report["predictions"]) print_line(entry);
    }
    // Standard output has a line for each image and no other.
    if (!arguments_.common.json) print_table(std::cerr, scores);
    show(later_notes);
  }

  /// A path that fails gets an answer too, since whoever sent it may wait for one.
  void answer_standard_input() {
    Index failures = 0;
    program_.serve = [&](Predict::Answer const& answer) {
      for (std::string line; std::cout && std::getline(std::cin, line); std::cout.flush()) {
        if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
        if (line.ends_with('\r')) line.pop_back();
        if (!trimmed(line).empty() && !answer_line(line, answer)) ++failures;
      }
    };
    auto const gallery = run_on_backend(program_, arguments_.common);
    if (!std::cout) return;  // The table would lack the paths that were never read.
    show(gallery.notes);
    save_table();
    require<ccnn::FileError>(failures == 0 || arguments_.reading.skip_bad_images,
                             counted(failures, "path"), " of standard input got no label");
  }

 private:
  bool answer_line(std::string const& path, Predict::Answer const& answer) try {
    require<ccnn::FileError>(path.find('\0') == std::string::npos,
                             "standard input: give one path in each line, as UTF-8");
    ccnn::DataNotes notes;
    InputOptions reading = arguments_.reading;
    reading.skip_bad_images &= !is_image_name(path);  // One that is named gets its own error.
    auto const inputs = inputs_at({path}, reading, model_, notes);
    require_unwritten({{path}, inputs.paths});
    show(notes);
    for (auto const& entry : image_reports(program_, inputs, answer(inputs), identities_)) {
      tabulate(entry);
      print_at_once(entry);
    }
    return true;
  } catch (ccnn::FileError const& error) {
    std::cerr << "error: " + printable(with_flags(error.what())) + '\n';
    print_at_once({{"path", path}, {"error", with_flags(error.what())}});
    return false;
  }

  void print_at_once(Report const& entry) const {
    if (arguments_.common.json) {
      std::cout << as_json(entry, /*indent=*/-1);
    } else if (!arguments_.prints_csv()) {
      print_line(entry);
    }
  }

  void require_unwritten(std::initializer_list<Paths> inputs) const {
    Files files{{},
                {arguments_.embeddings, arguments_.prints_csv() ? "" : arguments_.csv},
                {program_.cache}};
    for (auto const& paths : inputs) files.read_too(paths);
    require_distinct(files);
  }

  std::ostream& csv() { return arguments_.prints_csv() ? std::cout : unsaved_rows_; }

  void tabulate(Report const& entry) {
    if (!arguments_.csv.empty()) table_.write(csv(), entry);
  }

  void save_table() {
    if (arguments_.csv.empty()) return;
    table_.finish(csv());
    if (arguments_.prints_csv()) return;
    write_file(arguments_.csv, [&](std::ostream& file) { file << unsaved_rows_.str(); });
  }

  PredictArguments const& arguments_;
  Predict& program_;
  ccnn::ModelInfo model_;
  Inputs inputs_;
  std::vector<std::string> identities_;  ///< The labels of the gallery's images.
  ccnn::DataNotes notes_;
  PredictionTable table_{arguments_.csv.parent_path()};
  std::ostringstream unsaved_rows_;
};

}  // namespace

int run_predict(int argc, char** argv) {
  PredictArguments arguments;
  Predict program;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Applies a saved model to images, and prints each one's label and its probability. For\n"
        "a folder of class folders, or a manifest with labels, it gives the accuracy too.");
    app.add_option("MODEL", program.model, "The model.safetensors that a training wrote to --out")
        ->required();
    auto* const images = app.add_option(
        "IMAGE", arguments.inputs,
        "Image files, folders of them, or CSV manifests with the column path; or for a\n"
        "model that was trained on feature maps, one npy file of those.\n"
        "With -, it reads paths from standard input, and answers each as it comes.");
    auto* const gallery = app.add_option(
        "--gallery", arguments.gallery,
        "A folder of known people or things, as NAME.jpg or NAME/any.jpg. Each image\n"
        "gets the name of the one that is most like it.");
    auto* const pair =
        app.add_option("--pair", arguments.pair, "Say how alike these two images are")
            ->expected(2)
            ->excludes(images, gallery);
    app.add_option("--csv", arguments.csv,
                   "A .csv file to write, with the columns path, predicted and score; or - for\n"
                   "standard output")
        ->type_name("FILE")
        ->excludes(pair);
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
    add_layout_option(app, arguments.reading.layout);
    add_listing_options(app, arguments.reading.manifest, arguments.reading.skip_bad_images);
    app.add_option("--split", arguments.reading.split, "Take only this part of the manifest")
        ->check(CLI::IsMember({"train", "val", "test", "gallery"}))
        ->group("For a CSV manifest");
    add_options(app, arguments.common);
  };
  return run_program(argc, argv, define, [&](CLI::App const& app) {
    require_usage(app, arguments);
    PredictRun run(app, arguments, program);
    arguments.reads_standard_input() ? run.answer_standard_input() : run.answer_all();
  });
}

}  // namespace tools
