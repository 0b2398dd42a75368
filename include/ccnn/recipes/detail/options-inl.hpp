// Describes and checks the conditional models' options.
#pragma once

#include "ccnn/recipes/conditional.hpp"

namespace ccnn::detail {

CCNN_API OptionList options_of(ConditionalOptions& options, Table<ConditionalInfo> const& models) {
  bool const pairs = options.pairs;
  OptionList list;
  list.add("model", options.model, "The network to train",
           {.choices = models.names(), .usual = "ccnn"});
  list.add(
      "leaves", options.leaves,
      "The tree's leaves, a power of two. Each node is a shared layer plus its\nown difference.",
      {.range = Range{2, 256},
       .usual = text("16; for under 1,000 ", pairs ? "pairs" : "images", ", 4"),
       .excludes = "depth",
       .only_for = "tuned"});
  list.add("difference_decay", options.difference_decay,
           "The differences decay this many times as fast as other weights",
           {.range = Range{0, 1e6},
            .usual = "1; with --norm none, 1 or 300",
            .excludes = "depth",
            .only_for = "tuned"});
  list.add("depth", options.depth,
           "Train the paper's form of tree, with this many levels. Each level after the\nfirst "
           "doubles the leaves, and the nodes share nothing.",
           {.range = Range{1, 12}});
  list.add("filters", options.filters, "The filters in a node of each of the three convolutions",
           {.range = Range{1, 4096}});
  list.add("beta", options.beta,
           "The weight of the loss that pushes each node's images into two groups",
           {.range = Range{0, 1e6}});
  list.add("variance", options.variance,
           "Divide a node's images where they vary most overall, or most within a class",
           {.choices = {"within-class", "total"},
            .usual = "within-class",
            .only_for = "tuned classes",
            .flag = "--split"})
      .group = pairs ? "" : list.group;
  list.add("grow_after", options.grow_after,
           "Train one branch for this fraction of the steps, and then grow the tree",
           {.range = Range{0, 1, false, true},
            .usual = "0.25; with --norm none, 0.1 or 0.25",
            .only_for = "tuned"});
  list.add("route_noise", options.route_noise,
           "In training, blur any split by this many of its standard deviations, so that an\n"
           "image near it trains both sides",
           {.range = Range{0, 10}, .usual = "0.3; with --norm none, 0", .only_for = "tuned"});
  list.add("norm", options.norm,
           "Train with batch norm, which then folds into the filters. Without it, the other\n"
           "defaults are more cautious; see docs/programs.md.",
           {.choices = {"none", "batch"},
            .usual = "batch; for a --batch under 16, none",
            .only_for = "tuned"});
  list.add("loss", options.loss,
           "Score an embedding by its cosines, which suits comparing images, or by a linear layer",
           {.choices = {"cosine", "softmax"}, .usual = "cosine", .only_for = "tuned"});
  list.add(
      "exposure", options.exposure,
      "Let an image's brightness and contrast tell its class, or standardise each image and\n"
      "relight it in --jitter. Ignore them for faces, or if the light changes between sittings.",
      {.choices = {"keep", "ignore"},
       .usual = pairs ? "ignore" : "keep; with a gallery, ignore",
       .only_for = "tuned"});
  list.add(
      "mirror", options.mirror,
      text("If a mirror image keeps its label, flip the training images at random",
           pairs ? "; pairs take no split"
                 : ", or split the\nimages by the way they face and mirror one side"),
      {.choices = {"none", "flip", "split"},
       .usual = pairs
                    ? "flip"
                    : "none; with a gallery whose labels bear it, flip, or for the wide tree split",
       .only_for = "tuned"});
  list.add("jitter", options.jitter,
           "Zoom and tilt each training image at random, with this strength",
           {.range = Range{0, 1},
            .usual = pairs ? "0" : "1 with batch norm and under 20,000 images, else 0",
            .only_for = "tuned"});
  list.add("budget", options.budget, "The fraction of the filters to have on",
           {.range = Range{0, 1, true}, .usual = "0.5"});
  list.add("soft", options.soft, "Weigh each filter from 0 to 1, and do not switch it on or off");
  list.add("shift", options.shift, "Move each training image at random by up to this many pixels",
           {.range = Range{0, 4096},
            .usual = text(
                pairs ? "1/32 of --size"
                      : "1/16 of --size for under 20,000 images, else 1/32 with a gallery, else 0",
                "; in the paper's recipe 0")});
  list.explain(models);
  add_run_options(
      list, RunOptions::of(options),
      {{"size", "32"},
       {"crop", pairs ? "0.7" : "1"},
       {"colour", "grey"},
       {"epochs", text(pairs ? "6" : "6, or 10 with --rotate",
                       ", but at least 2,000 steps; in the paper's recipe 20 and 1,500")},
       {"batch", "128; in the paper's recipe 1,000"},
       {"rate", "0.01; in the paper's recipe 0.3, or less for a smaller batch"},
       {"decay", "600 / the steps, but at most 0.3; in the paper's recipe 0.0005"},
       {"dropout", text("0; in the paper's recipe ", pairs ? 0.2 : 0.5)}});
  list.group = pairs ? "" : "Data";
  list.add("turn", options.turn,
           "Turn each image by a random multiple of 90 degrees, and report accuracy by angle.\nA "
           "training image gets a new turn in each epoch.",
           {.flag = "--rotate"});
  if (!pairs) add_manifest_options(list, options.manifest);
  return list;
}

CCNN_API void check_options(ConditionalOptions options, Table<ConditionalInfo> const& models) {
  auto const list = options_of(options, models);
  models.require_options(options.model, list.given_for("model"));
  list.check();
  if (options.training.recipe == Recipe::paper) list.refuse("tuned", "only for the tuned recipe");
  if (options.pairs) list.refuse("classes", "only for ccnn_identify, and not for pairs");
  require<OptionError>(!options.pairs || !models[options.model].needs_views,
                       "`model`: the faces of a pair differ in view, so there is no ",
                       options.model);
  require<OptionError>(!options.pairs || options.mirror != Mirror::split,
                       "`mirror`: pairs take none or flip");
  require<OptionError>(std::has_single_bit(static_cast<unsigned>(options.leaves.value_or(2))),
                       "`leaves`: it must be a power of two, not ", options.leaves.value_or(2));
  require<OptionError>(!options.difference_decay || options.training.decay != 0,
                       "`difference_decay`: it multiplies `decay`, which is 0");
  Index const size = image_format(options).size;
  require<OptionError>(2 * options.shift.value_or(0) <= size,
                       "`shift`: it must be at most half of `size`");
  require<OptionError>(size >= 20, "`size`: the three convolution blocks need at least 20 pixels");
}

}  // namespace ccnn::detail
