#include <cstdio>
#include <grassmann/recipes/classifier.hpp>

int main() {
  ccnn::Cpu backend;
  auto const model = grassmann::train_classifier(
      backend, "photos", {.backbone = "weights/resnet18.safetensors", .data = {.size = 224}});
  std::printf("accuracy %.3f\n", model.accuracy());
  model.save("model.safetensors");
}
