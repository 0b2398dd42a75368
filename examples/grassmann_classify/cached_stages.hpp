// A network whose leading stages are frozen, and so are read from a cache instead of computed.
#pragma once

#include <deque>
#include <iostream>

#include "ccnn/io/feature_cache.hpp"
#include "grassmann/grassmann.hpp"
#include "support/progress.hpp"

namespace examples {

template <ccnn::Backend B>
class CachedStages {
 public:
  CachedStages(B& backend, ccnn::Collective<B>* processes, ccnn::Sequential<B>& net,
               ccnn::SampleSource const& images, std::filesystem::path root, int readers)
      : backend_(backend),
        processes_(processes),
        net_(net),
        images_(images),
        root_(std::move(root)),
        readers_(readers) {}

  /// Freezes the next stage, and computes whatever the cache lacks of its output.
  void freeze_next() {
    auto stage = net_.part(next_name(), next_name());
    ccnn::FeatureCache cache(backend_, stage, source(), root_);
    if (is_first_process()) {
      std::cerr << "The cache of \"" << next_name() << "\" takes " << mebibytes(cache.bytes())
                << " MiB, " << mebibytes(cache.missing_bytes()) << " still to compute, in "
                << cache.folder().string() << '\n';
    }
    Progress progress(cache.size(), 0, "image");
    cache.fill(
        backend_, stage, source(), [&](Index done) { progress.advance(done); }, processes_,
        readers_);
    caches_.push_back(std::move(cache));
  }

  [[nodiscard]] ccnn::Collective<B>* processes() const { return processes_; }

  void thaw() { caches_.clear(); }

  /// From the first stage that is not frozen.
  [[nodiscard]] ccnn::Sequential<B> rest(std::string_view last = "classify") const {
    return net_.part(next_name(), last);
  }

  /// What rest() takes.
  [[nodiscard]] ccnn::Stream<B> stream(ccnn::Selection const& set,
                                       ccnn::LoaderOptions const& options) const {
    return {backend_, source(), set, options, processes_, readers_};
  }

  [[nodiscard]] ccnn::Stream<B> stream_for_inference(ccnn::Selection const& set,
                                                     bool mirror = false) const {
    Index const count = processes_ != nullptr ? processes_->count() : 1;
    return stream(set,
                  {.batch = count * ccnn::inference_batch(source().shape()), .mirror = mirror});
  }

  /// Scores each image by the mean over it and its mirror image.
  [[nodiscard]] ccnn::Scores test(ccnn::Selection const& set) const {
    auto const scores_of = [&](bool mirror) {
      auto loader = stream_for_inference(set, mirror);
      return ccnn::outputs_of(backend_, rest(), loader);
    };
    auto scores = scores_of(false);
    auto const mirrored = scores_of(true);
    for (Index i = 0; i < scores.size(); ++i) scores.data()[i] += mirrored.data()[i];
    return ccnn::score(ccnn::best_labels(scores), set);
  }

 private:
  static Index mebibytes(Index bytes) { return ccnn::detail::divide_up(bytes, Index{1} << 20); }

  [[nodiscard]] std::string next_name() const { return net_.names().at(caches_.size()); }
  [[nodiscard]] ccnn::SampleSource const& source() const {
    return caches_.empty() ? images_ : caches_.back();
  }

  B& backend_;
  ccnn::Collective<B>* processes_;
  ccnn::Sequential<B>& net_;
  ccnn::SampleSource const& images_;
  std::filesystem::path root_;
  int readers_;
  std::deque<ccnn::FeatureCache> caches_;
};

}  // namespace examples
