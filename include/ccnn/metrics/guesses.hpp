// A model's best class for an image, how sure it is, and whether the image is of any class at all.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "ccnn/core/tensor.hpp"

namespace ccnn {

/// What a model makes of one image.
struct Guess {
  std::int32_t label = 0;
  float score = 0;  ///< The label's probability, or for a match in a gallery the cosine.
  /// How far the label's logit is above the mean logit. It is low for an image of no known class.
  float typicality = 0;
  float lead = 0;  ///< How far it is above the next best.
};

namespace detail {

/// From a logit for each class.
[[nodiscard]] inline Guess guess_from(std::span<float const> logits) {
  require(!logits.empty(), "guess_from: there are no logits");
  auto const best = std::max_element(logits.begin(), logits.end());
  double odds = 0;
  double gaps = 0;
  float lead = logits.size() > 1 ? std::numeric_limits<float>::infinity() : 0;
  for (float const& logit : logits) {
    if (&logit != &*best) lead = std::min(lead, *best - logit);
    odds += std::exp(logit - *best);
    gaps += *best - logit;
  }
  return {static_cast<std::int32_t>(best - logits.begin()), static_cast<float>(1 / odds),
          static_cast<float>(gaps / static_cast<double>(logits.size())), lead};
}

/// The same for each row of (n, classes).
[[nodiscard]] inline std::vector<Guess> guesses_from(Tensor<float, 2> const& logits) {
  std::vector<Guess> guesses;
  guesses.reserve(static_cast<std::size_t>(logits.extent(0)));
  for (Index n = 0; n < logits.extent(0); ++n)
    guesses.push_back(guess_from({&logits(n, 0), static_cast<std::size_t>(logits.extent(1))}));
  return guesses;
}

/// A Guess as the first values of a table's row, which processes can add up.
inline constexpr Index guess_width = 4;

/// Returns the end of what it wrote.
inline float* write_guess(View<float const, 1> logits, float* row) {
  Guess const guess = guess_from({logits.data(), static_cast<std::size_t>(logits.size())});
  *row++ = static_cast<float>(guess.label);
  *row++ = guess.score;
  *row++ = guess.typicality;
  *row++ = guess.lead;
  return row;
}

inline std::vector<Guess> read_guesses(Tensor<float, 2> const& table) {
  std::vector<Guess> guesses;
  guesses.reserve(static_cast<std::size_t>(table.extent(0)));
  for (Index n = 0; n < table.extent(0); ++n)
    guesses.push_back(
        {static_cast<std::int32_t>(table(n, 0)), table(n, 1), table(n, 2), table(n, 3)});
  return guesses;
}

inline std::vector<std::int32_t> labels_of(std::vector<Guess> const& guesses) {
  std::vector<std::int32_t> labels(guesses.size());
  std::transform(guesses.begin(), guesses.end(), labels.begin(),
                 [](Guess const& guess) { return guess.label; });
  return labels;
}

/// The typicality of each Guess or Prediction, in rising order. Of more than 2,000, it keeps that
/// many, evenly spaced.
template <class Found>
[[nodiscard]] std::vector<float> typicality_of(std::vector<Found> const& known) {
  std::vector<float> all(known.size());
  std::transform(known.begin(), known.end(), all.begin(),
                 [](Found const& one) { return one.typicality; });
  std::sort(all.begin(), all.end());
  std::size_t const kept = std::min<std::size_t>(all.size(), 2000);
  for (std::size_t i = 0; i < kept; ++i) all[i] = all[(2 * i + 1) * all.size() / (2 * kept)];
  all.resize(kept);
  return all;
}

/// The typicality that about this fraction of new images of the known classes fall under, given
/// what typicality_of() gave for n others. A fraction under 1 / (n + 1) counts as that.
[[nodiscard]] inline float rejection_threshold(std::span<float const> known, double fraction) {
  require(0 < fraction && fraction < 1, "`reject`: it must be over 0 and under 1, not ", fraction);
  require(!known.empty(),
          "`reject`: the model keeps no scores of held-out images, as happens with a checkpoint, "
          "or with training on all the images or in PyTorch; give some with `calibrate`");
  auto const place = static_cast<std::size_t>(fraction * static_cast<double>(known.size() + 1));
  return known[std::max<std::size_t>(place, 1) - 1];
}

}  // namespace detail
}  // namespace ccnn
