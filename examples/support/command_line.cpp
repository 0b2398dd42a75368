#include "support/command_line.hpp"

#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <new>
#include <set>
#include <sstream>

#include "support/processes.hpp"
#include "support/signals.hpp"

namespace examples {
namespace {

std::set<CLI::Option const*> incidental_options;

int parse_and_run(int argc, char** argv, std::function<void(CLI::App&)> const& define,
                  std::function<void(CLI::App const&)> const& run) {
  CLI::App app;
  define(app);
  try {
    app.parse(argc, argv);
    run(app);
  } catch (CLI::Error const& error) {
    if (is_first_process()) app.exit(error);  // Every process has the same command line.
    return error.get_exit_code() == 0 ? 0 : 2;
  }
  if (std::cout.flush()) return 0;
  pollfd output{STDOUT_FILENO, 0, 0};
  if (::poll(&output, 1, 0) > 0 && (output.revents & POLLERR) != 0) {
    std::signal(SIGPIPE, SIG_DFL);  // The reader has had enough, as `head` has: end without a word.
    std::raise(SIGPIPE);
  }
  throw ccnn::FileError("the report could not be written to standard output");
}

}  // namespace

CLI::Option* is_incidental(CLI::Option* option) {
  incidental_options.insert(option);
  return option;
}

std::map<std::string, std::string> settings_of(CLI::App const& app) {
  std::map<std::string, std::string> settings;
  for (auto const* const option : app.get_options()) {
    if (option->count() == 0 || incidental_options.contains(option)) continue;
    if (option->results().back() != option->get_default_str())
      settings[option->get_name()] = option->results().back();
  }
  return settings;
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
  app.add_option("--backend", options.backend, "Where to compute")
      ->check(CLI::IsMember({"cpu", "cuda", "reference"}))
      ->capture_default_str();
  app.add_option("--threads", options.threads, "CPU threads [one for each core]")
      ->check(within(1, 1024));
  app.add_flag("--fused", options.fused,
               "On CUDA, use the library's own kernels and not cuBLAS and cuSOLVER");
  app.add_flag("--tf32", options.tf32, "On CUDA, trade convolutions' precision for speed");
  app.add_flag("--json", options.json, "Print the report as one JSON object");
  for (char const* const name : {"--backend", "--threads", "--fused", "--tf32", "--json"})
    is_incidental(app.get_option(name));
}

void add_options(CLI::App& app, BadImages& options) {
  app.add_flag("--skip-bad-images", options.skip,
               "Name, count and leave out files that cannot be decoded");
}

void add_options(CLI::App& app, TrainingOptions& options) {
  app.add_option("--data", options.data,
                 "Class folders, a CSV manifest, or a published data set's folder");
  add_options(app, options.bad_images);
  app.add_option("--size", options.size, "The side that images are resized to")
      ->check(within(1, 4096));
  app.add_option("--crop", options.crop, "The share of the centre to keep")->check(within(0.01, 1));
  app.add_option("--colour", options.colour, "The channels to read")
      ->check(CLI::IsMember({"grey", "rgb"}));
  auto* const steps =
      app.add_option("--steps", options.steps, "Train for this many steps")->check(within(1, 1e9));
  app.add_option("--epochs", options.epochs, "Or for this many epochs")
      ->check(within(1, 1e6))
      ->excludes(steps);
  app.add_option("--batch", options.batch, "Images in a step")->check(within(1, 1e7));
  app.add_option("--rate", options.rate, "The first learning rate; it falls to 0")
      ->check(within(0, 1e30));
  app.add_option("--decay", options.decay, "Weight decay")->check(within(0, 1e3));
  app.add_option("--dropout", options.dropout, "The dropout rate")->check(within(0, 0.99));
  app.add_option("--validation", options.validation, "The share of training images to hold out")
      ->check(within(0, 0.9));
  app.add_option("--seed", options.seed, "Seeds the weights, the order and any split")
      ->check(within(0, 1e18))
      ->capture_default_str();

  OutputOptions& out = options.out;
  auto* const folder = app.add_option("--out", out.folder, "A folder for the model and the report");
  auto* const resume =
      app.add_flag("--resume", out.resume, "Go on from the checkpoint in --out, if there is one");
  for (auto* const option :
       {resume,
        app.add_flag("--overwrite", out.overwrite, "Replace an earlier run in --out")
            ->excludes(resume),
        app.add_option("--save-every", out.save_every, "Seconds between checkpoints")
            ->check(within(0, 1e9))
            ->capture_default_str(),
        app.add_option("--stop-after", out.stop_after, "Save and stop at this step")
            ->check(within(1, 1e12))}) {
    is_incidental(option->needs(folder));
  }
  is_incidental(folder);
  is_incidental(app.get_option("--data"));  // The data may move; see DataDigest.
}

int run_program(int argc, char** argv, std::function<void(CLI::App&)> const& define,
                std::function<void(CLI::App const&)> const& run) noexcept {
  survive_closed_streams();
  try {
    return parse_and_run(argc, argv, define, run);
  } catch (std::bad_alloc const&) {
    std::cerr << "error: out of memory; use a smaller --batch or --size\n";
  } catch (std::exception const& error) {
    std::cerr << "error: " + std::string(error.what()) + '\n';
  }
  abort_all_processes(1);  // The others would wait for this one for ever.
  return 1;
}

}  // namespace examples
