// From a listing to a catalogue.
#pragma once

#include "ccnn/io/listings/detail/class_names.hpp"
#include "ccnn/io/splits/detail/hold_out.hpp"
#include "ccnn/io/splits/detail/pictures.hpp"
#include "ccnn/io/splits/detail/repeats.hpp"

namespace ccnn::detail {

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

/// `ids` are those of the listing's images.
inline Catalogue catalogue_with(Listing listing, Identities const& ids,
                                DatasetOptions const& options) {
  auto const& images = listing.images;
  auto const& path = listing.source;
  Catalogue data;
  data.paths = paths_of(images);
  data.ids = ids.files;
  if (options.train_on_all) {
    for (auto& image : listing.images) image.split = Split::train;
  }
  warn_of_copies(listing, ids.pictures);
  data.notes = std::move(listing.notes);

  auto const classes = labels_in(images, Split::train, data.classes);
  auto const identities = labels_in(images, Split::gallery, data.identities);
  require_of_file(
      !classes.empty(), path, "there are no training images",
      data.notes.understood.empty() ? "" : " (" + data.notes.understood.back() + ')',
      listing.lines.empty() ? "" : "; if the data gives no splits, give `split_column` as none");
  warn_of_like_names(data.classes, data.notes);
  warn_of_like_names(data.identities, data.notes);
  bool const has_views = std::any_of(images.begin(), images.end(),
                                     [](auto const& image) { return !image.view.empty(); });
  for (Index row = 0; auto const& image : images) {
    bool const matched =
        !identities.empty() && (image.split == Split::test || image.split == Split::gallery);
    auto const& numbers = matched ? identities : classes;
    if (!numbers.contains(image.label)) {
      fail<FileError>(image.path.string(), ": its class \"", image.label, "\" has no ",
                      matched ? "gallery" : "training", " image; add one, or ",
                      spelling_advice(image.label, matched ? data.identities : data.classes),
                      warnings_in_brackets(data.notes));
    }
    require_of_file(!matched || !classes.contains(image.label), image.path, '"', image.label,
                    "\" is trained on; a gallery is for unseen identities");
    Selection* const sets[] = {&data.train, &data.validation, &data.test, &data.gallery};
    Selection& set = *sets[static_cast<int>(image.split)];
    set.rows.push_back(row++);
    set.labels.push_back(numbers.at(image.label));
    if (has_views) set.views.push_back(image.view);
  }
  require_of_file(identities.empty() || data.test.size() > 0, path,
                  "there is a gallery, but no test image to match against it");
  complete_splits(data, path, options, ids.pictures);
  data.training_ids = ids.with_copies(data.train.rows);
  for (Index const row : data.train.rows)
    data.training_pictures.push_back(ids.pictures.data()[row]);
  return data;
}

inline Catalogue catalogue_of_files(Listing listing, DatasetOptions const& options) {
  auto const ids = identify_pictures(paths_of(listing.images), options.exact_copies);
  normalise_labels(listing.images);
  require_one_role_for_each_file(listing, ids.files);
  return catalogue_with(std::move(listing), ids, options);
}

}  // namespace ccnn::detail
