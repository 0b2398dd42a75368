// Drawing the splits that a data set lacks.
#pragma once

#include "ccnn/core/random.hpp"
#include "ccnn/core/table.hpp"
#include "ccnn/io/splits/catalogue.hpp"

namespace ccnn::detail {

inline constexpr char const* copies_remedy = "if they only look alike, add `exact_copies`";

/// Moves a fraction of each class's distinct images, rounded but at least one and never all, into a
/// new set. `id_by_row` tells which are the same image, and those move together. Each is
/// ranked by a hash of its own id, so one more image displaces at most one other.
inline Selection hold_out(Selection& set, double share, Random random, bool by_position,
                          std::vector<ImageId> const& id_by_row) {
  std::vector<ImageId> ids;
  ids.reserve(set.rows.size());
  for (Index const row : set.rows) ids.push_back(id_by_row.data()[row]);
  auto const rank_of = [&](Index at) { return random.bits(static_cast<Index>(ids.data()[at])); };
  std::map<ImageId, std::vector<Index>> copies;
  for (Index at = 0; at < set.size(); ++at) copies[ids.data()[at]].push_back(at);
  std::map<std::int32_t, std::vector<Index>> by_class;  // The first position of each image.
  std::vector<Index> kept;
  std::vector<Index> held;
  for (Index at = 0; at < set.size(); ++at) {
    auto const& all = copies.at(ids.data()[at]);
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
    if (by_position) {
      random.fork(label).shuffle(std::span(firsts));
    } else {
      std::sort(firsts.begin(), firsts.end(),
                [&](Index a, Index b) { return rank_of(a) < rank_of(b); });
    }
    Index const wanted =
        std::max<Index>(1, std::llround(share * static_cast<double>(firsts.size())));
    for (Index left = std::min(wanted, std::ssize(firsts) - 1); Index const first : firsts) {
      auto& side = left-- > 0 ? held : kept;
      auto const& all = copies.at(ids.data()[first]);
      side.insert(side.end(), all.begin(), all.end());
    }
  }
  Selection chosen = set.select(held);
  set = set.select(kept);
  return chosen;
}

inline void warn_of_untested_classes(Catalogue& data) {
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

/// Takes out of each scored split the copies of images in the splits before it.
inline void leave_out_copies(Catalogue& data, std::vector<ImageId> const& pictures) {
  std::map<ImageId, Selection const*> homes;
  for (Selection* const set : {&data.train, &data.gallery, &data.test, &data.validation}) {
    bool const is_scored = set == &data.test || set == &data.validation;
    std::vector<Index> kept;
    for (Index at = 0; at < set->size(); ++at) {
      Index const row = set->rows.data()[at];
      if (homes.emplace(pictures.data()[row], set).first->second == set || !is_scored) {
        kept.push_back(at);
      } else {
        data.notes.leave_out(DataNotes::copy_across_splits, data.paths.empty()
                                                                ? text("image ", row)
                                                                : data.paths.data()[row].string());
      }
    }
    if (std::ssize(kept) < set->size()) *set = set->select(kept);
  }
}

/// Data with no test split is tested on its validation split, or failing that on a seeded fifth of
/// each class. `pictures` has an id for each row, which copies share.
inline void complete_splits(Catalogue& data, std::filesystem::path const& path,
                            DatasetOptions const& options, std::vector<ImageId> const& pictures) {
  double const validation = options.validation;
  bool const train_on_all = options.train_on_all;
  auto const draw = [&](double share, char const* name) {
    return hold_out(data.train, share, Random(options.seed).fork(name), options.draws_by_position,
                    options.draws_by_position ? data.ids : pictures);
  };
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
    data.test = draw(0.2, "test");
    understood.emplace_back(
        "No image is in a test or val split, so a fifth of each class is held out to test on.");
  }
  require_of_file(
      data.test.size() > 0, path,
      "no class has the two different images needed to train and to test. Copies count once; ",
      copies_remedy);
  if (validation > 0 && data.validation.size() > 0) {
    understood.emplace_back("The data has a val split, so `validation` holds out nothing more.");
  } else if (validation > 0) {
    data.validation = draw(validation, "validation");
  }
  bool const had_validation = data.validation.size() > 0;
  leave_out_copies(data, pictures);
  require_of_file(data.test.size() > 0, path,
                  "every test image is a copy of a training or gallery image; test on others, or ",
                  copies_remedy);
  require_of_file(validation == 0 || data.validation.size() > 0 || !had_validation, path,
                  "every val image is a copy of one in another split; validate on others, or ",
                  copies_remedy);
  warn_of_untested_classes(data);
}

}  // namespace ccnn::detail
