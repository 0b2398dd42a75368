#include <ccnn/io/dataset.hpp>
#include <ccnn/io/model_file.hpp>
#include <grassmann/grassmann.hpp>

int main() {
  using B = ccnn::Cpu;  // Or ccnn::Cuda, under nvcc: nothing below changes.
  B backend;
  ccnn::ImageFormat const format{.size = 32};
  auto const data = ccnn::read_dataset("photos", {format});

  ccnn::Sequential<B> net;
  net.add("features", ccnn::small_backbone<B>());
  net.add("reduce", grassmann::Projection<B>({.from = 64, .to = 32}));
  net.add("pool", grassmann::Pooling<B>({.rank = 4}));
  net.add("classify", grassmann::Classifier<B>(
                          {.channels = 32, .rank = 4, .classes = std::ssize(data.classes)}));
  net.initialise(backend, /*seed=*/1);

  ccnn::Loader<B> loader(backend, data.train, {.batch = 16, .shuffle = true});
  ccnn::Adam adam(backend, net.parameters(), {.rate = 4e-3});
  for (ccnn::Index step = 0; step < 5 * loader.steps_per_epoch(); ++step) {
    auto const batch = loader.batch(step);
    auto pass = ccnn::training_pass(backend, batch);
    auto const logits = net.forward(batch.images, pass);
    net.backward(ccnn::cross_entropy(logits, batch.labels, pass), pass);
    adam.step(pass);  // Each parameter moves along its own manifold.
  }
  auto const predicted = ccnn::predict_labels(backend, net, data.test);
  std::printf("%.3f\n", ccnn::score(predicted, data.test).overall.accuracy());
  ccnn::save_model("model.safetensors", backend, net, {data.classes, format});
}
