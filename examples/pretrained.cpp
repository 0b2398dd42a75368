// Trains Grassmann pooling on a frozen pretrained backbone, by the recipe of grassmann_classify.
//
//   pretrained DATA WEIGHTS IMAGE [SIZE]
//
// DATA holds a folder of photos for each class, and `./run weights resnet18` fetches WEIGHTS. IMAGE
// is a photo to classify at the end. Stop it at any time, and the same command goes on from there.
#include <cstdio>
#include <grassmann/recipes/classifier.hpp>
#include <string>

int main(int argc, char** argv) try {
  if (argc < 4) throw ccnn::Error("usage: pretrained DATA WEIGHTS IMAGE [SIZE]");

  // An option that is left out gets the default of the program's flag of the same name.
  grassmann::ClassifyOptions options;
  options.backbone = argv[2];
  options.data.size = argc > 4 ? std::stoi(argv[4]) : 224;

  // The head projects the backbone's 512 channels to 32, and pools each map to a subspace of 8
  // dimensions. Any other head, such as {.name = "fc"}, is as easy to try.
  options.head = {.name = "gp", .channels = 32, .rank = 8};
  options.training = {.epochs = 5, .seed = 1};

  // The folder gets checkpoint.safetensors as the training goes, and model.safetensors at its end.
  options.saving = {.folder = "pretrained_run", .resume = true};

  // The library prints nothing by itself.
  options.callbacks.on_message = [](std::string const& line) { std::puts(line.c_str()); };
  options.callbacks.on_progress = [](ccnn::Progress const& progress) {
    if (progress.loss && progress.done % 20 == 0) std::printf("loss %.3f\n", *progress.loss);
  };

  // The recipe has three parts:
  //  1. It runs the backbone once on every image, and caches the maps on disk. That takes most of
  //     the time, and a later run with another head finds them there.
  //  2. It starts the projection at the maps' principal directions, and each class at the mean of
  //     its images' subspaces.
  //  3. It trains the head on the cached maps, and tests it on the images that it held out.
  // With options.finetune, it would then train the backbone too.
  ccnn::Cpu backend;
  auto const model = grassmann::train_classifier(backend, argv[1], options);
  std::printf("features %d\n", static_cast<int>(model.result().features));
  std::printf("accuracy %.3f\n", model.accuracy());

  // The model resizes and crops a new image as it did the training images.
  ccnn::Image const image(argv[3]);
  auto const found = model.predict(image.pixels());
  std::printf("label %s\nprobability %.3f\n", found.label.c_str(), found.score);
  return 0;
} catch (std::exception const& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
