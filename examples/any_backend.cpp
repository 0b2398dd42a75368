// One source for the CPU and for CUDA. It trains a small network in two stages, with a Trainer.
//
// A C++ compiler gives the CPU's program, and `nvcc -x cu` the GPU's. The build makes them as
// any_backend and any_backend_cuda.
#include <ccnn/ccnn.hpp>
#include <ccnn/train/trainer.hpp>
#include <cmath>
#include <cstdio>

namespace {

using ccnn::Index;
constexpr Index side = 12;

/// Noisy stripes on the host: upright in class 0, and lying in class 1.
ccnn::ImageSet striped_images(Index count, ccnn::Random random) {
  ccnn::ImageSet set{ccnn::Tensor<std::uint8_t, 4>({count, side, side, 1}), {}};
  for (Index n = 0; n < count; ++n) {
    set.labels.push_back(n % 2 == 0 ? 0 : 1);
    for (Index i = 0; i < side * side; ++i) {
      auto const across = static_cast<double>(n % 2 == 0 ? i % side : i / side);
      double const wave = std::sin(across + 7 * random.uniform(n));
      set.pixels(n, i / side, i % side, 0) =
          static_cast<std::uint8_t>(100 + 90 * wave + 50 * random.fork(n).uniform(i));
    }
  }
  return set;
}

/// Nothing here names a backend. Layers keep their weights in the backend's memory, and a loader
/// copies the images there once.
template <ccnn::Backend B>
double train_and_test(B& backend) {
  auto const train = striped_images(128, ccnn::Random(1));
  auto const test = striped_images(64, ccnn::Random(2));

  ccnn::Sequential<B> net;
  net.add("block", ccnn::ConvBlock<B>({.from = 1, .to = 8, .kernel = 3}));
  net.add("mean", ccnn::AveragePool<B>());
  net.add("logits", ccnn::Linear<B>({.from = 8, .to = 2}));
  net.initialise(backend, /*seed=*/1);

  auto const batches = [&] {
    return std::make_unique<ccnn::Loader<B>>(backend, train,
                                             ccnn::LoaderOptions{.batch = 16, .shuffle = true});
  };
  // First the whole network learns under a softmax, and then its last layer alone as an SVM.
  ccnn::Stage<B> const whole{
      .steps = 60, .batches = batches, .optimiser = ccnn::AdamOptions{.rate = 0.02}};
  ccnn::Stage<B> const last_layer{.steps = 20,
                                  .batches = batches,
                                  .optimiser = ccnn::SgdOptions{.rate = 0.1},
                                  .loss = ccnn::svm_loss<B>,
                                  .trained = &net["logits"]};
  // With SavingOptions as a fourth argument, the trainer would save checkpoints and resume them.
  ccnn::Trainer<B> trainer(backend, net, {{"upright", "lying"}, {.size = side}});
  std::printf("loss %.3f\n", trainer.run({whole, last_layer}).final_loss);

  // Results come back to the host, whatever the backend.
  return ccnn::score(ccnn::predict_labels(backend, net, test), test).overall.accuracy();
}

}  // namespace

int main() try {
#if defined(__CUDACC__)
  ccnn::Cuda backend;  // If there is no GPU, this throws and says so.
#else
  ccnn::Cpu backend;
#endif
  std::printf("backend %s\n", std::string(backend.name).c_str());
  std::printf("accuracy %.3f\n", train_and_test(backend));
  return 0;
} catch (std::exception const& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
