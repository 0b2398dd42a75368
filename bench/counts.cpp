// What each step asks of a GPU, counted on the checking backend, as a Markdown table.
#include <iostream>

#include "grassmann/svd/gradient.hpp"
#include "support/counted_steps.hpp"

namespace {

using namespace ccnn::testing;

Counts count_pooling(bool fused_kernels, ccnn::Shape<3> shape) {
  CheckingOptions options = counting;
  options.fused_kernels = fused_kernels;
  Checking backend(options);
  auto const maps = ccnn::zeros<float>(backend, shape);
  auto maps_gradient = ccnn::zeros<float>(backend, shape);
  auto subspaces = ccnn::zeros<float>(backend, shape.with(2, 16));
  return count_step(backend, [&](ccnn::Index /*step*/) {
    ccnn::Workspace workspace(backend);
    auto const forward = grassmann::top_subspace(backend, maps, subspaces.view(), workspace);
    grassmann::top_subspace_backward(backend, forward, subspaces, maps_gradient.view());
  });
}

void print(char const* step, Counts const& counts) {
  std::cout << "| " << step;
  for (ccnn::Index const cell :
       {counts.launches, counts.products, counts.solves, counts.waits, counts.copied_bytes,
        counts.peak_bytes >> 20, counts.narrow_launches, counts.most_narrow_items})
    std::cout << " | " << cell;
  std::cout << " |\n" << std::flush;
}

}  // namespace

int main() try {
  std::cout << "| Step | Launches | Products | Solves | Waits | Bytes copied | Peak MiB | Launches "
               "of under 100 blocks | Items in the largest of those |\n"
               "|---|---|---|---|---|---|---|---|---|\n";
  // The nodes' sizes decide the default route's launches, so that step is really computed.
  print("Tree, batch 1,000",
        count_tree_step({.fused_kernels = false, .recycle_workspace = true}, 1000));
  print("The same, fused", count_tree_step(counting, 1000));
  print("ResNet-50 inference, batch 32", count_resnet50_inference(32));
  print("ResNet-50 training, batch 32", count_resnet50_step(32));
  print("Pooling 256×784, batch 256", count_pooling(false, {256, 256, 784}));
  print("The same, fused", count_pooling(true, {256, 256, 784}));
} catch (std::exception const& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
