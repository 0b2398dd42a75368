#include <cstdio>
#include <grassmann/grassmann.hpp>

int main() {
  using B = ccnn::Cpu;
  B backend;

  // Pool 8 maps of 64 channels and 196 positions at rank 16, with two solvers.
  using Exact = grassmann::GramEigen<double>;
  ccnn::Tensor<float, 3> maps({8, 64, 196});
  ccnn::Tensor<float, 3> usual({8, 64, 16});
  ccnn::Tensor<float, 3> exact({8, 64, 16});
  ccnn::fill_normal(backend, maps.view(), ccnn::Random(1));
  grassmann::top_subspace(backend, maps, usual.view());
  grassmann::top_subspace<Exact>(backend, maps, exact.view());
  ccnn::Tensor<float, 1> distances(ccnn::Shape{8});
  grassmann::projection_distance(backend, usual, exact, distances.view());
  std::printf("%.4f\n", ccnn::total(backend, distances));

  // In a network, the solver is the layer's.
  ccnn::Sequential<B> net;
  net.add("pool", grassmann::Pooling<B, float, Exact>({.rank = 16}));

  // Send 16 images through the same tree under each strategy.
  ccnn::Tensor<float, 4> images({16, 32, 32, 1});
  ccnn::fill_normal(backend, images.view(), ccnn::Random(2));
  using enum ccnn::RoutingStrategy;
  for (auto const strategy : {fused, gather, masked}) {
    ccnn::ConditionalCnn<B> model({.classes = 10, .strategy = strategy});
    model.initialise(backend, /*seed=*/1);
    auto pass = ccnn::inference_pass(backend, images.extent(0));
    std::printf("%.4f\n", ccnn::total(backend, model.forward(images, pass)));
  }
}
