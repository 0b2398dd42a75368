// Batches of samples that stay on disk. The next batch is read while the model works on this one,
// and memory holds just those two.
#pragma once

#include <cstdint>
#include <functional>
#include <future>
#include <string_view>
#include <vector>

#include "ccnn/io/batches.hpp"
#include "ccnn/io/image_set.hpp"

namespace ccnn {

/// Images, or features of images, that can be read one by one from several threads.
class SampleSource {
 public:
  virtual ~SampleSource() = default;
  [[nodiscard]] virtual Index size() const = 0;
  [[nodiscard]] virtual Shape<3> shape() const = 0;
  /// Changes if any sample does.
  [[nodiscard]] virtual std::uint64_t fingerprint() const = 0;
  /// With `mirrored`, the sample of the image mirrored left to right.
  virtual void read(Index row, bool mirrored, float* target) const = 0;
};

namespace detail {

inline std::uint64_t hash_more(std::uint64_t so_far, std::string_view bytes) {
  return Random(so_far).bits(static_cast<Index>(std::hash<std::string_view>()(bytes)));
}

}  // namespace detail

/// The source must outlive the stream.
template <Backend B>
class Stream final : public Batches<B, float> {
 public:
  /// `readers` threads share the reading of each batch.
  Stream(B& backend, SampleSource const& source, Selection selection, LoaderOptions const& options,
         Collective<B>* collective = nullptr, int readers = 1)
      : Batches<B, float>(selection.size(), options, collective),
        backend_(backend),
        source_(source),
        selection_(std::move(selection)),
        readers_(std::max(readers, 1)) {
    detail::require(options.shift == 0 && !options.pairs, "Stream: only a Loader shifts or pairs");
    detail::require(std::ssize(selection_.labels) == selection_.size() &&
                        std::all_of(selection_.rows.begin(), selection_.rows.end(),
                                    [&](Index row) { return 0 <= row && row < source.size(); }),
                    "Stream: each row must be in the source, and have one label");
    Shape<3> const sample = source.shape();
    Shape<4> const shape{this->largest_share(), sample[0], sample[1], sample[2]};
    for (Staged& staged : staged_) staged.samples = Tensor<float, 4>(shape);
    if constexpr (!on_host) samples_ = {backend, shape};
    ids_ = {backend, {shape[0]}};
    labels_ = {backend, {shape[0]}};
  }

  Stream(Stream&&) = delete;  // The readers refer to it.

  [[nodiscard]] Batch<B, float> batch(Index step) override {
    Index const count = this->share(step).count;
    if (step != next_step_) start_reading(step);
    next_step_ = -1;
    for (auto& reader : reading_) reader.get();
    std::swap(staged_[0], staged_[1]);
    start_reading(step + 1);

    Staged const& ready = staged_[0];
    auto const ids = ids_.view().slice(0, 0, count);
    auto const labels = labels_.view().slice(0, 0, count);
    upload(backend_, view_of(ready.ids), ids);
    upload(backend_, view_of(ready.labels), labels);
    if constexpr (on_host) {
      return this->shared({ready.samples.view().slice(0, 0, count), labels, step, ids});
    } else {
      upload(backend_, ready.samples.view().slice(0, 0, count), samples_.view().slice(0, 0, count));
      return this->shared({samples_.view().slice(0, 0, count), labels, step, ids});
    }
  }

 private:
  static constexpr bool on_host = std::same_as<typename B::Space, Host>;

  struct Staged {
    Tensor<float, 4> samples;
    std::vector<Index> ids;
    std::vector<std::int32_t> labels;
  };

  /// Into the second buffer.
  void start_reading(Index step) {
    reading_.clear();  // Waits for whatever was read in vain.
    auto const share = this->share(step);
    this->enter_epoch_of(step);
    Staged& next = staged_[1];
    auto const first = this->order().begin() + share.first;
    next.ids.assign(first, first + share.count);
    next.labels.clear();
    for (Index const id : next.ids) next.labels.push_back(selection_.labels.data()[id]);
    for (int reader = 0; reader < readers_; ++reader) {
      reading_.push_back(std::async(std::launch::async, [this, &next, reader, step] {
        for (Index i = reader; i < std::ssize(next.ids); i += readers_) {
          Index const id = next.ids.data()[i];
          bool const flipped =
              this->options().flip && this->augmentation(step).fork(id).uniform(2) < 0.5F;
          source_.read(selection_.rows.data()[id], flipped || this->options().mirror,
                       &next.samples(i, 0, 0, 0));
        }
      }));
    }
    next_step_ = step;
  }

  B& backend_;
  SampleSource const& source_;
  Selection selection_;
  int readers_;
  Staged staged_[2];
  TensorOn<B, float, 4> samples_;
  TensorOn<B, Index, 1> ids_;
  TensorOn<B, std::int32_t, 1> labels_;
  Index next_step_ = -1;
  std::vector<std::future<void>> reading_;  ///< Last, so that it is waited for first.
};

}  // namespace ccnn
