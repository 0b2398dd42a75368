#include "support/command_line.hpp"

#include <strings.h>

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <iostream>
#include <new>
#include <set>
#include <sstream>

#include "ccnn/io/files/detail/printable.hpp"
#include "ccnn/io/image_file.hpp"
#include "support/processes.hpp"
#include "support/progress.hpp"
#include "support/signals.hpp"

namespace tools {
namespace {

std::set<CLI::Option const*> incidental_options;
ccnn::Settings flags_by_name;

void note_flags(CLI::App const& app) {
  ccnn::Settings const renamed{{"--split", "variance"}, {"--export", "export_to"}};
  for (auto const* const option : app.get_options()) {
    std::string const flag = option->get_name();
    if (!flag.starts_with("--")) continue;
    std::string name = '`' + (renamed.contains(flag) ? renamed.at(flag) : flag.substr(2)) + '`';
    std::replace(name.begin(), name.end(), '-', '_');
    flags_by_name[name] = flag;
    flags_by_name.emplace('`' + flag.substr(2) + '`', flag);  // Also where it is not renamed.
  }
}

/// The message with what the user of a program can do about it.
std::string explained(ccnn::Error const& error) {
  std::string message = with_flags(error.what());
  if (message.starts_with("out of memory") && flags_by_name.contains("`batch`"))
    return message + "; lower --batch or --size";
  if (dynamic_cast<ccnn::ImageError const*>(&error) == nullptr) return message;
  return message + "; --skip-bad-images leaves such files out";
}

int parse_and_run(int argc, char** argv, std::function<void(CLI::App&)> const& define,
                  std::function<void(CLI::App const&)> const& run) {
  CLI::App app;
  define(app);
  note_flags(app);
  auto const refuse = [&](CLI::Error const& error) {
    if (is_first_process()) app.exit(error);  // Every process has the same command line.
    return error.get_exit_code() == 0 ? 0 : 2;
  };
  try {
    app.parse(argc, argv);
    run(app);
  } catch (CLI::Error const& error) {
    if (int const status = refuse(error); status != 0) return status;
  } catch (ccnn::OptionError const& error) {
    return refuse(CLI::ValidationError(ccnn::printable(with_flags(error.what()))));
  } catch (ccnn::Error const& error) {
    throw ccnn::Error(explained(error));
  }
  if (std::cout.flush()) return 0;
  // A program prints last, so this is still the cause of a write that failed earlier.
  std::string const cause = std::generic_category().message(errno);
  pollfd output{STDOUT_FILENO, 0, 0};
  if (::poll(&output, 1, 0) > 0 && (output.revents & POLLERR) != 0) {
    std::signal(SIGPIPE, SIG_DFL);  // The reader has had enough, as `head` has: end without a word.
    std::raise(SIGPIPE);
  }
  throw ccnn::FileError("standard output cannot be written: " + cause);
}

}  // namespace

std::string with_flags(std::string message) {
  for (auto const& [name, flag] : flags_by_name) {
    for (auto at = message.find(name); at != std::string::npos; at = message.find(name, at))
      message.replace(at, name.size(), flag);
  }
  return message;
}

void refuse(CLI::App const& app, bool is_unfit, std::vector<std::string> const& names,
            char const* why) {
  for (auto const& name : names) {
    if (is_unfit && app.count(name) > 0) throw CLI::ValidationError(name, why);
  }
}

void refuse_all_but(CLI::App const& app, std::set<std::string> const& taken, char const* why) {
  for (auto const* const option : app.get_options()) {
    auto const& group = option->get_group();
    if (option->count() > 0 && option->nonpositional() && group != "Hardware and output" &&
        !taken.contains(option->get_name()) && !taken.contains(group))
      throw CLI::ValidationError(option->get_name(), why);
  }
}

bool has_extension(std::filesystem::path const& path, char const* extension) {
  return ::strcasecmp(path.extension().c_str(), extension) == 0;
}

CLI::Option* is_incidental(CLI::Option* option) {
  incidental_options.insert(option);
  return option;
}

void prepare_training(CLI::App const& app, TrainingOptions const& options) {
  options.callbacks = callbacks_of_a_program(!options.saving.folder.empty());
  options.saving.settings_are_complete = true;  // Released checkpoints hold flags, as typed.
  for (auto const* const option : app.get_options()) {
    if (option->count() == 0 || incidental_options.contains(option)) continue;
    auto const& words = option->results();
    bool const is_list = option->get_type_size() > 1;  // Such as --filters.
    std::string value = is_list ? words.front() : words.back();
    for (std::size_t i = 1; is_list && i < words.size(); ++i) value.append(",").append(words[i]);
    if (value != option->get_default_str()) options.saving.settings[option->get_name()] = value;
  }
}

CLI::Validator within(double low, double high) {
  std::ostringstream range;
  range.precision(10);
  range << low << " to " << high;
  return {[low, high, wanted = range.str()](std::string const& text) {
            double value = 0;
            bool const fits = std::istringstream(text) >> value && low <= value && value <= high;
            return fits ? std::string() : "\"" + text + "\" is not a number from " + wanted;
          },
          ""};
}

void add_options(CLI::App& app, CommonOptions& options) {
  using enum BackendName;
  add_choice<BackendName>(app, "--backend", options.backend,
                          {{"cpu", cpu}, {"cuda", cuda}, {"reference", reference}},
                          "Where to compute. reference is slow, plain code to check the others by.")
      ->default_str("cpu");
  app.add_option("--threads", options.threads, "The CPU threads to use; default: one for each core")
      ->check(within(1, 1024));
  app.add_flag("--fused", options.fused,
               "On CUDA, use the library's own routines in place of cuBLAS and cuSOLVER");
  app.add_flag("--tf32", options.tf32, "On CUDA, make convolutions faster and less precise");
  app.add_flag("--json", options.json, "Print the report as one JSON object");
  for (char const* const name : {"--backend", "--threads", "--fused", "--tf32", "--json"})
    is_incidental(app.get_option(name))->group("Hardware and output");
}

void add_options(CLI::App& app, ccnn::ManifestOptions& options) {
  // A checkpoint keeps a summary of the data, however that was read.
  auto const add = [&](char const* name, auto& target, char const* help) {
    is_incidental(app.add_option(name, target, help))->group("For a CSV manifest");
  };
  add("--path-column", options.path_column,
      "The column of the images' paths or ids; default: path, or another usual name");
  add("--label-column", options.label_column, "Likewise that of the labels");
  add("--split-column", options.split_column,
      "Likewise the one that says train, val or test; or none, if the data gives no splits");
  add("--view-column", options.view_column, "That of a known condition, such as the pose");
  add("--image-folder", options.image_folder,
      "The folder that the paths are relative to\n"
      "  default: the manifest's, or the one beside it that holds the first image");
}

void add_layout_option(CLI::App& app, std::optional<grassmann::MapLayout>& layout) {
  auto* const last = app.add_flag_callback(
      "--channels-last", [&layout] { layout = grassmann::MapLayout::channels_last; },
      "The npy array is (maps, positions, channels) or (maps, height, width, channels), as\n"
      "a transformer's tokens are");
  is_incidental(
      app.add_flag_callback(
          "--channels-first", [&layout] { layout = grassmann::MapLayout::channels_first; },
          "The channels come right after the maps. That is the default, unless the shape\n"
          "leaves it in doubt, or a model says otherwise."))
      ->excludes(last);
}

void add_skip_option(CLI::App& app, bool& skip_bad_images) {
  app.add_flag("--skip-bad-images", skip_bad_images,
               "Name, count and leave out the files that cannot be decoded");
}

void add_options(CLI::App& app, TrainingOptions const& options, ccnn::Settings const& defaults,
                 bool takes_manifests) {
  std::string const outer_group = app.option_defaults()->get_group();
  auto const help = [&](std::string const& name, std::string const& words) {
    return defaults.contains(name) ? words + "\n  default: " + defaults.at(name) : words;
  };
  auto const add_number = [&](std::string const& name, auto& target, double low, double high,
                              std::string const& words) {
    return app.add_option("--" + name, target, help(name, words))->check(within(low, high));
  };

  app.option_defaults()->group("Data");
  // The data may move, since a checkpoint keeps a summary of it.
  is_incidental(app.add_option(
      "--data", options.source.path,
      help("data",
           "A folder with a folder of images for each class, a CSV file with the columns\n"
           "path and label, or the folder of a published data set")));
  add_skip_option(app, options.data.skip_bad_images);
  is_incidental(app.add_flag(
      "--exact-copies", options.data.exact_copies,
      "Take only files with the same bytes for copies, and not also a picture that was\n"
      "resized or saved again. That saves decoding each file to compare it."));
  if (takes_manifests) add_options(app, options.manifest);
  add_number("size", options.data.size, 1, 4096,
             "Resize each image to a square of this many pixels a side");
  add_number("crop", options.data.crop, 0.01, 1,
             "Keep only this fraction of the image's shorter side, about its centre");
  add_choice<Index>(app, "--colour", options.data.channels, {{"grey", 1}, {"rgb", 3}},
                    help("colour", "Read the images in grey or in colour"));
  add_number("validation", options.data.validation, 0, 0.9,
             "Hold out this fraction of the training data, and report its accuracy too");
  app.add_flag("--train-on-all", options.data.train_on_all,
               "Train on every image, also those of a test split, and report no accuracy")
      ->excludes("--validation");

  app.option_defaults()->group("Training");
  ccnn::TrainingOptions& training = options.training;
  add_choice<ccnn::Recipe>(app, "--recipe", training.recipe,
                           {{"tuned", ccnn::Recipe::tuned}, {"paper", ccnn::Recipe::paper}},
                           "Train with AdamW and our settings, or with SGD as the paper describes")
      ->default_str("tuned");
  auto* const epochs =
      add_number("epochs", training.epochs, 1, 1e6, "Train for this many passes over the images");
  add_number("steps", training.steps, 1, 1e9, "Train for this many batches instead")
      ->excludes(epochs);
  add_number("batch", training.batch, 1, 1e7, "The images in each step");
  add_number("rate", training.rate, 0, 1e30, "The first learning rate, which then falls to 0");
  add_number("decay", training.decay, 0, 1e3, "The weight decay");
  add_number("dropout", training.dropout, 0, 0.99,
             "The fraction of the features that each step drops");
  app.add_flag(
      "--keep-class-frequencies", training.keep_class_frequencies,
      "Let a class count in proportion to its training images, as the paper's recipe does.\n"
      "Otherwise all classes count the same, so that a rare one is not wiped out.");
  add_number("seed", training.seed, 0, 1e18,
             "Decides the first weights, the images' order, and which images are held out")
      ->capture_default_str();

  app.option_defaults()->group("Saving");
  ccnn::SavingOptions& out = options.saving;
  auto* const folder = is_incidental(app.add_option(
      "--out", out.folder, "A folder to save the model, checkpoints and the report in"));
  auto* const resume =
      app.add_flag("--resume", out.resume, "Go on from the checkpoint in --out, if there is one");
  for (auto* const option :
       {resume,
        app.add_flag("--overwrite", out.overwrite,
                     "Replace an earlier run in --out, once this one is whole")
            ->excludes(resume),
        add_number("save-every", out.save_every, 0, 1e9, "The seconds between checkpoints")
            ->capture_default_str(),
        add_number("stop-after", out.stop_after, 1, 1e12, "Save and stop at this step")}) {
    is_incidental(option->needs(folder));
  }
  app.option_defaults()->group(outer_group);
}

int run_program(int argc, char** argv, std::function<void(CLI::App&)> const& define,
                std::function<void(CLI::App const&)> const& run) noexcept {
  survive_closed_streams();
  try {
    return parse_and_run(argc, argv, define, run);
  } catch (std::bad_alloc const&) {
    end_progress();
    std::cerr << "error: out of memory; use a smaller --batch or --size\n";
  } catch (std::exception const& error) {
    end_progress();
    std::cerr << "error: " + ccnn::printable(error.what()) + '\n';
  }
  abort_all_processes(1);  // The others would wait for this one for ever.
  return 1;
}

}  // namespace tools
