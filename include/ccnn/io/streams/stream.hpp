// Batches of samples that stay on disk. The next batch is read, and sent to a GPU, while the model
// works on this one, and memory holds just those two.
#pragma once

#include "ccnn/data/batches.hpp"
#include "ccnn/data/image_set.hpp"
#include "ccnn/io/images/image_id.hpp"
#include "ccnn/io/streams/detail/staging.hpp"

namespace ccnn {

/// Images, or features of images, that can be read one by one from several threads.
class SampleSource {
 public:
  virtual ~SampleSource() = default;
  [[nodiscard]] virtual Index size() const = 0;
  [[nodiscard]] virtual Shape<3> shape() const = 0;
  /// Changes if any sample does.
  [[nodiscard]] virtual std::uint64_t fingerprint() const = 0;
  /// For each sample, a number that changes if it does. A FeatureCache keeps the features of a
  /// sample whose key stays. By default every key changes with the fingerprint.
  [[nodiscard]] virtual std::vector<std::uint64_t> sample_keys() const {
    std::vector<std::uint64_t> all(static_cast<std::size_t>(size()));
    Random const whole(fingerprint());
    for (Index row = 0; auto& key : all) key = whole.bits(row++);
    return all;
  }
  /// With `mirrored`, the sample of the image mirrored left to right.
  virtual void read(Index row, bool mirrored, float* target) const = 0;
  /// False if read() gives the same sample either way.
  [[nodiscard]] virtual bool has_mirror_images() const { return true; }
};

namespace detail {

/// A source as it is, or without its mirror images.
class MirroredIf final : public SampleSource {
 public:
  MirroredIf(bool mirrors, SampleSource const& source)
      : source_(source), mirrors_(mirrors && source.has_mirror_images()) {}

  [[nodiscard]] Index size() const override { return source_.size(); }
  [[nodiscard]] Shape<3> shape() const override { return source_.shape(); }
  [[nodiscard]] std::uint64_t fingerprint() const override { return source_.fingerprint(); }
  [[nodiscard]] std::vector<std::uint64_t> sample_keys() const override {
    return source_.sample_keys();
  }
  [[nodiscard]] bool has_mirror_images() const override { return mirrors_; }
  void read(Index row, bool mirrored, float* target) const override {
    source_.read(row, mirrored && mirrors_, target);
  }

 private:
  SampleSource const& source_;
  bool mirrors_;
};

}  // namespace detail

/// The source must outlive the stream.
template <Backend B>
class Stream final : public Batches<B, float> {
 public:
  /// `readers` threads read each batch together.
  Stream(B& backend, SampleSource const& source, Selection selection, LoaderOptions const& options,
         Collective<B>* collective = nullptr, int readers = 1)
      : Batches<B, float>(selection.size(), options, collective, selection.labels),
        source_(source),
        selection_(std::move(selection)),
        readers_(std::max(readers, 1)),
        shape_{detail::window_side(source.shape()[0], options.window),
               detail::window_side(source.shape()[1], options.window), source.shape()[2]},
        uncropped_(
            {options.window < 1 ? readers_ : 0, source.shape()[0], source.shape()[1], shape_[2]}),
        staged_{{backend, bytes_for(this->largest_share())},
                {backend, bytes_for(this->largest_share())}} {
    detail::require(options.shift == 0 && !options.pairs, "Stream: only a Loader shifts or pairs");
    detail::require(!options.turn, "Stream: only a Loader turns images");
    detail::require(std::ssize(selection_.labels) == selection_.size() &&
                        std::all_of(selection_.rows.begin(), selection_.rows.end(),
                                    [&](Index row) { return 0 <= row && row < source.size(); }),
                    "Stream: each row must be in the source, and have one label");
  }

  Stream(Stream&&) = delete;  // The readers refer to it.

  [[nodiscard]] Batch<B, float> batch(Index step) override {
    Index const count = this->share(step).count;
    if (step != next_step_) start_reading(step);
    next_step_ = -1;
    reading_.get();
    std::byte* const ready = staged_[filling_].receive(bytes_for(count));
    filling_ = 1 - filling_;
    // Only a training, which shuffles, is sure to go on into another epoch.
    if (this->options().shuffle || step + 1 < this->steps_per_epoch()) start_reading(step + 1);
    auto const parts = parts_of<typename B::Space>(ready, count);
    return this->shared({parts.samples, parts.labels, step, parts.ids});
  }

 private:
  /// A batch lies in one block, so that it takes one copy.
  template <class Space>
  struct Parts {
    View<Index, 1, Space> ids;
    View<std::int32_t, 1, Space> labels;
    View<float, 4, Space> samples;
  };

  static Index samples_offset(Index count) {
    return detail::round_up((count + 1) * Index{sizeof(Index) + sizeof(std::int32_t)}, 256);
  }

  [[nodiscard]] Shape<4> batch_shape(Index count) const {
    return {count, shape_[0], shape_[1], shape_[2]};
  }

  [[nodiscard]] Index bytes_for(Index count) const {
    return samples_offset(count) + detail::checked_bytes(batch_shape(count), sizeof(float));
  }

  template <class Space>
  Parts<Space> parts_of(std::byte* block, Index count) const {
    auto* const ids = reinterpret_cast<Index*>(block);
    return {{ids, {count}},
            {reinterpret_cast<std::int32_t*>(ids + count), {count}},
            {reinterpret_cast<float*>(block + samples_offset(count)), batch_shape(count)}};
  }

  void start_reading(Index step) {
    reading_ = {};  // Waits for whatever was read in vain.
    auto const share = this->share(step);
    this->enter_epoch_of(step);
    detail::Staging<B> const& next = staged_[filling_];
    auto const parts = parts_of<Host>(next.host(), share.count);
    for (Index i = 0; i < share.count; ++i) {
      parts.ids(i) = this->order().data()[share.first + i];
      parts.labels(i) = selection_.labels.data()[parts.ids(i)];
    }
    next.reclaim();
    reading_ = std::async(std::launch::async, [this, &next, parts, step] {
      std::vector<std::future<void>> others;
      for (int reader = 1; reader < readers_; ++reader)
        others.push_back(std::async(std::launch::async, &Stream::read, this, parts, step, reader));
      read(parts, step, 0);
      for (auto& other : others) other.get();
      next.send(bytes_for(parts.ids.size()));
    });
    next_step_ = step;
  }

  void read(Parts<Host> const& parts, Index step, int reader) {
    for (Index i = reader; i < parts.ids.size(); i += readers_) {
      Index const id = parts.ids(i);
      Random const random = this->augmentation(step).fork(id);
      bool const flipped = this->options().flip && random.uniform(2) < 0.5F;
      bool const crops = uncropped_.size() > 0;
      source_.read(selection_.rows.data()[id], flipped || this->options().mirror,
                   crops ? &uncropped_(reader, 0, 0, 0) : &parts.samples(i, 0, 0, 0));
      if (!crops) continue;
      Index const top = random.below(uncropped_.extent(1) - shape_[0] + 1, 0);
      Index const left = random.below(uncropped_.extent(2) - shape_[1] + 1, 1);
      for (Index y = 0; y < shape_[0]; ++y) {
        std::copy_n(&uncropped_(reader, top + y, left, 0), shape_[1] * shape_[2],
                    &parts.samples(i, y, 0, 0));
      }
    }
  }

  SampleSource const& source_;
  Selection selection_;
  int readers_;
  Shape<3> shape_;              ///< Of a sample in a batch.
  Tensor<float, 4> uncropped_;  ///< A whole sample for each reader, if they are cropped.
  detail::Staging<B> staged_[2];
  int filling_ = 0;
  Index next_step_ = -1;
  std::future<void> reading_;  ///< Last, so that it is waited for first.
};

}  // namespace ccnn
