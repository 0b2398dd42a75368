#include "grassmann/recipes/classifier.hpp"

#include "support/helpers.hpp"

namespace ccnn::testing {
namespace {

TEST_CASE("a classifier refuses options that its head or its backbone does not take") {
  auto const error_for = [](grassmann::ClassifyOptions const& options) {
    return message_of<OptionError>([&] { grassmann::check_options(options); });
  };
  check_mentions(error_for({.head = {.name = "fc", .rank = 2}}), {"rank", "gp or lrbp"});
  check_mentions(error_for({.head = {.sketch = 8}}), {"sketch", "cbp-rm or cbp-ts"});
  check_mentions(error_for({.head = {.name = "max"}}), {"max", "isqrt"});
  check_mentions(error_for({.finetune = true}), {"finetune", "pretrained"});
  check_mentions(error_for({.backbone = "w", .finetune_rate = 1}), {"finetune_rate", "need"});
  check_mentions(error_for({.backbone = "w", .data = {.channels = 1}}), {"grey"});
}

TEST_CASE("each head gives a score for each class, and takes the options that it lists") {
  for (auto const& kind : grassmann::all_heads<Cpu>()) {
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
    CHECK(heeds({.reduction = grassmann::ChannelReduction::conv}) ==
          kind.options.contains("reduction"));
  }
}

}  // namespace
}  // namespace ccnn::testing
