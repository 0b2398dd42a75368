// Which samples each step takes. A batch depends only on the seed and the step, so a run resumes
// from its step alone, and on any number of processes.
#pragma once

#include <numeric>

#include "ccnn/nn/pass.hpp"

namespace ccnn {
namespace detail {

/// Up to `most` samples, and so few that VGG-16's activations take about a gigabyte.
inline Index samples_that_fit(Shape<3> sample, Index most) {
  constexpr Index values = Index{8} * 448 * 448 * 3;
  return std::clamp<Index>(values / std::max<Index>(sample.size(), 1), 1, most);
}

inline Index window_side(Index side, double window) {
  require(0 < window && window <= 1, "Stream: the window must be over 0 and at most 1, not ",
          window);
  return std::min(side, std::max<Index>(std::llround(static_cast<double>(side) * window), 1));
}

/// How many samples to take through a deep network at a time.
inline Index inference_batch(Shape<3> sample) { return samples_that_fit(sample, 16); }

}  // namespace detail

struct LoaderOptions {
  Index batch = 128;     ///< Over all processes together.
  bool shuffle = false;  ///< Anew for each epoch.
  bool flip = false;     ///< Mirrors half of the images, left to right.
  bool mirror = false;   ///< Mirrors all of them.
  Index shift = 0;       ///< Moves each image by up to this many pixels, repeating its edge.
  bool pairs = false;    ///< The channels are two images, each flipped and shifted on its own.
  std::uint64_t seed = 0;
  /// Crops each image to this fraction of its sides, at a random place. Only a Stream does.
  double window = 1;
  /// Turns each image, or both of a pair, by a multiple of 90°, drawn anew for each epoch. Only a
  /// Loader does.
  bool turn = false;
  /// Draws from each class equally often. An epoch keeps its length, so it repeats the samples of a
  /// small class, and takes the next few of a large one.
  bool balance = false;
  /// Spreads an epoch's samples evenly over its steps, so that batch norm never meets a last batch
  /// of a few.
  bool even = false;
  /// At 1, zooms each image by up to 15% and tilts it by up to 10°. Only a Loader does.
  double jitter = 0;
  bool relight = false;  ///< The jitter also changes the exposure, and the side that is lit.
};

namespace detail {

/// How often a loader with the option `turn` turns each sample anticlockwise by 90° in one epoch.
struct QuarterTurns {
  Random random;

  QuarterTurns(std::uint64_t seed, Index epoch) : random(Random(seed).fork("turn").fork(epoch)) {}
  [[nodiscard]] CCNN_HD int of(Index sample) const {
    return static_cast<int>(random.below(4, sample));
  }
};

}  // namespace detail

/// A sample's id is its position in the set.
template <Backend B, Real T = float>
class Batches {
 public:
  /// This process's part of one step, as positions in the epoch's order.
  struct Share {
    Index first;
    Index count;
    Index global_count;
  };

  Batches(Batches&&) noexcept = default;
  virtual ~Batches() = default;

  /// Steps run on from one epoch into the next. The batch is valid until the next call.
  [[nodiscard]] virtual Batch<B, T> batch(Index step) = 0;

  [[nodiscard]] Index size() const { return std::ssize(order_); }
  [[nodiscard]] Collective<B>* collective() const { return collective_; }

  /// Without `even`, an epoch's last batch holds what is left over.
  [[nodiscard]] Index steps_per_epoch() const { return detail::divide_up(size(), options_.batch); }

  [[nodiscard]] Share share(Index step) const {
    detail::require(step >= 0, "Loader: the step must not be negative, not ", step);
    auto const start_of = [&](Index place) {
      return options_.even ? place * size() / steps_per_epoch()
                           : std::min(place * options_.batch, size());
    };
    Index const first = start_of(step % steps_per_epoch());
    Index const count = start_of(step % steps_per_epoch() + 1) - first;
    Index const index = collective_ != nullptr ? collective_->index() : 0;
    Index const begin = count * index / processes();
    return {first + begin, count * (index + 1) / processes() - begin, count};
  }

 protected:
  /// `labels` has one for each sample, and is needed only to balance the classes.
  Batches(Index count, LoaderOptions const& options, Collective<B>* collective,
          std::span<std::int32_t const> labels = {})
      : options_(options), collective_(collective), order_(static_cast<std::size_t>(count)) {
    detail::require(options.batch > 0 && options.shift >= 0 && count > 0,
                    "Loader: needs images (it has ", count, "), a positive batch (", options.batch,
                    ") and no negative shift (", options.shift, ")");
    detail::require(0 <= options.jitter && options.jitter <= 1,
                    "Loader: jitter must be from 0 to 1, not ", options.jitter);
    options_.batch = std::min(options.batch, count);
    if (options.balance) group_by_class(labels);
  }

  [[nodiscard]] LoaderOptions const& options() const { return options_; }
  [[nodiscard]] Index largest_share() const {
    return detail::divide_up(options_.batch, processes());
  }
  [[nodiscard]] Random augmentation(Index step) const {
    return Random(options_.seed).fork("augment").fork(step);
  }

  /// Puts order() in that of the step's epoch. False if it already was.
  bool enter_epoch_of(Index step) {
    Index const epoch = step / steps_per_epoch();
    if (std::exchange(epoch_, epoch) == epoch) return false;
    std::iota(order_.begin(), order_.end(), 0);
    for (Index i = 0; !by_class_.empty() && i < size(); ++i) {
      Index const turn = epoch * size() + i;
      auto const& members = by_class_.data()[turn % std::ssize(by_class_)];
      order_.data()[i] = members.data()[turn / std::ssize(by_class_) % std::ssize(members)];
    }
    if (options_.shuffle)
      Random(options_.seed).fork("order").fork(epoch).shuffle(std::span(order_));
    return true;
  }

  [[nodiscard]] std::vector<Index> const& order() const { return order_; }

  [[nodiscard]] Batch<B, T> shared(Batch<B, T> batch) const {
    batch.global_size = share(batch.step).global_count;
    batch.collective = collective_;
    return batch;
  }

 private:
  void group_by_class(std::span<std::int32_t const> labels) {
    detail::require(std::ssize(labels) == size(), "Loader: to balance, each image needs one label");
    std::map<std::int32_t, std::vector<Index>> classes;
    for (Index id = 0; auto const label : labels) classes[label].push_back(id++);
    bool is_even = true;
    for (auto& [label, members] : classes) {
      is_even = is_even && members.size() * classes.size() == labels.size();
      Random(options_.seed).fork("members").fork(label).shuffle(std::span(members));
      by_class_.push_back(std::move(members));
    }
    if (is_even) by_class_.clear();
  }

  [[nodiscard]] Index processes() const {
    return collective_ != nullptr ? collective_->count() : 1;
  }

  LoaderOptions options_;
  Collective<B>* collective_;
  Index epoch_ = -1;
  std::vector<Index> order_;
  std::vector<std::vector<Index>> by_class_;  ///< Empty unless there are classes to even out.
};

}  // namespace ccnn
