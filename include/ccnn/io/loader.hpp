// Batches from an ImageSet. The pixels go to the backend once, and each batch is cut from them
// there.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "ccnn/io/image_set.hpp"
#include "ccnn/nn/pass.hpp"

namespace ccnn {

struct LoaderOptions {
  Index batch = 128;
  bool shuffle = false;  ///< Anew for each epoch.
  bool flip = false;     ///< Mirrors half of the images, left to right.
  Index shift = 0;       ///< Moves each image by up to this many pixels, repeating its edge.
  std::uint64_t seed = 0;
};

namespace detail {

/// Each row of the launch is one row of one image. Bytes 0 … 255 become −1 … 1.
template <class Space, Real T>
struct CutBatch {
  View<std::uint8_t const, 4, Space> pixels;
  Index const* ids;
  T* images;
  Random random;
  bool flip;
  Index shift;

  CCNN_HD void operator()(Index row, Index x) const {
    Index const height = pixels.extent(1);
    Index const width = pixels.extent(2);
    Index const channels = pixels.extent(3);
    Index const id = ids[row / height];
    Random const draws = random.fork(id);
    auto const moved = [&](Index at, Index extent, Index draw) {
      auto const offset =
          static_cast<Index>(draws.uniform(draw) * static_cast<float>(2 * shift + 1)) - shift;
      return larger<Index>(0, smaller(at + offset, extent - 1));
    };
    Index const source_y = moved(row % height, height, 0);
    Index const source_x = moved(flip && draws.uniform(2) < 0.5F ? width - 1 - x : x, width, 1);
    for (Index c = 0; c < channels; ++c) {
      images[(row * width + x) * channels + c] =
          static_cast<T>(pixels(id, source_y, source_x, c)) * T(2.0 / 255) - 1;
    }
  }
};

struct CutLabels {
  std::int32_t const* all;
  Index const* ids;
  std::int32_t* labels;
  CCNN_HD void operator()(Index i) const { labels[i] = all[ids[i]]; }
};

}  // namespace detail

/// A batch depends only on the seed and the step, and a sample's id is its row in the set.
template <Backend B, Real T = float>
class Loader {
 public:
  Loader(B& backend, ImageSet const& set, LoaderOptions const& options)
      : backend_(&backend), options_(options), order_(static_cast<std::size_t>(set.size())) {
    detail::require(options.batch > 0 && options.shift >= 0 && set.size() > 0,
                    "Loader: needs images (it has ", set.size(), "), a positive batch (",
                    options.batch, ") and no negative shift (", options.shift, ")");
    detail::require_shape("Loader", "labels", Shape{set.labels.size()}, {set.size()}, "pixels",
                          set.pixels.shape());
    options_.batch = std::min(options.batch, set.size());
    pixels_ = upload(backend, set.pixels);
    all_labels_ = upload(backend, view_of(set.labels));
    ids_ = {backend, {set.size()}};
    images_ = {backend, set.pixels.shape().with(0, options_.batch)};
    labels_ = {backend, {options_.batch}};
  }

  /// An epoch's last batch holds what is left over.
  [[nodiscard]] Index steps_per_epoch() const {
    return detail::divide_up(ids_.size(), options_.batch);
  }

  /// Steps run on from one epoch into the next. The batch is valid until the next call.
  [[nodiscard]] Batch<B, T> batch(Index step) {
    detail::require(step >= 0, "Loader: the step must not be negative, not ", step);
    enter_epoch(step / steps_per_epoch());
    Index const first = step % steps_per_epoch() * options_.batch;
    Index const count = std::min(options_.batch, ids_.size() - first);
    auto const ids = ids_.view().slice(0, first, count);
    backend_->for_each(
        count * pixels_.extent(1), pixels_.extent(2),
        detail::CutBatch<typename B::Space, T>{pixels_, ids.data(), images_.data(),
                                               Random(options_.seed).fork("augment").fork(step),
                                               options_.flip, options_.shift});
    for_each(*backend_, count, detail::CutLabels{all_labels_.data(), ids.data(), labels_.data()});
    return {images_.view().slice(0, 0, count), labels_.view().slice(0, 0, count), step, ids};
  }

 private:
  void enter_epoch(Index epoch) {
    if (std::exchange(epoch_, epoch) == epoch) return;
    std::iota(order_.begin(), order_.end(), 0);
    if (options_.shuffle)
      Random(options_.seed).fork("order").fork(epoch).shuffle(std::span(order_));
    upload(*backend_, view_of(order_), ids_.view());
  }

  B* backend_;
  LoaderOptions options_;
  Index epoch_ = -1;
  std::vector<Index> order_;
  TensorOn<B, std::uint8_t, 4> pixels_;
  TensorOn<B, std::int32_t, 1> all_labels_;
  TensorOn<B, Index, 1> ids_;
  TensorOn<B, T, 4> images_;
  TensorOn<B, std::int32_t, 1> labels_;
};

}  // namespace ccnn
