// The command line of grassmann::train_classifier().
#include <sstream>

#include "entry_points.hpp"
#include "grassmann_classify/train.hpp"
#include "support/backends.hpp"
#include "support/command_line.hpp"
#include "support/data.hpp"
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
  auto* const finetune = app.add_flag("--finetune", options.finetune,
                                      "After the head has trained, train the backbone too");
  app.add_option("--finetune-epochs", options.finetune_epochs,
                 "Fine-tune for this many passes over the images")
      ->check(within(1, 1e6))
      ->default_str("3")
      ->needs(finetune);
  app.add_option("--finetune-rate", options.finetune_rate,
                 "The first learning rate of fine-tuning\n"
                 "  default: 0.0001, or in the paper's recipe 0.001; less for a batch under 16")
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
      {"crop", "1"},
      {"colour", "rgb; for Fashion-MNIST grey"},
      {"epochs",
       "from scratch 3, but at least 1,000 steps; if pretrained at least 300 steps,\n  and by "
       "head " +
           for_each_kind(choices.heads, [](auto const& kind) { return kind.epochs; })},
      {"batch", "from scratch 64; if pretrained 32"},
      {"rate", "in the paper's recipe 0.1; else from scratch 0.004, and if pretrained by head\n  " +
                   for_each_kind(choices.heads, [](auto const& kind) { return kind.rate; })},
      {"decay", "0; in the paper's recipe 0.0001"},
      {"dropout", "0"}};
}

void classify(TrainingOptions const& training, ClassifyOptions const& options,
              CommonOptions const& common) {
  auto const train = [&](auto const& program) {
    auto const result = run_on_backend(program, common);
    auto report = report_of(result, program.data);
    if (result.frozen_accuracy) report["frozen_accuracy"] = *result.frozen_accuracy;
    report["features"] = result.features;
    report["head_parameters"] = result.head_parameters;
    report["head_macs_per_image"] = result.head_multiply_adds;
    publish(report, result, training, common);
  };
  bool const pretrained = is_pretrained(options);
  if (pretrained && !training.source.path)
    throw CLI::ValidationError("--backbone", "a pretrained backbone needs --data with image files");
  auto const format = image_format(options, data_path(training.source));
  if (!pretrained) return train(FromScratch{read_data(training, format), format, options});
  auto const data = list_data(training, format);
  train(Pretrained{data, *open_images(data.paths, format, data.ids), format, options});
}

}  // namespace

int run_grassmann_classify(int argc, char** argv) {
  CommonOptions common;
  DataSource source;
  ClassifyOptions options;
  std::optional<Index> prune_to;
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
    add_options(app, common);
  };
  return run_program(argc, argv, define, [&](CLI::App const& app) {
    auto const& cache = options.cache.folder;
    if (prune_to)
      return prune(cache.empty() ? ccnn::default_cache_folder() : cache, *prune_to, common);
    check_options(options);
    prepare_training(app, training);
    options.cache.readers = common.readers();
    classify(training, options, common);
  });
}

}  // namespace tools
