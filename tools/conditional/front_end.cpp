#include "conditional/front_end.hpp"

#include "ccnn/io/files/detail/folders.hpp"
#include "ccnn/io/images/detail/encode.hpp"
#include "ccnn/recipes/models/all.hpp"
#include "support/processes.hpp"

namespace tools {
namespace {

/// A block of 6×6 test images for each leaf, four blocks to a row, drawn at random from the leaf.
void write_mosaic(std::filesystem::path const& path, ccnn::ImageSet const& set, Index channels,
                  std::vector<int> const& leaf_of, Index leaves) {
  constexpr Index tiles = 6;
  constexpr Index gap = 6;
  constexpr Index most_leaves = 64;
  Index const step = (set.image_shape()[0] + 63) / 64;  // Large images are thinned.
  Index const side = set.image_shape()[0] / step;
  Index const block = tiles * side + gap;
  leaves = std::min(leaves, most_leaves);
  ccnn::Tensor<std::uint8_t, 3> sheet(
      {(leaves + 3) / 4 * block - gap, std::min<Index>(leaves, 4) * block - gap, channels});
  std::fill_n(sheet.data(), sheet.size(), 255);
  auto order = ccnn::Selection::all(set.size()).rows;
  ccnn::Random().shuffle(std::span(order));
  Index filled[most_leaves]{};
  for (Index const n : order) {
    Index const leaf = leaf_of.data()[n];
    if (leaf >= leaves || filled[leaf] == tiles * tiles) continue;
    Index const top = leaf / 4 * block + filled[leaf] / tiles * side;
    Index const left = leaf % 4 * block + filled[leaf]++ % tiles * side;
    for (Index y = 0; y < side; ++y) {
      for (Index x = 0; x < side; ++x)
        std::copy_n(&set.pixels(n, y * step, x * step, 0), channels, &sheet(top + y, left + x, 0));
    }
  }
  ccnn::write_file(path, [&](std::ostream& stream) { stream << ccnn::encode_png(sheet); });
}

}  // namespace

void add_options(CLI::App& app, DataSource& source, ccnn::ConditionalOptions& options) {
  auto const models = ccnn::conditional_descriptions();
  auto const help = [&](char const* option, char const* words) {
    return option_help(words, models, option);
  };
  app.add_option("--model", options.model, kinds_help("The network to train", models))
      ->check(CLI::IsMember(models.names()))
      ->capture_default_str();
  app.add_option(
         "--leaves", options.leaves,
         help("leaves",
              "The tree's leaves, a power of two. Each node is a shared layer plus its\n"
              "own difference.\n  default: 16; for pairs, a gallery or under 1,000 images, 4"))
      ->check(within(2, 256));
  app.add_option("--difference-decay", options.difference_decay,
                 help("difference_decay",
                      "The differences decay this many times as fast as other weights\n"
                      "  default: 1; for pairs, a gallery or under 1,000 images, 300"))
      ->check(within(0, 1e6));
  app.add_option(
         "--depth", options.depth,
         help("depth",
              "Train the paper's form of tree, with this many levels. Each level after the\n"
              "first doubles the leaves, and the nodes share nothing."))
      ->check(within(1, 12));
  app.add_option("--filters", options.filters,
                 help("filters", "The filters in a node of each of the three convolutions"))
      ->delimiter(',')
      ->check(within(1, 4096))
      ->type_name("N,N,N");
  app.add_option(
         "--beta", options.beta,
         help("beta", "The weight of the loss that pushes each node's images into two groups"))
      ->check(within(0, 1e6));
  add_choice<ccnn::Variance>(
      app, "--split", options.variance,
      {{"total", ccnn::Variance::total}, {"within-class", ccnn::Variance::within_class}},
      help("variance",
           "Divide a node's images where they vary most overall, or most within a class"))
      ->default_str("within-class")
      ->group(options.pairs ? "" : "Options");
  app.add_option("--budget", options.budget,
                 help("budget", "The fraction of the filters to have on"))
      ->check(within(0.01, 1))
      ->default_str("0.5");
  app.add_flag("--soft", options.soft,
               help("soft", "Weigh each filter from 0 to 1, and do not switch it on or off"));
  app.add_option(
         "--shift", options.shift,
         std::string("Move each training image at random by up to this many pixels\n  default: ") +
             (options.pairs ? "1/32 of --size" : "1/16 of --size for under 20,000 images, else 0") +
             "; in the paper's recipe 0")
      ->check(within(0, 4096));

  ccnn::Settings defaults{
      {"data", "Fashion-MNIST"},
      {"size", "32"},
      {"crop", "1"},
      {"colour", "grey"},
      {"epochs", "10, but at least 2,000 steps; in the paper's recipe 20 and 1,500"},
      {"batch", "128; in the paper's recipe 1,000"},
      {"rate", "0.003; in the paper's recipe 0.3, or less for a smaller batch"},
      {"decay", "0.05; in the paper's recipe 0.0005"},
      {"dropout", "0.2 for under 20,000 images, else 0; in the paper's recipe 0.5"}};
  if (options.pairs) {
    defaults["crop"] = "0.7";
    defaults["rate"].replace(0, 5, "0.001");
    defaults["dropout"] = "0.2";
  }
  add_options(app, TrainingOptions::of(source, options), defaults, !options.pairs);
}

void report_routing(Report& report, ccnn::ConditionalResult const& result) {
  if (result.test_guesses.empty()) return;
  ccnn::Routing const& routing = result.routing;
  report["ms_per_image"] = result.ms_per_image;
  report["leaf_share"] = routing.leaf_fractions;
  if (!routing.gate_fractions.empty()) report["gate_share"] = routing.gate_fractions;
  if (routing.leaf_view_information)
    report["leaf_view_information"] = *routing.leaf_view_information;
}

void draw_leaves(std::filesystem::path const& folder, ccnn::ImageSet const& test,
                 ccnn::ImageFormat const& format, ccnn::Routing const& routing) {
  if (folder.empty() || routing.leaf_of.empty() || !is_first_process()) return;
  write_mosaic(folder / "leaves.png", test, format.channels, routing.leaf_of,
               std::ssize(routing.leaf_fractions));
}

}  // namespace tools
