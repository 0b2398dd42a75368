// Trains and tests a conditional CNN, or one of the networks that it is compared with. This is what
// ccnn_identify runs.
#pragma once

#include "ccnn/ccnn.hpp"
#include "ccnn/data/rotate.hpp"
#include "ccnn/recipes/detail/conditional_training.hpp"
#include "ccnn/recipes/models/all.hpp"
#include "ccnn/train/data_summary.hpp"
#include "ccnn/train/detail/settings.hpp"
#include "ccnn/train/reading.hpp"
#include "ccnn/train/trained_model.hpp"

namespace ccnn {
namespace detail {

inline Given model_settings(ConditionalOptions const& options) {
  Given given;
  given("depth", options.depth)("beta", options.beta);
  given("variance", options.variance, {"within_class", "total"});
  given("budget", options.budget)("soft", options.soft);
  given("leaves", options.leaves)("difference_decay", options.difference_decay);
  if (auto const& filters = options.filters)
    given("filters", text((*filters)[0], ',', (*filters)[1], ',', (*filters)[2]));
  return given;
}

inline void check_width(ConditionalOptions const& options) {
  for (Index const count : options.filters.value_or(std::array<Index, 3>{1, 1, 1})) {
    require<OptionError>(1 <= count && count <= 4096, "`filters`: each must be 1 to 4,096, not ",
                         count);
  }
  if (!options.leaves && !options.difference_decay) return;
  char const* const option = options.leaves ? "`leaves`" : "`difference_decay`";
  require<OptionError>(!options.depth, option, ": give this or `depth`, not both");
  require<OptionError>(options.training.recipe == Recipe::tuned && options.defaults_version != 1,
                       option, ": only for the tuned recipe; the paper's tree takes `depth`");
  int const leaves = options.leaves.value_or(2);
  require<OptionError>(2 <= leaves && leaves <= 256 && (leaves & (leaves - 1)) == 0,
                       "`leaves`: it must be a power of two from 2 to 256, not ", leaves);
  require_not_negative("difference_decay", options.difference_decay);
  require<OptionError>(!options.difference_decay || options.training.decay != 0,
                       "`difference_decay`: it multiplies `decay`, which is 0");
}

inline constexpr char const* defaults_note = "defaults version";

/// A checkpoint's options leave out those that were not given, so it goes on with its own defaults.
inline int defaults_version_for(ConditionalOptions const& options) {
  auto const checkpoint = Replacement(options.saving.folder).newest("checkpoint.safetensors");
  if (!options.saving.resume || !has_file(checkpoint))
    return options.defaults_version.value_or(latest_defaults_version);
  auto const notes = ModelFile(checkpoint).training_state().notes;
  double const saved = notes.contains(defaults_note) ? notes.at(defaults_note) : 1;
  require_of_file(saved == 1 || saved == latest_defaults_version, checkpoint,
                  "this run has version ", saved, " of the defaults; resume it with a newer ccnn");
  require_of_file(options.defaults_version.value_or(static_cast<int>(saved)) == saved, checkpoint,
                  "this run has version ", saved, " of the defaults; choose another folder");
  return static_cast<int>(saved);
}

}  // namespace detail

/// What a conditional training takes that depends on the backend.
template <Backend B>
struct ConditionalContext {
  Collective<B>* processes = nullptr;  ///< From make_collective(), to train on several.
  Table<ConditionalKind<B>> models = all_conditional_models<B>();
};

/// Throws an OptionError if the options do not fit together. Training checks this too.
inline void check_options(ConditionalOptions const& options,
                          Table<ConditionalInfo> const& models = conditional_descriptions()) {
  using detail::require;
  detail::check_training(options.training);
  models.require_options(options.model, detail::model_settings(options).settings());
  require<OptionError>(
      !options.variance || (options.training.recipe == Recipe::tuned && !options.pairs),
      "`variance`: only for the tuned recipe, and not for pairs");
  require<OptionError>(!options.pairs || !models[options.model].needs_views,
                       "`model`: the faces of a pair differ in view, so there is no ",
                       options.model);
  detail::require_not_negative("beta", options.beta);
  detail::check_width(options);
  int const version = options.defaults_version.value_or(1);
  require<OptionError>(1 <= version && version <= detail::latest_defaults_version,
                       "`defaults_version`: it must be 1 or 2, not ", version);
  require<OptionError>(!options.turn || options.defaults_version != 1,
                       "`turn`: version 1 of the defaults does not have it");
  double const budget = options.budget.value_or(1);
  require<OptionError>(0 < budget && budget <= 1, "`budget`: it must be over 0 and at most 1, not ",
                       budget);
  int const depth = options.depth.value_or(1);
  require<OptionError>(1 <= depth && depth <= 12, "`depth`: it must be 1 to 12, not ", depth);
  Index const size = image_format(options).size;
  Index const shift = options.shift.value_or(0);
  require<OptionError>(0 <= shift && 2 * shift <= size,
                       "`shift`: it must be at most half of `size`, and not negative");
  require<OptionError>(size >= 20, "`size`: the three convolution blocks need at least 20 pixels");
}

namespace detail {

/// A trial of ClassOffsets gives just its logits for the test split.
template <Backend B>
TrainedModel<B, ConditionalResult> fit_conditional(B& backend, Dataset const& data,
                                                   ImageFormat const& format,
                                                   ConditionalOptions options,
                                                   ConditionalContext<B> const& context,
                                                   Tensor<float, 2>* trial_logits) {
  require_format(data.train, format, options.pairs);
  require_read_as_given(data, format, options.data);
  options.data.size = format.size;
  check_options(options, context.models);
  auto const& kind = context.models[options.model];
  require(!kind.needs_views || !data.train.views.empty(), "`model` ", kind.name,
          " routes by view, and the data has none; add a view column, or rotate the images");
  if (wants_settings(options.saving)) {
    auto given = model_settings(options)(options.training, format);
    given("model", options.model)("shift", options.shift)("turn", options.turn);
    given.add_to(options.saving.settings);
    note_data(options.saving, data);
  }

  options.defaults_version = defaults_version_for(options);
  // The programs that wrote version 1 left their default depth out of a checkpoint's settings.
  if (options.defaults_version == 1 && options.depth == 3) options.saving.settings.erase("--depth");
  auto const plan = plan_for(options, kind, data);
  auto const trees =
      std::make_shared<Trees<B>>(Trees<B>{Forest<B>({.maximum = plan.pairs && plan.paper})});
  for (double const beta : plan.betas) {
    trees->models.push_back(kind.build({backend, context.processes, data, options, plan, beta}));
    trees->forest.add(std::move(trees->models.back().network));
  }
  plan.initialise(backend, trees->whole());

  ModelInfo const info{.classes = data.classes,
                       .format = format,
                       .pairs = plan.pairs,
                       .training_ids = data.training_ids};
  Trainer<B> trainer(backend, trees->whole(), info, options.saving, options.callbacks,
                     context.processes);
  ConditionalTraining<B> const training{backend, context.processes, data, plan, *trees};
  trainer.note(defaults_note) = *options.defaults_version;
  trees->use(data.train);
  ConditionalResult result;
  trainer.run(training.stages(), [&](TrainingResult const& trained, ModelInfo& saved) {
    trees->finish();
    if (trial_logits != nullptr) {
      *trial_logits = training.describe_split(trees->whole(), data.test).logits;
      return;
    }
    auto const trial = [&](Dataset const& part) {
      Tensor<float, 2> logits;
      fit_conditional(backend, part, format, for_a_trial(options), context, &logits);
      return logits;
    };
    if (plan.balance && !plan.pairs && data.gallery.size() == 0)
      training.add({data, trial, options.callbacks, context.processes});
    result = {trained};
    result.parameters = trees->whole().parameters().element_count();
    result.defaults_version = *options.defaults_version;
    training.test(result, saved);
  });
  trees->use({});  // No other image is to be routed by a test image's view.
  return {backend, {trees, &trees->whole()}, trainer.info(), std::move(result)};
}

}  // namespace detail

/// On images in memory, which are in `format`. If the data has a gallery, each test image gets the
/// label of the gallery's image whose embedding is nearest.
template <Backend B>
[[nodiscard]] TrainedModel<B, ConditionalResult> train_conditional(
    B& backend, Dataset const& data, ImageFormat const& format, ConditionalOptions options = {},
    ConditionalContext<B> const& context = {}) {
  return detail::fit_conditional(backend, data, format, std::move(options), context, nullptr);
}

/// On class folders, a CSV manifest, IDX files or a published data set; see docs/data.md.
template <Backend B>
[[nodiscard]] TrainedModel<B, ConditionalResult> train_conditional(
    B& backend, std::filesystem::path const& data, ConditionalOptions const& options = {},
    ConditionalContext<B> const& context = {}) {
  check_options(options, context.models);
  detail::require<OptionError>(!options.pairs,
                               "`pairs`: read them with read_pairs(), and see cross_validate()");
  auto const format = detail::format_to_resume(image_format(options), options.saving);
  auto images = detail::announced(
      read_dataset(data,
                   dataset_options(options.data, format, options.training.seed, options.saving),
                   options.manifest),
      options.callbacks, context.processes);
  if (options.turn) rotate_at_random(images, options.training.seed);
  return train_conditional(backend, images, format, options, context);
}

}  // namespace ccnn
