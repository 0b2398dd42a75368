#include <ccnn/recipes/conditional.hpp>
#include <cstdio>

int main() {
  ccnn::Cpu backend;
  auto const model = ccnn::train_conditional(backend, "photos", {.training = {.steps = 200}});
  std::printf("accuracy %.3f\n", model.accuracy());
  for (double const fraction : model.result().routing.leaf_fractions)
    std::printf("a leaf has %.2f of the test images\n", fraction);
  model.save("tree.safetensors");
}
