// LFW's image-restricted protocol for telling whether two faces show the same person: for each
// fold, a new model trains on the other folds' pairs and knows nothing else of who is shown. This
// is what ccnn_verify runs.
#pragma once

#include "ccnn/io/occluders.hpp"
#include "ccnn/recipes/conditional.hpp"

namespace ccnn {

struct VerificationOptions {
  std::optional<int> folds{};  ///< Test on only so many, from the first.
  bool occlude = false;        ///< Make eight pairs of each, with a part of each face hidden.
  double validation = 0;       ///< The fraction of the other folds to hold out.
  std::uint64_t seed = 0;      ///< Of the occluders.
  /// For data that is given by its path: a second list to test on, after training on all the first.
  std::filesystem::path test_pairs{};
};

/// `faces` holds the image of each of the list's paths. train(fold, data), with folds counted from
/// 0, returns the result() of train_conditional() on that data with the option `pairs`.
[[nodiscard]] CCNN_API VerificationResult
cross_validate(PairList const& list, ImageSet const& faces, VerificationOptions const& options,
               std::function<ConditionalResult(int fold, Dataset const& data)> const& train);

namespace detail {

using TrainOnPairs =
    std::function<ConditionalResult(Dataset const&, ImageFormat const&, ConditionalOptions const&)>;

CCNN_API VerificationResult verify(std::filesystem::path const& path, ConditionalOptions options,
                                   VerificationOptions protocol,
                                   Table<ConditionalInfo> const& models, bool saves,
                                   TrainOnPairs const& train);

}  // namespace detail

/// The same from a path that read_pairs() takes. `pairs`, the seed and the validation fraction go
/// by `options`. Each fold is saved in a folder of its own, and the first's model above those too.
/// `overwrite` replaces them one by one. With `train_on_all` there is one model, and no score.
template <Backend B>
[[nodiscard]] VerificationResult cross_validate(B& backend, std::filesystem::path const& data,
                                                ConditionalOptions options = {},
                                                VerificationOptions const& protocol = {},
                                                ConditionalContext<B> const& context = {}) {
  options.callbacks = detail::of_process(options.callbacks, context.processes);
  return detail::verify(
      data, options, protocol, context.models,
      context.processes == nullptr || context.processes->index() == 0,
      [&](Dataset const& pairs, ImageFormat const& format, ConditionalOptions const& of_fold) {
        return train_conditional(backend, pairs, format, of_fold, context).result();
      });
}

}  // namespace ccnn

#ifndef CCNN_COMPILED
#include "ccnn/recipes/detail/verification-inl.hpp"
#endif
