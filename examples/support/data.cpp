#include "support/data.hpp"

#include <cstdlib>
#include <iostream>

#include "ccnn/io/dataset.hpp"

namespace examples {
namespace {

std::string fashion_mnist() {
  char const* const chosen = std::getenv("CCNN_FASHION_MNIST");
  std::string folder = chosen != nullptr ? chosen : "/usr/share/datasets/fashion-mnist";
  if (ccnn::is_idx_folder(folder)) return folder;
  throw ccnn::FileError(folder +
                        ": Fashion-MNIST is not there; run ./run demo to fetch it, or give --data");
}

}  // namespace

ccnn::Dataset read_data(TrainingOptions const& options, DefaultFormat defaults) {
  std::string const path = options.data ? *options.data : fashion_mnist();
  bool const idx = ccnn::is_idx_folder(path);
  ccnn::ImageFormat format{
      .size = options.size.value_or(idx ? defaults.idx_size : defaults.photo_size),
      .crop = options.crop,
      .channels = idx ? 1 : defaults.photo_channels};
  if (options.colour) format.channels = *options.colour == "rgb" ? 3 : 1;
  auto data = ccnn::read_dataset(path, {format, options.validation, options.seed});
  std::cerr << path << ": " << data.classes.size() << " classes (" << data.classes[0] << ", "
            << data.classes[1] << (data.classes.size() > 2 ? ", ...), " : "), ")
            << data.train.size() << " training and " << data.test.size() << " test images, read as "
            << format.shape() << '\n';
  if (data.test_was_drawn)
    std::cerr << "There is no test folder or split column, so a fifth of each class is held out.\n";
  return data;
}

}  // namespace examples
