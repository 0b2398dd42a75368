// Trains a conditional CNN, with the network and the whole loop written out.
//
//   train_tree DATA [EPOCHS]
//
// DATA holds a folder of images for each class, or IDX files such as Fashion-MNIST's.
// ccnn::train_conditional() does all this in one call.
#include <ccnn/ccnn.hpp>
#include <ccnn/io/dataset.hpp>
#include <ccnn/io/model_file.hpp>
#include <cstdio>
#include <map>
#include <string>

int main(int argc, char** argv) try {
  using B = ccnn::Cpu;
  using ccnn::Index;
  if (argc < 2) throw ccnn::Error("usage: train_tree DATA [EPOCHS]");
  Index const epochs = argc > 2 ? std::stoi(argv[2]) : 8;

  // The backend owns the threads and the temporary memory.
  B backend;
  ccnn::ImageFormat const format{.size = 32, .channels = 1};
  auto const data = ccnn::read_dataset(argv[1], {format});
  Index const classes = std::ssize(data.classes);

  // A tree of three levels, with 1, 2 and 4 nodes. Each node has filters of its own, and sends each
  // image on to one of its two children, so an image meets only three of the seven nodes.
  ccnn::Sequential<B> net;
  auto& tree =
      net.add("tree", ccnn::RoutingTree<B>({.input = format.shape(), .split = {.beta = 0}}));
  tree.add_level([] { return ccnn::ConvBlock<B>({.from = 1, .to = 20, .kernel = 5}); });
  tree.add_level([] { return ccnn::ConvBlock<B>({.from = 20, .to = 20, .kernel = 5}); });
  tree.add_level(
      [] { return ccnn::ConvBlock<B>({.from = 20, .to = 40, .kernel = 3, .padding = 1}); });

  // The leaves share the layers after them.
  Index const features = tree.output_shape({1, format.size, format.size, 1}).size();
  net.add("dropout", ccnn::Dropout<B>({.rate = 0.2}));
  net.add("hidden", ccnn::Linear<B>({.from = features, .to = 50}));
  net.add("embedding", ccnn::Embedding<B>());
  net.add("relu", ccnn::Relu<B>());
  net.add("logits", ccnn::Linear<B>({.from = 50, .to = classes}));
  net.initialise(backend, /*seed=*/1);

  ccnn::Loader<B> loader(backend, data.train, {.batch = 16, .shuffle = true});
  Index const steps = epochs * loader.steps_per_epoch();
  ccnn::Adam adam(backend, net.parameters(), {.rate = ccnn::Schedule::linear(3e-3, 0, steps)});

  // At first all the images go down one branch, which learns what they have in common.
  tree.train_one_branch();
  for (Index step = 0; step < steps; ++step) {
    if (step == steps / 4) {
      // Then every node starts as a copy of that branch, and gets a hyperplane that divides its
      // images where those of one class differ most, which is often their pose.
      ccnn::Loader<B> many(backend, data.train, {.batch = 2000, .shuffle = true});
      auto const sample = many.batch(0);
      tree.grow(backend, sample.images, {sample.labels, classes});
    }

    // A pass owns the activations of one batch, from forward() to the optimiser's step.
    auto const batch = loader.batch(step);
    auto pass = ccnn::training_pass(backend, batch);
    auto const logits = net.forward(batch.images, pass);
    net.backward(ccnn::cross_entropy(logits, batch.labels, pass), pass);
    double const loss = adam.step(pass);
    if ((step + 1) % loader.steps_per_epoch() == 0) std::printf("loss %.3f\n", loss);
  }

  // describe() gives each test image's logits, its embedding, and the leaf that it reached.
  ccnn::Loader<B> test(backend, data.test, {});
  auto const found = ccnn::describe(backend, net, test);
  std::map<int, int> images_in;
  for (Index n = 0; n < data.test.size(); ++n) ++images_in[static_cast<int>(found.leaves(n, 0))];
  for (int leaf = 0; leaf < tree.leaf_count(); ++leaf)
    std::printf("leaf %d has %d images\n", leaf, images_in[leaf]);
  std::printf("accuracy %.3f\n",
              ccnn::score(ccnn::best_labels(found.logits), data.test).overall.accuracy());

  // The file holds the layers, the classes and the format, so `predict` needs nothing more.
  ccnn::save_model("tree.safetensors", backend, net, {data.classes, format});
  return 0;
} catch (std::exception const& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
