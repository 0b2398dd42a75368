// Trains a network with Grassmann pooling, with the layers and the whole loop written out.
//
//   train_pooling DATA [EPOCHS]
//
// DATA holds a folder of images for each class, or IDX files such as Fashion-MNIST's.
// grassmann::train_classifier() does all this in one call.
#include <ccnn/io/dataset.hpp>
#include <ccnn/io/model_file.hpp>
#include <cstdio>
#include <grassmann/grassmann.hpp>
#include <string>

int main(int argc, char** argv) try {
  using B = ccnn::Cpu;
  using ccnn::Index;
  if (argc < 2) throw ccnn::Error("usage: train_pooling DATA [EPOCHS]");
  Index const epochs = argc > 2 ? std::stoi(argv[2]) : 5;

  // The backend owns the threads and the temporary memory.
  B backend;
  ccnn::ImageFormat const format{.size = 28, .channels = 1};
  auto const data = ccnn::read_dataset(argv[1], {format});
  Index const classes = std::ssize(data.classes);

  ccnn::Sequential<B> net;
  // Three convolutions turn an image into a feature map: 7 × 7 positions, with 64 channels at each.
  net.add("features", ccnn::small_backbone<B>());
  // A matrix with orthonormal columns keeps 32 mixtures of the channels.
  net.add("reduce", grassmann::Projection<B>({.from = 64, .to = 32}));
  // The map is now a 32 × 49 matrix. Pooling keeps only the span of its top four left singular
  // vectors, which says what features occur together, and not where or how strongly.
  net.add("pool", grassmann::Pooling<B>({.rank = 4}));
  // Each class is such a subspace too, and scores by how near it lies to the image's.
  net.add("classify", grassmann::Classifier<B>({.channels = 32, .rank = 4, .classes = classes}));
  net.initialise(backend, /*seed=*/1);

  ccnn::Loader<B> loader(backend, data.train, {.batch = 16, .shuffle = true});
  Index const steps = epochs * loader.steps_per_epoch();
  ccnn::Adam adam(backend, net.parameters(), {.rate = ccnn::Schedule::linear(4e-3, 0, steps)});
  for (Index step = 0; step < steps; ++step) {
    // A pass owns the activations of one batch, from forward() to the optimiser's step.
    auto const batch = loader.batch(step);
    auto pass = ccnn::training_pass(backend, batch);
    auto const logits = net.forward(batch.images, pass);
    // The gradient goes back through the SVD, and stays finite where singular values are tied.
    net.backward(ccnn::cross_entropy(logits, batch.labels, pass), pass);
    // The projection and the classes move along their manifolds, so they stay orthonormal.
    double const loss = adam.step(pass);
    if ((step + 1) % loader.steps_per_epoch() == 0) std::printf("loss %.3f\n", loss);
  }

  auto const predicted = ccnn::predict_labels(backend, net, data.test);
  std::printf("accuracy %.3f\n", ccnn::score(predicted, data.test).overall.accuracy());

  // `predict` and `grassmann_retrieve` both take this file.
  ccnn::save_model("pooling.safetensors", backend, net, {data.classes, format});
  return 0;
} catch (std::exception const& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
