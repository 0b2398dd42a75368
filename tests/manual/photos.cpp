#include <cstdio>
#include <grassmann/recipes/classifier.hpp>

int main() {
  ccnn::Cpu backend;
  auto const model = grassmann::train_classifier(
      backend, "photos", {.backbone = "weights/dinov2-base.safetensors", .head = {.name = "fc"}});
  std::printf("accuracy %.3f\n", model.accuracy());
  model.save("model.safetensors");
}
