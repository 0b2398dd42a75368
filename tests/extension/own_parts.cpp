// own_parts BACKBONE HEAD MODEL IMAGE trains on photos/, saves, loads, and prints the accuracy and
// what the trained and the loaded model each make of the image.
#include <cstdio>
#include <grassmann/recipes/classifier.hpp>

namespace {

using B = ccnn::Cpu;

/// A head that keeps the largest value of each channel.
grassmann::Head<B> max_head(grassmann::HeadRequest const& request) {
  ccnn::Index const side = request.map[1];
  grassmann::Head<B> head;
  head.pooling.add("max", ccnn::MaxPool<B>({.window = side, .stride = side}));
  head.pooling.add("normalise", grassmann::L2Normalise<B>());
  head.classify_linearly(request);
  return head;
}

/// A backbone of two convolutions.
ccnn::Sequential<B> two_layers(ccnn::BackboneRequest const& request) {
  ccnn::Sequential<B> net;
  net.add("stem", ccnn::Conv2d<B>({.from = request.channels, .to = 8, .stride = 2, .relu = true}));
  net.add("top", ccnn::Conv2d<B>({.from = 8, .to = 12, .relu = true}));
  return net;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) return 2;
  B backend({.threads = 1});
  grassmann::ClassifyOptions const options{.backbone = argv[1],
                                           .head = {.name = argv[2]},
                                           .training = {.steps = 40, .batch = 8, .rate = 0.03}};

  grassmann::ClassifyContext<B> context;
  context.heads.add({{.name = "max", .rate = 0.03}, max_head});
  context.backbones.add({{.name = "tiny", .size = 16}, two_layers});
  context.backbones.add(
      {{.name = "tiny-pretrained", .size = 16, .first_key = "stem.weight"}, two_layers});
  auto const model = grassmann::train_classifier(backend, "photos", options, context);

  model.save(argv[3]);
  auto const loaded = grassmann::load_predictor(backend, argv[3]);
  ccnn::Image const image(argv[4]);
  std::printf("%.3f\n", model.accuracy());
  for (auto const& found : {model.predict(image.pixels()), loaded.predict(backend, image.pixels())})
    std::printf("%s %.9f\n", found.label.c_str(), found.score);
  return 0;
} catch (std::exception const& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
