// A network whose first layers do not train, so that their output is read from a cache on disk and
// not computed again in each epoch.
#pragma once

#include <deque>

#include "ccnn/core/detail/stopwatch.hpp"
#include "ccnn/io/streams/feature_cache.hpp"
#include "ccnn/metrics/accuracy.hpp"
#include "ccnn/nn/sequential.hpp"
#include "ccnn/train/callbacks.hpp"
#include "ccnn/train/options.hpp"

namespace ccnn {

template <Backend B>
class CachedLayers {
 public:
  /// The network must be initialised. It and the images must outlive this.
  CachedLayers(B& backend, Sequential<B>& net, SampleSource const& images,
               CacheOptions options = {}, Callbacks const& callbacks = {},
               Collective<B>* processes = nullptr)
      : backend_(backend),
        net_(net),
        images_(images),
        options_(std::move(options)),
        callbacks_(detail::of_process(callbacks, processes)),
        processes_(processes) {}

  /// From now on, just the first `count` layers are read from the cache. This computes what the
  /// cache lacks. Before a cached layer's weights change, call it with a count that leaves it out.
  void cache_first(Index count) {
    detail::require(0 <= count && count < std::ssize(net_.names()), "CachedLayers: cannot cache ",
                    count, " of ", net_.names().size(), " layers; one must be left");
    while (std::ssize(caches_) > count) caches_.pop_back();
    while (std::ssize(caches_) < count) cache_next();
  }

  /// The layers that are not cached, up to `last` or by default to the end.
  [[nodiscard]] Sequential<B> rest(std::string const& last = "") const {
    return net_.part(next_name(), last.empty() ? net_.names().back() : last);
  }

  /// What rest() takes.
  [[nodiscard]] std::unique_ptr<Batches<B>> batches(Selection const& set,
                                                    LoaderOptions const& options) const {
    return std::make_unique<Stream<B>>(backend_, source(), set, options, processes_,
                                       options_.readers);
  }

  /// The same in order, and in batches of a size that suits inference.
  [[nodiscard]] std::unique_ptr<Batches<B>> batches_in_order(Selection const& set,
                                                             bool mirror = false) const {
    Index const count = processes_ != nullptr ? processes_->count() : 1;
    return batches(set,
                   {.batch = count * detail::inference_batch(source().shape()), .mirror = mirror});
  }

  /// The network's output as a row for each image: the mean over it and its mirror image.
  [[nodiscard]] Tensor<float, 2> outputs(Selection const& set) const {
    if (set.size() == 0) return {};
    return outputs_of(backend_, rest(), *batches_in_order(set), mirrored(set).get());
  }

  /// The best class of each row with any `offsets` added, without holding all the rows.
  [[nodiscard]] std::vector<Guess> guesses(Selection const& set,
                                           std::span<float const> offsets = {}) const {
    if (set.size() == 0) return {};
    return detail::guesses_of(backend_, rest(), *batches_in_order(set), mirrored(set).get(),
                              offsets);
  }

  /// Scores each image by those.
  [[nodiscard]] Scores test(Selection const& set, std::span<float const> offsets = {}) const {
    return score(detail::labels_of(guesses(set, offsets)), set);
  }

 private:
  [[nodiscard]] std::unique_ptr<Batches<B>> mirrored(Selection const& set) const {
    return source().has_mirror_images() ? batches_in_order(set, true) : nullptr;
  }

  void cache_next() {
    if (net_[next_name()].blueprint() == Sequential<B>().blueprint()) {
      caches_.emplace_back();  // It passes its input on.
      return;
    }
    if (options_.folder.empty()) options_.folder = detail::default_cache_folder();
    auto layer = net_.part(next_name(), next_name());
    FeatureCache cache(backend_, layer, source(), options_.folder, options_.limit);
    Index const missing = cache.missing_samples();
    if (callbacks_.on_message) {
      auto const mebibytes = [](Index bytes) { return detail::divide_up(bytes, Index{1} << 20); };
      callbacks_.on_message(detail::text(
          "The cache of \"", next_name(), "\" takes ", mebibytes(cache.bytes()), " MiB, with ",
          mebibytes(cache.bytes_of(missing)), " MiB still to compute, for ", missing, " of ",
          cache.size(), " images, in ", cache.folder().string(),
          cache.bytes() > options_.limit
              ? "; that passes its limit, and is kept until other features need the room"
              : ""));
    }
    detail::Stopwatch watch;
    auto const report = [&](Index done) {
      watch.lap();
      if (callbacks_.on_progress && missing > 0)
        callbacks_.on_progress({"image", std::max<Index>(done - cache.size() + missing, 0), missing,
                                watch.total_seconds()});
    };
    cache.fill(backend_, layer, source(), report, processes_, options_.readers);
    caches_.emplace_back(std::move(cache));
  }

  [[nodiscard]] std::string next_name() const { return net_.names().at(caches_.size()); }
  [[nodiscard]] SampleSource const& source() const {
    SampleSource const* last = &images_;
    for (auto const& cache : caches_) {
      if (cache) last = &*cache;
    }
    return *last;
  }

  B& backend_;
  Sequential<B>& net_;
  SampleSource const& images_;
  CacheOptions options_;
  Callbacks callbacks_;
  Collective<B>* processes_;
  std::deque<std::optional<FeatureCache>> caches_;
};

}  // namespace ccnn
