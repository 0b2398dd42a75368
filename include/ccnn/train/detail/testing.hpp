// What every recipe does with the images that were held out.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "ccnn/io/model_file.hpp"
#include "ccnn/train/result.hpp"

namespace ccnn::detail {

/// Throws if the model gives nine in ten of some training images the very same output, as it does
/// once all the units of a layer are off. Each class has an equal part of those images.
template <class Set>
void require_alive(Set const& train, auto const& guess) {
  constexpr std::size_t sample_size = 128;
  std::map<std::int32_t, std::vector<Index>> by_class;
  for (Index at = 0; auto const label : train.labels) by_class[label].push_back(at++);
  if (by_class.size() < 2) return;
  std::vector<Index> sample;
  for (std::size_t round = 0; sample.size() < std::min(sample_size, train.labels.size()); ++round) {
    for (auto const& [label, members] : by_class) {
      if (sample.size() < sample_size) sample.push_back(members[round % members.size()]);
    }
  }
  std::vector<Guess> guesses = guess(train.select(sample));
  std::sort(guesses.begin(), guesses.end(),
            [](Guess a, Guess b) { return a.typicality < b.typicality; });
  Guess const middle = guesses[guesses.size() / 2];
  auto const same = std::count_if(guesses.begin(), guesses.end(), [&](Guess one) {
    return one.label == middle.label &&
           std::abs(one.typicality - middle.typicality) <= 2e-5F + 1e-6F * middle.typicality;
  });
  require<NumericError>(
      10 * same < 9 * std::ssize(guesses),
      "the network has died: its output no longer depends on the image, and is "
      "the same for ",
      same, " of ", guesses.size(),
      " training images; check that they differ, and train again with a lower `rate`");
}

/// guess(set) gives a Guess for each image of a set that is not empty. Rejection is calibrated on
/// the validation split if there is one, and else on the test split.
template <class Set>
void note_tests(TrainingResult& result, ModelInfo& info, Splits<Set> const& data,
                auto const& guess) {
  require_alive(data.train, guess);
  result.data_notes = data.notes;
  if (data.test.size() > 0) {
    result.test_guesses = guess(data.test);
    result.test = score(labels_of(result.test_guesses), data.test);
    if (data.gallery.size() == 0) info.typicality = typicality_of(result.test_guesses);
  }
  if (data.validation.size() > 0) {
    auto const guesses = guess(data.validation);
    result.validation_accuracy = score(labels_of(guesses), data.validation).overall.accuracy();
    info.typicality = typicality_of(guesses);
  }
  if (info.pairs) info.typicality.clear();
}

}  // namespace ccnn::detail
