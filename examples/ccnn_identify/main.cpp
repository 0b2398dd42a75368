#include "ccnn_identify/identify.hpp"
#include "support/backends.hpp"
#include "support/command_line.hpp"
#include "support/data.hpp"
#include "support/report.hpp"

int main(int argc, char** argv) {
  examples::CommonOptions common;
  examples::Identify program;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Trains a conditional CNN, whose tree routes each image through its own kernels.");
    app.add_option("--model", program.model_name, "The tree, one branch of it, or a wider network")
        ->check(CLI::IsMember({"ccnn", "cnn20", "cnn40"}))
        ->capture_default_str();
    app.add_option("--recipe", program.recipe,
                   "Grow the tree from a trained branch, or follow the paper")
        ->check(CLI::IsMember({"tuned", "paper"}))
        ->capture_default_str();
    app.add_option("--depth", program.depth, "The tree's levels; it has 2^(depth-1) leaves")
        ->check(examples::within(1, 12))
        ->capture_default_str();
    app.add_option("--beta", program.beta, "The weight of the node losses [tuned 0, paper 5]")
        ->check(examples::within(0, 1e6));
    examples::add_options(app, program.options);
    examples::add_options(app, common);
  };
  return examples::run_program(argc, argv, define, [&] {
    if (program.options.size.value_or(32) < 20) {
      throw CLI::ValidationError("--size", "the three convolution blocks need at least 20 pixels");
    }
    if (program.model_name != "ccnn" && (program.depth != 3 || program.beta)) {
      throw CLI::ValidationError("--depth and --beta", "only --model ccnn has a tree");
    }
    program.data = examples::read_data(program.options,
                                       {.photo_size = 32, .photo_channels = 1, .idx_size = 32});
    auto const result = examples::run_on_backend(program, common);
    auto report = examples::report_of(result.training, program.data);
    report["leaf_share"] = result.leaf_share;
    examples::print(report, common);
  });
}
