// Image files as a source to stream from.
#pragma once

#include <algorithm>
#include <filesystem>
#include <utility>
#include <vector>

#include "ccnn/io/image_file.hpp"
#include "ccnn/io/stream.hpp"

namespace ccnn {

class ImageFiles final : public SampleSource {
 public:
  ImageFiles(std::vector<std::filesystem::path> paths, ImageFormat const& format)
      : paths_(std::move(paths)), format_(format) {}

  [[nodiscard]] Index size() const override { return std::ssize(paths_); }
  [[nodiscard]] Shape<3> shape() const override { return format_.shape(); }

  /// Of the format, and of each file's path, size and time of change.
  [[nodiscard]] std::uint64_t fingerprint() const override {
    std::uint64_t hash = detail::hash_more(0, detail::text(shape(), std::hexfloat, format_.crop));
    for (auto const& path : paths_) {
      std::error_code error;
      hash = detail::hash_more(
          hash, detail::text(canonical(path, error), ' ', file_size(path, error), ' ',
                             last_write_time(path, error).time_since_epoch().count()));
    }
    return hash;
  }

  /// Bytes 0 … 255 become −1 … 1.
  void read(Index row, bool mirrored, float* target) const override {
    Tensor<std::uint8_t, 3> pixels(shape());
    read_image(paths_.at(static_cast<std::size_t>(row)), format_, pixels.view());
    for (Index y = 0; mirrored && y < format_.size; ++y) {
      for (Index x = 0; x < format_.size / 2; ++x) {
        std::swap_ranges(&pixels(y, x, 0), &pixels(y, x, 0) + format_.channels,
                         &pixels(y, format_.size - 1 - x, 0));
      }
    }
    std::transform(pixels.data(), pixels.data() + pixels.size(), target,
                   [](std::uint8_t byte) { return detail::level_of<float>(byte); });
  }

 private:
  std::vector<std::filesystem::path> paths_;
  ImageFormat format_;
};

}  // namespace ccnn
