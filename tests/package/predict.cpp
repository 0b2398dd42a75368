#include <ccnn/io/image_file.hpp>
#include <grassmann/io/load.hpp>

int main() {
  ccnn::Cpu backend;
  auto const model = grassmann::load_predictor(backend, "model.safetensors");
  ccnn::Image const image("photo.png");  // Or any pixels: ccnn::Pixels(bytes, {height, width, 3}).
  auto const found = model.predict(backend, image.pixels());
  std::printf("%s %.3f\n", found.label.c_str(), found.score);  // Also .scores, .embedding, .route.
}
