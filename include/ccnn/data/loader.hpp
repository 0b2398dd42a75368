// Batches from an ImageSet. The pixels go to the backend once, and each batch is cut from them
// there.
#pragma once

#include "ccnn/data/batches.hpp"
#include "ccnn/data/detail/jitter.hpp"
#include "ccnn/data/image_set.hpp"

namespace ccnn {
namespace detail {

/// Where an image that is turned anticlockwise finds its pixel (y, x) in the upright one.
struct TurnedPixels {
  Index first = 0;
  Index down;
  Index right = 1;

  CCNN_HD TurnedPixels(Index width, int quarter_turns) : down(width) {
    for (int turn = 0; turn < quarter_turns; ++turn) {
      Index const was_down = down;
      first += (width - 1) * right;
      down = -right;
      right = was_down;
    }
  }

  [[nodiscard]] CCNN_HD Index at(Index y, Index x) const { return first + y * down + x * right; }
};

/// A team takes one image of a sample.
template <class Space, Real T>
struct CutBatch {
  View<std::uint8_t const, 4, Space> pixels;
  Index const* ids;
  T* images;
  Random random;
  LoaderOptions options;
  QuarterTurns turns;

  CCNN_HD void operator()(auto& team) const {
    auto const height = static_cast<int>(pixels.extent(1));
    auto const width = static_cast<int>(pixels.extent(2));
    Index const channels = pixels.extent(3);
    int const parts = options.pairs ? 2 : 1;
    Index const n = team.index() / parts;
    Index const part = team.index() % parts;
    Random const draws = random.fork(ids[n]);
    auto const offset = [&](Index draw) {
      auto const choices = static_cast<float>(2 * options.shift + 1);
      return static_cast<int>(draws.uniform(3 * part + draw) * choices) -
             static_cast<int>(options.shift);
    };
    int const down = offset(0);
    int const right = offset(1);
    bool const mirrored = options.mirror || (options.flip && draws.uniform(3 * part + 2) < 0.5F);
    TurnedPixels const turned(width, options.turn ? turns.of(ids[n]) : 0);
    for (Index c = part * channels / parts; c < (part + 1) * channels / parts; ++c) {
      std::uint8_t const* const source = &pixels(ids[n], 0, 0, c);
      T* const target = images + n * height * width * channels + c;
      auto const level = [=](int y, int x) {
        Index const from_y = larger(0, smaller(y + down, height - 1));
        Index const from_x = larger(0, smaller((mirrored ? width - 1 - x : x) + right, width - 1));
        return level_of<T>(source[turned.at(from_y, from_x) * channels]);
      };
      auto const fill = [&](auto const& pixel) {
        team.each(height, width,
                  [=](int y, int x) { target[(Index{y} * width + x) * channels] = pixel(y, x); });
      };
      if (options.jitter == 0) {
        fill(level);
      } else {
        Jitter const jitter(options.jitter, options.relight, draws.fork(-1 - part), height, width);
        fill([=](int y, int x) { return jitter.at<T>(y, x, level); });
      }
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

template <Backend B, Real T = float>
class Loader final : public Batches<B, T> {
 public:
  /// With a collective, each process gets its portion of every batch.
  Loader(B& backend, ImageSet const& set, LoaderOptions const& options,
         Collective<B>* collective = nullptr)
      : Batches<B, T>(set.size(), options, collective, set.labels), backend_(&backend) {
    detail::require_shape("Loader", "labels", Shape{set.labels.size()}, {set.size()}, "pixels",
                          set.pixels.shape());
    detail::require(options.window == 1, "Loader: only a Stream crops to a window");
    detail::require<ShapeError>(!options.pairs || set.pixels.extent(3) % 2 == 0,
                                "Loader: pairs need an even number of channels");
    detail::require<ShapeError>(!options.turn || set.pixels.extent(1) == set.pixels.extent(2),
                                "Loader: images of shape ", set.image_shape(),
                                " are not square, so they cannot be turned");
    pixels_ = upload(backend, set.pixels);
    all_labels_ = upload(backend, view_of(set.labels));
    ids_ = {backend, {set.size()}};
    images_ = {backend, set.pixels.shape().with(0, this->largest_share())};
    labels_ = {backend, {this->largest_share()}};
  }

  [[nodiscard]] Batch<B, T> batch(Index step) override {
    auto const share = this->share(step);
    if (this->enter_epoch_of(step)) upload(*backend_, view_of(this->order()), ids_.view());
    auto const ids = ids_.view().slice(0, share.first, share.count);
    backend_->for_each_team({share.count * (this->options().pairs ? 2 : 1), 256},
                            detail::CutBatch<typename B::Space, T>{
                                pixels_,
                                ids.data(),
                                images_.data(),
                                this->augmentation(step),
                                this->options(),
                                {this->options().seed, step / this->steps_per_epoch()}});
    for_each(*backend_, share.count,
             detail::CutLabels{all_labels_.data(), ids.data(), labels_.data()});
    return this->shared({images_.view().slice(0, 0, share.count),
                         labels_.view().slice(0, 0, share.count), step, ids});
  }

 private:
  B* backend_;
  TensorOn<B, std::uint8_t, 4> pixels_;
  TensorOn<B, std::int32_t, 1> all_labels_;
  TensorOn<B, Index, 1> ids_;
  TensorOn<B, T, 4> images_;
  TensorOn<B, std::int32_t, 1> labels_;
};

}  // namespace ccnn
