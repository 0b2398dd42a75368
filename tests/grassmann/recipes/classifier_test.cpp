#include "grassmann/recipes/classifier.hpp"

#include "support/helpers.hpp"
#include "support/scratch_folder.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE("a classifier refuses options that its head or its backbone does not take") {
  auto const error_for = [](grassmann::ClassifyOptions const& options) {
    return message_of<OptionError>([&] { grassmann::detail::check_options(options, {}); });
  };
  check_mentions(error_for({.head = {.name = "fc", .rank = 2}}), {"rank", "gp or lrbp"});
  check_mentions(error_for({.head = {.sketch = 8}}), {"sketch", "cbp-rm or cbp-ts"});
  check_mentions(error_for({.head = {.name = "max"}}), {"max", "isqrt"});
  check_mentions(error_for({.finetune = true}), {"finetune", "pretrained"});
  check_mentions(error_for({.backbone = "w", .finetune_rate = 1}), {"finetune_rate", "need"});
  check_mentions(error_for({.backbone = "w", .data = {.channels = 1}}), {"grey"});
  check_mentions(message_of<FileError>([] {
                   static_cast<void>(grassmann::image_format({.backbone = "smal"}, "photos"));
                 }),
                 {"smal:", "\"small\""});
}

TEST_CASE("each head gives a score for each class, and takes the options that it lists") {
  for (auto const& kind : grassmann::detail::all_heads<Cpu>()) {
    INFO(kind.name);
    auto const blueprint_with = [&](grassmann::HeadOptions const& options) {
      Shape<4> const map{1, 5, 5, 300};
      auto head = kind.build({options, map, 7});
      CHECK(head.classifier->output_shape(head.pooling.output_shape(map)) == Shape{1, 1, 1, 7});
      return std::pair(head.pooling.blueprint(), head.classifier->blueprint());
    };
    auto const heeds = [&](grassmann::HeadOptions const& options) {
      return blueprint_with(options) != blueprint_with({});
    };
    CHECK(heeds({.channels = 20}) == kind.options.contains("channels"));
    CHECK(heeds({.rank = 2}) == kind.options.contains("rank"));
    CHECK(heeds({.sketch = 64}) == kind.options.contains("sketch"));
    CHECK(heeds({.scale = 5}) == kind.options.contains("scale"));
    CHECK(heeds({.reduction = grassmann::HeadOptions::Reduction::conv}) ==
          kind.options.contains("reduction"));
  }
}

TEST_CASE("a user's backbone does not take over the files of one whose names start alike") {
  ScratchFolder const folder;
  auto backbones = detail::all_backbones<Cpu>();
  backbones.add({{.name = "mobile", .first_key = "features.0.0.weight"}, {}});
  auto const recognised_from = [&](std::string const& key) {
    auto const path = folder.path() / "weights.safetensors";
    detail::write_safetensors(path, {{key, {1}, sizeof(float), [](void* /*zero*/) {}}}, {});
    return detail::backbone_in(SafetensorsFile(path), backbones).first_key;
  };
  for (std::string const key : {"features.0.weight", "features.0.0.weight", "conv1.weight"})
    CHECK(recognised_from(key) == key);
  check_mentions(message_of<FileError>([&] { recognised_from("stem.weight"); }), {"mobile"});
}

TEST_CASE("only a head that ends in subspaces can export them") {
  ScratchFolder const folder;
  auto const prepare = [&](std::string const& name) {
    auto const head = grassmann::detail::all_heads<Cpu>()[name].build({{}, {1, 5, 5, 300}, 7});
    grassmann::detail::prepare_export(head.pooling, folder.path() / name);
  };
  prepare("gp");
  CHECK(exists(folder.path() / "gp"));
  check_mentions(message_of<OptionError>([&] { prepare("fbp"); }), {"export_to", "Pooling"});
}

}  // namespace
}  // namespace ccnn::testing
