// The command line of grassmann::train_classifier().
#include <sstream>

#include "ccnn/io/files/detail/replacement.hpp"
#include "entry_points.hpp"
#include "grassmann/recipes/export_files.hpp"
#include "grassmann_classify/runs.hpp"
#include "support/command_line.hpp"
#include "support/report.hpp"

namespace tools {
namespace {

using grassmann::ClassifyChoices;
using grassmann::ClassifyOptions;
using grassmann::Start;

/// Each name with its value, over the kinds of which value_of() says anything.
std::string for_each_kind(auto const& table, auto const& value_of) {
  std::ostringstream words;
  for (char const* gap = ""; auto const& kind : table) {
    std::ostringstream value;
    value << value_of(kind);
    if (!value.str().empty()) words << std::exchange(gap, ", ") << kind.name << ' ' << value.str();
  }
  return words.str();
}

void add_model_options(CLI::App& app, ClassifyOptions& options, ClassifyChoices const& choices) {
  std::string backbones = "The network that turns an image into a feature map";
  for (auto const& kind : choices.backbones) {
    backbones += kind.is_pretrained()
                     ? "\n  a safetensors file of " + kind.summary + ", as ./run weights fetches"
                     : "\n  " + kind.name + ": " + kind.summary + ", trained from scratch";
  }
  is_incidental(app.add_option("--backbone", options.backbone, backbones)->capture_default_str());

  auto& head = options.head;
  auto const help = [&](char const* option, char const* words) {
    return option_help(words, choices.heads, option);
  };
  app.add_option(
         "--head", head.name,
         kinds_help("What turns the feature map into a score for each class", choices.heads))
      ->check(CLI::IsMember(choices.heads.names()))
      ->capture_default_str();
  app.add_option("--channels", head.channels,
                 help("channels", "Reduce the map to this many channels before pooling"))
      ->check(within(1, 16384));
  app.add_option("--rank", head.rank, help("rank", "The dimension of each class's subspace"))
      ->check(within(1, 16384));
  using enum grassmann::ChannelReduction;
  add_choice<grassmann::ChannelReduction>(
      app, "--reduction", head.reduction, {{"projection", projection}, {"conv", conv}},
      help("reduction", "Reduce the channels by an orthonormal projection, or a 1x1 convolution"));
  app.add_option("--scale", head.scale, help("scale", "Multiply the scores by this"))
      ->check(within(1e-3, 1e4));
  app.add_option("--sketch", head.sketch, help("sketch", "The number of features to pool into"))
      ->check(within(1, 1 << 20));
}

CLI::Option* add_gibibytes(CLI::App& app, char const* name, auto& bytes, char const* help) {
  auto const set = [&bytes](double given) { bytes = static_cast<Index>(given * 0x1p30); };
  return app.add_option_function<double>(name, set, help)->check(within(0, 1e9));
}

void prune(std::filesystem::path const& folder, Index limit, CommonOptions const& common) {
  auto const pruned = ccnn::prune_cache(folder, limit);
  print({{"cache", folder.string()},
         {"removed_bytes", pruned.removed_bytes},
         {"kept_bytes", pruned.kept_bytes}},
        common);
}

void add_pretrained_options(CLI::App& app, ClassifyOptions& options,
                            ClassifyChoices const& choices) {
  auto const help = [&](char const* option, char const* words) {
    return option_help(words, choices.heads, option);
  };
  app.option_defaults()->group("With a pretrained backbone");
  app.add_option("--layer", options.layer,
                 "The backbone's layer whose output is pooled\n  default: " +
                     for_each_kind(choices.backbones, [](auto const& kind) { return kind.layer; }));
  add_choice<Start>(app, "--projection-start", options.head.projection_start,
                    {{"pca", Start::from_data}, {"random", Start::random}},
                    help("projection_start",
                         "Start the projection at the maps' principal components, or at random"));
  add_choice<Start>(app, "--classifier-start", options.head.classifier_start,
                    {{"centres", Start::from_data}, {"random", Start::random}},
                    help("classifier_start",
                         "Start each class at the mean of its images' subspaces, or at random"));
  app.add_flag("--fixed-projection", options.head.fixed_projection,
               help("fixed_projection",
                    "Do not train the reduction, so that pooled features can be cached"));
  auto* const finetune =
      app.add_flag("--finetune", options.finetune,
                   "After the head has trained, train the backbone's last layers too");
  app.add_option("--finetune-epochs", options.finetune_epochs,
                 "Fine-tune for this many passes over the images")
      ->check(within(1, 1e6))
      ->default_str(std::to_string(grassmann::usual_finetune_epochs))
      ->needs(finetune);
  app.add_option(
         "--finetune-from", options.finetune_from,
         "The backbone's first layer to train; those before it are cached\n  default: " +
             for_each_kind(choices.backbones, [](auto const& kind) { return kind.finetune_from; }))
      ->needs(finetune);
  app.add_option("--finetune-rate", options.finetune_rate,
                 "The backbone's highest learning rate in fine-tuning\n"
                 "  default: 0.0005, or in the paper's recipe 0.001; less for a batch under 32")
      ->check(within(0, 1e3))
      ->needs(finetune);
  is_incidental(app.add_option("--cache", options.cache.folder,
                               "A folder to keep the frozen backbone's feature maps in\n"
                               "  default: ~/.cache/ccnn"));
  is_incidental(
      add_gibibytes(app, "--cache-limit", options.cache.limit,
                    "Keep that folder within this many GiB, by deleting the maps that were used\n"
                    "longest ago. Those that this run needs are kept in any case."))
      ->default_str(std::to_string(options.cache.limit >> 30));
  is_incidental(app.add_option(
      "--export", options.export_to,
      help("export_to", "A folder to write the test images' distances and singular values to")));
}

ccnn::Settings defaults_in_words(ClassifyChoices const& choices) {
  return {
      {"data", "Fashion-MNIST"},
      {"size", "by backbone, " +
                   for_each_kind(choices.backbones, [](auto const& kind) { return kind.size; }) +
                   "; for Fashion-MNIST 28"},
      {"crop", "by backbone, " +
                   for_each_kind(choices.backbones, [](auto const& kind) { return kind.crop; })},
      {"colour", "rgb; for Fashion-MNIST grey"},
      {"epochs",
       "from scratch 3, but at least 1,000 steps; if pretrained at least 300 steps,\n  and by "
       "head " +
           for_each_kind(choices.heads, [](auto const& kind) { return kind.epochs; })},
      {"batch", "from scratch 64; if pretrained 32"},
      {"rate", "in the paper's recipe 0.1; else from scratch 0.004, and if pretrained by head\n  " +
                   for_each_kind(choices.heads, [](auto const& kind) { return kind.rate; }) +
                   "; fc on a class token 0.02"},
      {"decay", "0; in the paper's recipe 0.0001"},
      {"dropout", "0"}};
}

void add_map_options(CLI::App& app, grassmann::MapOptions& maps) {
  app.option_defaults()->group("With feature maps or tokens, as an npy file in --data");
  is_incidental(
      app.add_option("--labels", maps.labels,
                     "A label for each map: one to a line, or a CSV file with the column label\n"
                     "and optionally split"))
      ->needs("--data");
  add_layout_option(app, maps.layout);
  app.add_flag("--class-token", maps.has_class_token,
               "The first position is a transformer's class token, for the heads fc and gp to use");
}

/// A checkpoint always notes the length of fine-tuning, except for one from when that was 3 by
/// default, which leaves a 3 out.
void note_finetune_epochs(ClassifyOptions& options) {
  if (!options.finetune) return;
  std::string const flag = "--finetune-epochs";
  auto& saving = options.saving;
  auto const checkpoint = ccnn::Replacement(saving.folder).newest("checkpoint.safetensors");
  if (saving.resume && exists(checkpoint) && options.finetune_epochs.value_or(3) == 3 &&
      !ccnn::ModelFile(checkpoint).training_state().settings.contains(flag)) {
    options.finetune_epochs = 3;
    saving.settings.erase(flag);
  } else {
    saving.settings.emplace(flag, std::to_string(grassmann::usual_finetune_epochs));
  }
}

Files files_of(ClassifyOptions const& options) {
  Files files{.inputs = {options.maps.labels},
              .folders = {options.cache.folder, options.export_to}};
  if (is_pretrained(options)) files.inputs.emplace_back(options.backbone);
  if (options.export_to.empty()) return files;
  auto const exported = grassmann::ExportFiles(options.export_to);
  files.outputs = {exported.distances, exported.singular_values, exported.labels};
  return files;
}

struct ExtendArguments {
  std::filesystem::path model;
  double bias = 0;
};

void add_extend_options(CLI::App& app, ExtendArguments& arguments) {
  app.option_defaults()->group("Adding classes");
  auto* const model =
      app.add_option(
             "--extend", arguments.model,
             "Train nothing, and add the classes of --data to this model, whose head is gp\n"
             "or fc. A few images of each will do, and no old image is needed.")
          ->needs("--data", "--out");
  app.add_option("--extend-bias", arguments.bias,
                 "Add this to the new classes' logits. Over 0, they are chosen more often.")
      ->check(within(-1e6, 1e6))
      ->capture_default_str()
      ->needs(model);
}

/// The model fixes all the rest.
void require_only_options_to_extend(CLI::App const& app) {
  refuse_all_but(
      app,
      {"Adding classes", "For a CSV manifest", "--data", "--out", "--overwrite", "--labels",
       "--channels-last", "--channels-first", "--skip-bad-images", "--cache", "--cache-limit"},
      "not with --extend, which trains nothing");
}

}  // namespace

int run_grassmann_classify(int argc, char** argv) {
  CommonOptions common;
  DataSource source;
  ClassifyOptions options;
  std::optional<Index> prune_to;
  ExtendArguments extension;
  auto const training = TrainingOptions::of(source, options);
  auto const define = [&](CLI::App& app) {
    app.description(
        "Trains an image classifier. A backbone turns each image into a feature map, and a head\n"
        "pools that map and scores it. For photographs, give a pretrained --backbone.");
    ClassifyChoices const choices;
    add_model_options(app, options, choices);
    add_options(app, training, defaults_in_words(choices));
    add_pretrained_options(app, options, choices);
    add_gibibytes(app, "--prune-cache", prune_to,
                  "Train nothing, and just cut the cache down to this many GiB")
        ->excludes("--data", "--out", "--backbone", "--cache-limit");
    add_map_options(app, options.maps);
    add_extend_options(app, extension);
    add_options(app, common);
  };
  return run_program(argc, argv, define, [&](CLI::App const& app) {
    auto const& cache = options.cache.folder;
    if (prune_to)
      return prune(cache.empty() ? ccnn::default_cache_folder() : cache, *prune_to, common);
    bool const extends = app.count("--extend") > 0;
    if (extends) {
      require_only_options_to_extend(app);
    } else {
      check_options(options);
    }
    prepare_training(app, training);
    note_finetune_epochs(options);
    source.other_files = files_of(options);
    options.cache.readers = common.readers();
    if (extends) return extend(extension.model, extension.bias, training, options, common);
    classify(training, options, common);
  });
}

}  // namespace tools
