#include "grassmann_classify/classify.hpp"
#include "support/backends.hpp"
#include "support/command_line.hpp"
#include "support/data.hpp"
#include "support/report.hpp"

int main(int argc, char** argv) {
  examples::CommonOptions common;
  examples::Classify program;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Trains a classifier that pools each feature map into its top singular subspace.");
    app.add_option("--backbone", "The feature extractor")
        ->check(CLI::IsMember({"small"}))
        ->default_str("small");
    app.add_option("--head", program.head, "Grassmann pooling, or fully connected layers")
        ->check(CLI::IsMember({"gp", "fc"}))
        ->capture_default_str();
    app.add_option("--channels", program.channels, "The channels that are pooled")
        ->check(examples::within(1, ccnn::small_backbone_channels))
        ->capture_default_str();
    app.add_option("--rank", program.rank, "The subspace's dimension")
        ->check(examples::within(1, 1e6))
        ->capture_default_str();
    examples::add_options(app, program.options);
    examples::add_options(app, common);
  };
  return examples::run_program(argc, argv, define, [&] {
    if (program.head == "gp" && program.rank >= program.channels) {
      throw CLI::ValidationError(
          "--rank",
          "the rank " + std::to_string(program.rank) + " must be under the " +
              std::to_string(program.channels) +
              " channels, or all images get the same subspace; lower it or raise --channels");
    }
    examples::Classify const defaults;
    if (program.head != "gp" &&
        (program.rank != defaults.rank || program.channels != defaults.channels)) {
      throw CLI::ValidationError("--rank and --channels", "only --head gp pools");
    }
    if (program.options.size.value_or(8) < 8) {
      throw CLI::ValidationError("--size", "the backbone needs at least 8 pixels");
    }
    program.data = examples::read_data(program.options,
                                       {.photo_size = 48, .photo_channels = 3, .idx_size = 28});
    examples::print(examples::report_of(examples::run_on_backend(program, common), program.data),
                    common);
  });
}
