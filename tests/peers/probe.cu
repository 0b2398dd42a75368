// probe_cuda backbone cuda|tf32 WEIGHTS: as probe.cpp, on a GPU.
#include <iostream>

#include "ccnn/backend/cuda/cuda.cuh"
#include "peers/probe.hpp"

int main(int argc, char** argv) try {
  std::vector<std::string> const words(argv + 1, argv + argc);
  ccnn::Cuda backend({.tf32 = words.at(1) == "tf32"});
  ccnn::testing::probe_backbone(backend, words.at(2));
} catch (std::exception const& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
