#include <cstdlib>

#include "grassmann_classify/from_scratch.hpp"
#include "grassmann_classify/pretrained.hpp"
#include "support/backends.hpp"
#include "support/command_line.hpp"
#include "support/data.hpp"
#include "support/output_folder.hpp"
#include "support/report.hpp"

namespace {

using examples::within;

void add_head_options(CLI::App& app, examples::HeadOptions& head) {
  app.add_option("--head", head.kind, "Grassmann pooling, or a baseline")
      ->check(CLI::IsMember({"gp", "fc", "fbp", "cbp-rm", "cbp-ts", "lrbp", "ibp", "isqrt"}))
      ->capture_default_str();
  app.add_option("--recipe", head.recipe, "Adam on the manifolds, or the paper's SGD through SVDs")
      ->check(CLI::IsMember({"tuned", "paper"}))
      ->capture_default_str();
  app.add_option("--channels", head.channels,
                 "Reduce to this many before pooling [gp 64, lrbp 100, isqrt 256; small 32]")
      ->check(within(1, 16384));
  app.add_option("--rank", head.rank, "The subspace's dimension [16; small 4], or lrbp's rank [8]")
      ->check(within(1, 16384));
  app.add_option("--reduction", head.reduction, "An orthonormal projection, or a 1x1 convolution")
      ->check(CLI::IsMember({"projection", "conv"}));
  app.add_option("--scale", head.scale, "What gp's scores are multiplied by [32 / rank]")
      ->check(within(1e-3, 1e4));
  app.add_option("--sketch", head.sketch, "The features of cbp-rm and cbp-ts [8192; small 1024]")
      ->check(within(1, 1 << 20));
}

std::vector<CLI::Option*> add_pretrained_options(CLI::App& app, examples::Pretrained& program) {
  auto& head = program.options.head;
  auto* const finetune =
      app.add_flag("--finetune", program.finetune, "After the head, train the whole network");
  return {
      app.add_option("--layer", program.layer, "The backbone's stage to pool [conv5_3, layer4]"),
      app.add_option("--projection-start", head.projection_start, "[pca; paper random]")
          ->check(CLI::IsMember({"pca", "random"})),
      app.add_option("--classifier-start", head.classifier_start, "For gp [centres]")
          ->check(CLI::IsMember({"centres", "random"})),
      app.add_flag("--fixed-projection", program.fixed_projection,
                   "Leave the reduction as it starts, and cache the pooled features"),
      finetune,
      app.add_option("--finetune-epochs", program.finetune_epochs)
          ->check(within(1, 1e6))
          ->capture_default_str()
          ->needs(finetune),
      app.add_option("--finetune-rate", program.finetune_rate,
                     "[1e-4; paper 1e-3; less for a batch under 16]")
          ->check(within(0, 1e3))
          ->needs(finetune),
      examples::is_incidental(app.add_option("--cache", program.cache,
                                             "The folder for cached features [~/.cache/ccnn]")),
      examples::is_incidental(app.add_option(
          "--export", program.export_folder,
          "A folder for gp's subspace distances and singular values on the test images"))};
}

void require_fitting_options(CLI::App const& app, examples::HeadOptions const& head) {
  auto const only_if = [&](bool fits, char const* heads, std::vector<std::string> const& names) {
    for (auto const& name : names) {
      if (!fits && app.count(name) > 0)
        throw CLI::ValidationError(name, std::string("only for --head ") + heads);
    }
  };
  only_if(head.can_reduce(), "gp, lrbp or isqrt",
          {"--channels", "--reduction", "--projection-start", "--fixed-projection"});
  only_if(head.kind == "gp" || head.kind == "lrbp", "gp or lrbp", {"--rank"});
  only_if(head.kind == "gp", "gp", {"--scale", "--classifier-start", "--export"});
  only_if(head.kind.starts_with("cbp"), "cbp-rm or cbp-ts", {"--sketch"});
  if (head.reduction == "conv" && head.projection_start)
    throw CLI::ValidationError("--projection-start", "a convolution starts at random");
}

std::filesystem::path default_cache() {
  for (auto const& [variable, folder] :
       {std::pair{"XDG_CACHE_HOME", "ccnn"}, {"HOME", ".cache/ccnn"}}) {
    char const* const root = std::getenv(variable);
    if (root != nullptr && *root != 0) return std::filesystem::path(root) / folder;
  }
  throw CLI::RequiredError("--cache");
}

void report(examples::ClassifyResult const& result, auto const& data,
            examples::TrainingOptions const& options, examples::CommonOptions const& common) {
  auto report = examples::report_of(result.training, data);
  if (result.frozen_accuracy) report["frozen_accuracy"] = *result.frozen_accuracy;
  report["features"] = result.features;
  report["head_parameters"] = result.head_parameters;
  report["head_macs_per_image"] = result.head_multiply_adds;
  examples::publish(report, result.training, options, common);
}

void refuse_gallery(auto const& data) {
  ccnn::detail::require(data.gallery.size() == 0,
                        "the data has a gallery; use ccnn_identify or grassmann_retrieve");
}

void train_from_scratch(examples::ClassifyOptions const& options,
                        examples::CommonOptions const& common) {
  examples::FromScratch program{options, {}};
  auto& training = program.options.training;
  program.options.format = examples::format_of(training, examples::names_idx_files(training)
                                                             ? ccnn::ImageFormat{28, 1, 1}
                                                             : ccnn::ImageFormat{48, 1, 3});
  if (program.options.format.size < 8)
    throw CLI::ValidationError("--size", "the backbone needs at least 8 pixels");
  program.data = examples::read_data(training, program.options.format);
  refuse_gallery(program.data);
  report(examples::run_on_backend(program, common), program.data, training, common);
}

void train_on_pretrained(examples::Pretrained& program, examples::CommonOptions const& common) {
  auto& training = program.options.training;
  if (examples::names_idx_files(training))
    throw CLI::ValidationError("--backbone", "a pretrained backbone needs --data with image files");
  if (training.colour == "grey")
    throw CLI::ValidationError("--colour", "a pretrained backbone takes rgb");
  // The fc baseline is VGG-16 as it was trained: 224 pixels, up to its last hidden layer.
  bool const whole_vgg = ccnn::holds_vgg(ccnn::SafetensorsFile(program.weights)) &&
                         program.options.head.kind == "fc" && program.layer.empty();
  if (whole_vgg) program.layer = "fc7";
  bool const food = ccnn::published_in(*training.data) == ccnn::Published::food;
  program.options.format = examples::format_of(training, {whole_vgg || food ? 224 : 448, 1, 3});
  if (program.cache.empty()) program.cache = default_cache();
  if (!program.export_folder.empty()) examples::create_folder(program.export_folder);
  program.readers = common.readers();
  program.data = examples::list_data(training, program.options.format);
  refuse_gallery(program.data);
  program.images = examples::open_images(program.data.paths, program.options.format);
  report(examples::run_on_backend(program, common), program.data, training, common);
}

}  // namespace

int main(int argc, char** argv) {
  examples::CommonOptions common;
  examples::Pretrained program;
  std::vector<CLI::Option*> for_pretrained;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Trains a classifier that pools each feature map into its top singular subspace.");
    examples::is_incidental(
        app.add_option("--backbone", program.weights,
                       "small, or a safetensors file of VGG-16 or a ResNet (see ./run weights)")
            ->default_val("small"));
    add_head_options(app, program.options.head);
    for_pretrained = add_pretrained_options(app, program);
    for (auto* const option : for_pretrained) option->group("With a pretrained backbone");
    examples::add_options(app, program.options.training);
    examples::add_options(app, common);
  };
  return examples::run_program(argc, argv, define, [&](CLI::App const& app) {
    require_fitting_options(app, program.options.head);
    program.options.training.out.settings = examples::settings_of(app);
    if (program.weights != "small") return train_on_pretrained(program, common);
    for (auto const* const option : for_pretrained) {
      if (option->count() > 0)
        throw CLI::ValidationError(option->get_name(), "only for a pretrained --backbone");
    }
    train_from_scratch(program.options, common);
  });
}
