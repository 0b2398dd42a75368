// Image files as a source to stream from.
#pragma once

#include "ccnn/io/image_file.hpp"
#include "ccnn/io/streams/stream.hpp"

namespace ccnn {

/// Once the files have been identified, read() throws for one whose bytes have changed. So nothing
/// is ever kept under the key of another picture than the one that it was computed from.
class ImageFiles final : public SampleSource {
 public:
  /// `ids` may give each file's image_id(), as a Catalogue has them, to save reading it for that.
  /// Otherwise the files are identified when their keys are first asked for.
  ImageFiles(std::vector<std::filesystem::path> paths, ImageFormat const& format,
             std::vector<ImageId> ids = {})
      : paths_(std::move(paths)), format_(format) {
    detail::require(ids.empty() || ids.size() == paths_.size(), "ImageFiles: there are ",
                    ids.size(), " ids for ", paths_.size(), " paths");
    identities_->ids = std::move(ids);
  }

  [[nodiscard]] Index size() const override { return std::ssize(paths_); }
  [[nodiscard]] Shape<3> shape() const override { return format_.shape(); }

  [[nodiscard]] std::uint64_t fingerprint() const override {
    return detail::hash_of(sample_keys());
  }

  /// Of each image's identity, the format, and the decoders' versions.
  [[nodiscard]] std::vector<std::uint64_t> sample_keys() const override {
    Random const reading(
        detail::hash_more(0, detail::text(detail::decoder_versions(), shape(), format_.all_16_bits,
                                          std::hexfloat, format_.crop)));
    std::scoped_lock const lock(identities_->mutex);
    if (identities_->ids.empty()) identities_->ids = detail::image_ids(paths_);
    auto all = identities_->ids;
    for (auto& key : all) key = reading.bits(static_cast<Index>(key));
    return all;
  }

  /// Bytes 0 … 255 become −1 … 1.
  void read(Index row, bool mirrored, float* target) const override {
    Tensor<std::uint8_t, 3> pixels(shape());
    auto const at = static_cast<std::size_t>(row);
    read_image(paths_.at(at), format_, pixels.view(), id_at(at));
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
  struct Identities {
    std::mutex mutex;
    std::vector<ImageId> ids;
  };

  [[nodiscard]] std::optional<ImageId> id_at(std::size_t row) const {
    std::scoped_lock const lock(identities_->mutex);
    if (identities_->ids.empty()) return std::nullopt;
    return identities_->ids.at(row);
  }

  std::vector<std::filesystem::path> paths_;
  ImageFormat format_;
  std::shared_ptr<Identities> identities_ = std::make_shared<Identities>();
};

}  // namespace ccnn
