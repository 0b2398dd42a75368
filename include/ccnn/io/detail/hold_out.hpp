// Drawing the splits that a data set lacks.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "ccnn/core/random.hpp"
#include "ccnn/core/table.hpp"
#include "ccnn/io/detail/image_names.hpp"
#include "ccnn/io/image_id.hpp"
#include "ccnn/io/image_set.hpp"

namespace ccnn::detail {

/// Moves a fraction of each class's distinct images, rounded but at least one and never all, into a
/// new set. id_of(set, position) tells which are the same image, and those move together.
template <class Set>
Set hold_out(Set& set, double share, Random random, auto const& id_of) {
  std::map<ImageId, std::vector<Index>> copies;
  for (Index at = 0; at < set.size(); ++at) copies[id_of(set, at)].push_back(at);
  std::map<std::int32_t, std::vector<Index>> by_class;  // The first position of each image.
  std::vector<Index> kept;
  std::vector<Index> held;
  for (Index at = 0; at < set.size(); ++at) {
    auto const& all = copies.at(id_of(set, at));
    if (at != all[0]) continue;
    auto const has_its_label = [&](Index copy) {
      return set.labels.data()[copy] == set.labels.data()[at];
    };
    if (std::all_of(all.begin(), all.end(), has_its_label)) {
      by_class[set.labels.data()[at]].push_back(at);
    } else {  // It has no right answer to be tested by.
      kept.insert(kept.end(), all.begin(), all.end());
    }
  }
  for (auto& [label, firsts] : by_class) {
    random.fork(label).shuffle(std::span(firsts));
    Index const wanted =
        std::max<Index>(1, std::llround(share * static_cast<double>(firsts.size())));
    for (Index left = std::min(wanted, std::ssize(firsts) - 1); Index const first : firsts) {
      auto& side = left-- > 0 ? held : kept;
      auto const& all = copies.at(id_of(set, first));
      side.insert(side.end(), all.begin(), all.end());
    }
  }
  Set chosen = set.select(held);
  set = set.select(kept);
  return chosen;
}

template <class Set>
void warn_of_untested_classes(Splits<Set>& data) {
  std::vector<bool> is_tested(data.test_names().size());
  for (auto const label : data.test.labels) is_tested.at(static_cast<std::size_t>(label)) = true;
  std::vector<std::string> untested;
  for (std::size_t label = 0; label < is_tested.size(); ++label) {
    if (!is_tested[label]) untested.push_back(data.test_names()[label]);
  }
  if (untested.empty()) return;
  data.notes.warnings.push_back(
      text("the accuracy says nothing of ", some_of(untested), ", for want of ",
           data.test_was_drawn ? "a second image to hold out" : "a test image"));
}

struct SplitOptions {
  double validation = 0;
  std::uint64_t seed = 0;
  bool train_on_all = false;  ///< Then the caller has put all the images in the training split.
};

/// Data with no test split is tested on its validation split, or failing that on a seeded fifth of
/// each class.
template <class Set>
void complete_splits(Splits<Set>& data, std::filesystem::path const& path,
                     SplitOptions const& options, auto const& id_of) {
  auto const [validation, seed, train_on_all] = options;
  require<OptionError>(!train_on_all || validation == 0,
                       "`validation`: give this or `train_on_all`, not both");
  require(0 <= validation && validation < 1, "validation must be at least 0 and under 1, not ",
          validation);
  if (data.classes.size() < 2) {
    fail<FileError>(
        path.string(), ": there is only the class \"", data.classes.front(), '"',
        warnings_in_brackets(data.notes),
        has_extension_among(path, ".txt.")
            ? "; give two labels or more"
            : "; give the folder that holds the class folders, or a CSV manifest file with "
              "two labels or more");
  }
  auto& understood = data.notes.understood;
  if (train_on_all) {
    understood.emplace_back("Everything is trained on, so there will be no accuracy to report.");
    return;
  }
  if (data.test.size() == 0 && data.validation.size() > 0) {
    std::swap(data.test, data.validation);
    understood.emplace_back("No image is in a test split, so the val split is tested on.");
  }
  data.test_was_drawn = data.test.size() == 0;
  if (data.test_was_drawn) {
    data.test = hold_out(data.train, 0.2, Random(seed).fork("test"), id_of);
    understood.emplace_back(
        "No image is in a test or val split, so a fifth of each class is held out to test on.");
  }
  require_of_file(data.test.size() > 0, path,
                  "no class has the two different images needed to train and to test");
  warn_of_untested_classes(data);
  if (validation == 0) return;
  if (data.validation.size() > 0) {
    understood.emplace_back("The data has a val split, so `validation` holds out nothing more.");
  } else {
    data.validation = hold_out(data.train, validation, Random(seed).fork("validation"), id_of);
  }
}

}  // namespace ccnn::detail
