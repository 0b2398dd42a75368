#include "conditional/front_end.hpp"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

#include "ccnn/eval/statistics.hpp"
#include "ccnn/io/detail/file.hpp"
#include "conditional/train.hpp"
#include "support/backends.hpp"
#include "support/processes.hpp"

namespace examples {
namespace {

/// A block of 6×6 test images for each leaf, four blocks to a row, drawn at random from the leaf.
void write_mosaic(std::filesystem::path const& path, ccnn::ImageSet const& set, Index channels,
                  std::vector<int> const& leaf_of, Index leaves) {
  constexpr Index tiles = 6;
  constexpr Index gap = 6;
  constexpr Index most_leaves = 64;
  Index const step =
      ccnn::detail::divide_up(set.image_shape()[0], 64);  // Large images are thinned.
  Index const side = set.image_shape()[0] / step;
  Index const block = tiles * side + gap;
  leaves = std::min(leaves, most_leaves);
  ccnn::Tensor<std::uint8_t, 3> sheet({ccnn::detail::divide_up(leaves, 4) * block - gap,
                                       std::min<Index>(leaves, 4) * block - gap, channels});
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
  ccnn::detail::replace_file(path, [&](std::ostream& stream) {
    auto const write = [](void* target, void* bytes, int count) {
      static_cast<std::ostream*>(target)->write(static_cast<char const*>(bytes), count);
    };
    stbi_write_png_to_func(write, &stream, static_cast<int>(sheet.extent(1)),
                           static_cast<int>(sheet.extent(0)), static_cast<int>(channels),
                           sheet.data(), 0);
  });
}

}  // namespace

void add_options(CLI::App& app, Experiment& experiment) {
  ModelOptions& model = experiment.model;
  app.add_option("--model", model.model,
                 "ccnn: the tree; forest: three; gated: a gate on each kernel; cnn20: one branch; "
                 "cnn40: all the tree's kernels in one network; tree: splits first, then frozen; "
                 "cluster: k-means on LBP; oracle: routed by the true view")
      ->check(
          CLI::IsMember({"ccnn", "cnn20", "cnn40", "tree", "cluster", "forest", "gated", "oracle"}))
      ->capture_default_str();
  app.add_option("--recipe", model.recipe,
                 "Grow the tree from a trained branch, or follow the paper")
      ->check(CLI::IsMember({"tuned", "paper"}))
      ->capture_default_str();
  app.add_option("--depth", model.depth, "The tree's levels; it has 2^(depth-1) leaves")
      ->check(within(1, 12))
      ->capture_default_str();
  app.add_option("--beta", model.beta,
                 "The weight of the node losses [tuned 0; paper 5, for pairs 1]")
      ->check(within(0, 1e6));
  app.add_option("--split", model.split, "The variance that a grown tree's splits follow")
      ->check(CLI::IsMember({"total", "within-class"}))
      ->capture_default_str();
  app.add_option("--shift", model.shift, "Jitter each training image by up to this many pixels")
      ->check(within(0, 4096));
  app.add_option("--budget", model.budget, "The share of a gated model's kernels to have on")
      ->check(within(0.01, 1))
      ->capture_default_str();
  app.add_flag("--soft", model.soft, "Weigh a gated model's kernels instead of switching them");
  add_options(app, experiment.options);
}

void check_options(CLI::App const& app, Experiment& experiment) {
  auto const only_for = [&](char const* option, std::vector<std::string> const& models) {
    if (app.count(option) > 0 &&
        std::count(models.begin(), models.end(), experiment.model.model) == 0)
      throw CLI::ValidationError(option, "only for --model " + CLI::detail::join(models, ", "));
  };
  only_for("--depth", {"ccnn", "tree", "cluster", "forest", "oracle"});
  only_for("--beta", {"ccnn", "tree", "forest"});
  only_for("--split", {"ccnn", "forest"});
  only_for("--budget", {"gated"});
  only_for("--soft", {"gated"});
  if (app.count("--split") > 0 && (experiment.model.recipe == "paper" || experiment.pairs))
    throw CLI::ValidationError("--split", "only for ccnn_identify's tuned recipe");
  if (experiment.pairs && experiment.model.model == "oracle")
    throw CLI::ValidationError("--model",
                               "the faces of a pair differ in view, so there is no oracle");
  if (2 * experiment.model.shift.value_or(0) > experiment.options.size.value_or(32))
    throw CLI::ValidationError("--shift", "it must be at most half of --size");
  if (experiment.options.size.value_or(32) < 20)
    throw CLI::ValidationError("--size", "the three convolution blocks need at least 20 pixels");
  experiment.options.out.settings = settings_of(app);
}

Outcome run_experiment(Experiment const& experiment, CommonOptions const& common) {
  return run_on_backend(TrainConditional{experiment}, common);
}

void report_routing(Report& report, Experiment const& experiment, Outcome const& outcome) {
  ccnn::Description const& test = outcome.whole.test;
  ccnn::ImageSet const& set = experiment.data.test;
  auto const count = static_cast<double>(set.size());
  report["ms_per_image"] = outcome.ms_per_image;
  bool const routed = test.leaves.extent(1) > 0;
  std::vector<double> shares(routed ? std::size_t{1} << (experiment.model.depth - 1) : 1);
  std::vector<int> leaf_of;
  for (Index n = 0; n < set.size(); ++n)
    ++shares.data()[leaf_of.emplace_back(routed ? static_cast<int>(test.leaves(n, 0)) : 0)];
  for (double& share : shares) share /= count;
  report["leaf_share"] = shares;
  for (Index block = 0; block < test.gate_share.extent(1) / (experiment.pairs ? 2 : 1); ++block) {
    double sum = 0;
    for (Index n = 0; n < set.size(); ++n) sum += test.gate_share(n, block);
    report["gate_share"].push_back(sum / count);
  }
  if (!routed) return;
  if (!set.views.empty())
    report["leaf_view_information"] = ccnn::normalised_mutual_information(leaf_of, set.views);
  if (!experiment.options.out.folder.empty() && is_first_process()) {
    write_mosaic(experiment.options.out.folder / "leaves.png", set, experiment.format.channels,
                 leaf_of, std::ssize(shares));
  }
}

}  // namespace examples
