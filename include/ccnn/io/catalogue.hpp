// A data set's files, labels and splits, without its pixels.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ccnn/core/random.hpp"
#include "ccnn/io/image_set.hpp"
#include "ccnn/io/published.hpp"

namespace ccnn {

struct Catalogue : Splits<Selection> {
  std::vector<std::filesystem::path> paths;  ///< What the selections' rows refer to.
};

namespace detail {

/// Moves a fraction of each class, rounded but at least one image and never all, into a new set.
template <class Set>
Set hold_out(Set& set, double share, Random random) {
  std::map<std::int32_t, std::vector<Index>> by_class;
  for (Index row = 0; std::int32_t const label : set.labels) by_class[label].push_back(row++);
  std::vector<Index> kept;
  std::vector<Index> held;
  for (auto& [label, rows] : by_class) {
    random.fork(label).shuffle(std::span(rows));
    Index const wanted = std::max<Index>(1, std::llround(share * static_cast<double>(rows.size())));
    auto const cut = rows.begin() + std::min<Index>(wanted, std::ssize(rows) - 1);
    held.insert(held.end(), rows.begin(), cut);
    kept.insert(kept.end(), cut, rows.end());
  }
  Set chosen = set.select(held);
  set = set.select(kept);
  return chosen;
}

/// Data with no test split is tested on its validation split, or failing that on a seeded fifth of
/// each class.
template <class Set>
void complete_splits(Splits<Set>& data, std::filesystem::path const& path, double validation,
                     std::uint64_t seed) {
  require(0 <= validation && validation < 1, "validation must be at least 0 and under 1, not ",
          validation);
  require_of_file(data.classes.size() >= 2, path, "there is only the class \"",
                  data.classes.front(),
                  "\"; give the folder that holds the class folders, or a CSV manifest "
                  "file with two labels or more");
  if (data.test.size() == 0) std::swap(data.test, data.validation);
  data.test_was_drawn = data.test.size() == 0;
  if (data.test_was_drawn) data.test = hold_out(data.train, 0.2, Random(seed).fork("test"));
  require_of_file(data.test.size() > 0, path,
                  "no class has the two images needed to train and to test");
  if (data.validation.size() == 0 && validation > 0)
    data.validation = hold_out(data.train, validation, Random(seed).fork("validation"));
}

/// The labels of one split, numbered in order of name.
inline std::map<std::string, std::int32_t> labels_in(std::vector<ListedImage> const& images,
                                                     Split split, std::vector<std::string>& names) {
  std::map<std::string, std::int32_t> numbers;
  for (auto const& image : images) {
    if (image.split == split) numbers[image.label];
  }
  for (auto& [name, number] : numbers) {
    number = static_cast<std::int32_t>(names.size());
    names.push_back(name);
  }
  return numbers;
}

}  // namespace detail

/// `validation` is the fraction of the training images to hold out, if the data has no such split.
/// `path` is for messages.
[[nodiscard]] inline Catalogue catalogue_of(std::vector<ListedImage> const& images,
                                            std::filesystem::path const& path,
                                            double validation = 0, std::uint64_t seed = 0) {
  Catalogue data;
  auto const classes = detail::labels_in(images, Split::train, data.classes);
  auto const identities = detail::labels_in(images, Split::gallery, data.identities);
  bool const has_views = std::any_of(images.begin(), images.end(),
                                     [](auto const& image) { return !image.view.empty(); });
  for (auto const& image : images) {
    bool const matched =
        !identities.empty() && (image.split == Split::test || image.split == Split::gallery);
    auto const& numbers = matched ? identities : classes;
    detail::require_of_file(numbers.contains(image.label), image.path, "its class \"", image.label,
                            "\" has no ", matched ? "gallery" : "training",
                            " image; add one, or check the spelling");
    detail::require_of_file(!matched || !classes.contains(image.label), image.path, '"',
                            image.label, "\" is trained on; a gallery is for unseen identities");
    Selection* const sets[] = {&data.train, &data.validation, &data.test, &data.gallery};
    Selection& set = *sets[static_cast<int>(image.split)];
    set.rows.push_back(std::ssize(data.paths));
    set.labels.push_back(numbers.at(image.label));
    if (has_views) set.views.push_back(image.view);
    data.paths.push_back(image.path);
  }
  detail::require_of_file(!classes.empty(), path, "there are no training images");
  detail::require_of_file(identities.empty() || data.test.size() > 0, path,
                          "there is a gallery, but no test image to match against it");
  detail::complete_splits(data, path, validation, seed);
  return data;
}

[[nodiscard]] inline Catalogue read_catalogue(std::filesystem::path const& path,
                                              double validation = 0, std::uint64_t seed = 0) {
  return catalogue_of(list_images(path), path, validation, seed);
}

/// Writes the splits as a manifest, which reads back as the same data set.
inline void write_manifest(std::filesystem::path const& path, Catalogue const& data) {
  detail::replace_file(path, [&](std::ostream& stream) {
    stream << "path,label,split,view\n";
    auto const write = [&](Selection const& set, char const* split, auto const& names) {
      for (std::size_t i = 0; i < set.rows.size(); ++i) {
        stream << detail::csv_cell(absolute(data.paths.data()[set.rows[i]]).string()) << ','
               << detail::csv_cell(names.data()[set.labels[i]]) << ',' << split << ','
               << detail::csv_cell(set.views.empty() ? "" : set.views[i]) << '\n';
      }
    };
    write(data.train, "train", data.classes);
    write(data.validation, "val", data.classes);
    write(data.test, "test", data.test_names());
    write(data.gallery, "gallery", data.identities);
  });
}

}  // namespace ccnn
