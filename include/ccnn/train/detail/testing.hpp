// What every recipe does with the images that were held out.
#pragma once

#include "ccnn/io/model_file.hpp"
#include "ccnn/train/result.hpp"

namespace ccnn::detail {

/// guess(set) gives a Guess for each image of a set that is not empty. Rejection is calibrated on
/// the validation split if there is one, and else on the test split.
template <class Set>
void note_tests(TrainingResult& result, ModelInfo& info, Splits<Set> const& data,
                auto const& guess) {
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
