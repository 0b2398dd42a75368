#include "support/command_line.hpp"

#include <iostream>
#include <new>
#include <sstream>

namespace examples {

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
  app.add_flag("--json", options.json, "Print the report as one JSON object");
}

void add_options(CLI::App& app, TrainingOptions& options) {
  app.add_option("--data", options.data,
                 "Class folders, a CSV manifest, or IDX files [Fashion-MNIST]");
  app.add_option("--size", options.size, "The side that images are resized to")
      ->check(within(1, 4096));
  app.add_option("--crop", options.crop, "The share of the centre to keep")
      ->check(within(0.01, 1))
      ->capture_default_str();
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
}

int run_program(int argc, char** argv, std::function<void(CLI::App&)> const& define,
                std::function<void()> const& run) noexcept {
  try {
    CLI::App app;
    define(app);
    try {
      app.parse(argc, argv);
      run();
    } catch (CLI::Error const& error) {
      return app.exit(error) == 0 ? 0 : 2;
    }
    if (std::cout.flush()) return 0;
    std::cerr << "error: the report could not be written to standard output\n";
  } catch (std::bad_alloc const&) {
    std::cerr << "error: out of memory; use a smaller --batch or --size\n";
  } catch (std::exception const& error) {
    std::cerr << "error: " << error.what() << '\n';
  }
  return 1;
}

}  // namespace examples
