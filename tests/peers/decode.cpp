// decode SIZE FILE...: for each file, a line with its pixels' shape and then their bytes, or a line
// with its error. At size 0 they are the file's own, and otherwise a model's input in colour.
// With no file, it prints what a feature cache knows the decoders by.
#include <iostream>

#include "ccnn/io/files/detail/printable.hpp"
#include "ccnn/io/image_files.hpp"

namespace {

void print(ccnn::View<std::uint8_t const, 3> pixels) {
  std::string bytes;
  for (ccnn::Index y = 0; y < pixels.extent(0); ++y) {
    for (ccnn::Index x = 0; x < pixels.extent(1); ++x)
      bytes.append(&pixels(y, x, 0), &pixels(y, x, 0) + pixels.extent(2));
  }
  std::cout << pixels.shape() << '\n' << bytes;
}

}  // namespace

int main(int argc, char** argv) {
  ccnn::ImageFormat const format{.size = std::stoi(argv[1]), .channels = 3};
  if (argc == 2) std::cout << ccnn::ImageFiles({"none"}, format).fingerprint();
  for (int i = 2; i < argc; ++i) {
    try {
      if (format.size == 0) {
        print(ccnn::Image(argv[i]).pixels());
        continue;
      }
      ccnn::Tensor<std::uint8_t, 3> input(format.shape());
      ccnn::read_image(argv[i], format, input);
      print(input);
    } catch (ccnn::detail::ImageError const& error) {
      std::cout << "error: " << ccnn::detail::printable(error.what()) << '\n';
    }
  }
}
