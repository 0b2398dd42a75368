// What every recipe does with the images that were held out.
#pragma once

#include "ccnn/io/model_file.hpp"
#include "ccnn/train/result.hpp"

namespace ccnn::detail {

/// How many of the images have the same output as the middle one, all but for rounding. Or if they
/// are more, those with the very output of another image, as in each dead branch of a tree.
/// Copies have that too, so those count only if a quarter of all have the output of another class.
inline Index count_unmoved(std::vector<Guess> const& guesses,
                           std::vector<std::int32_t> const& labels) {
  auto sorted = guesses;
  std::sort(sorted.begin(), sorted.end(),
            [](Guess a, Guess b) { return a.typicality < b.typicality; });
  auto const are_same = [](Guess a, Guess b, float slack) {
    return a.label == b.label &&
           std::abs(a.typicality - b.typicality) <= slack + 5e-7F * a.typicality;
  };
  Index as_middle = 0;
  Index as_another = 0;
  Index as_another_class = 0;
  for (std::size_t i = 0; i < guesses.size(); ++i) {
    as_middle += are_same(guesses[i], sorted[sorted.size() / 2], 2e-5F) ? 1 : 0;
    bool has_twin = false;
    bool has_twin_of_another_class = false;
    for (std::size_t j = 0; j < guesses.size(); ++j) {
      if (j == i || !are_same(guesses[i], guesses[j], 0)) continue;
      has_twin = true;
      has_twin_of_another_class |= labels[i] != labels[j];
    }
    as_another += has_twin ? 1 : 0;
    as_another_class += has_twin_of_another_class ? 1 : 0;
  }
  return std::max(as_middle, 4 * as_another_class >= std::ssize(guesses) ? as_another : 0);
}

/// Throws if three in four of some training images do not move the model's output, as happens once
/// all the units of a layer are off. Each class has an equal part of those images.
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
  Set const images = train.select(sample);
  std::vector<Guess> const guesses = guess(images);
  Index const same = count_unmoved(guesses, images.labels);
  require<NumericError>(
      4 * same < 3 * std::ssize(guesses),
      "the network has died: its output no longer depends on the image, and is "
      "the same for ",
      same, " of ", guesses.size(),
      " training images; check that they differ, and train again with a lower `rate`");
}

template <class Set>
void note_data(TrainingResult& result, Splits<Set> const& data) {
  result.data_notes = data.notes;
  for (auto name = data.classes.begin(); Index const size : data.class_sizes())
    result.class_sizes[*name++] = size;
}

/// guess(set) gives a Guess for each image of a set that is not empty. Rejection is calibrated on
/// the validation split if there is one, and else on the test split.
template <class Set>
void note_tests(TrainingResult& result, ModelInfo& info, Splits<Set> const& data,
                auto const& guess) {
  require_alive(data.train, guess);
  note_data(result, data);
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
