// A data set's files, labels and splits, without its pixels.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "ccnn/data/image_set.hpp"
#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/listings/detail/class_names.hpp"
#include "ccnn/io/listings/detail/published.hpp"
#include "ccnn/io/splits/detail/hold_out.hpp"
#include "ccnn/io/splits/detail/pictures.hpp"
#include "ccnn/io/splits/detail/repeats.hpp"

namespace ccnn {

struct Catalogue : Splits<Selection> {
  std::vector<std::filesystem::path> paths;  ///< What the selections' rows refer to.
  std::vector<ImageId> ids{};                ///< Of each path.
};

struct DatasetOptions {
  ImageFormat format{};
  /// The fraction of the training images to hold out, if the data has no such split.
  double validation = 0;
  std::uint64_t seed = 0;        ///< Chooses the images that are held out.
  bool skip_bad_images = false;  ///< Leave out the files that cannot be decoded, with a warning.
  bool train_on_all = false;     ///< Put the images of every split in the training split.
  bool exact_copies = false;  ///< Only files with the same bytes are copies, and not resized ones.
  /// Draws splits by the order of the files, and not by their contents. That is how a checkpoint of
  /// version 0.1 had them drawn, so dataset_options() sets this to resume one.
  bool draws_by_position = false;
};

namespace detail {

inline SplitOptions split_options(DatasetOptions const& options) {
  return {options.validation, options.seed, options.train_on_all, options.exact_copies,
          options.draws_by_position};
}

/// What complete_splits() asks of a catalogue's images.
struct ListedImages {
  std::vector<std::filesystem::path> const& paths;
  Identities const& ids;

  [[nodiscard]] ImageId id_of(Selection const& set, Index at) const {
    return ids.files.data()[set.rows.data()[at]];
  }
  [[nodiscard]] ImageId picture_of(Selection const& set, Index at) const {
    return ids.pictures.data()[set.rows.data()[at]];
  }
  [[nodiscard]] std::string name_of(Selection const& set, Index at) const {
    return paths.data()[set.rows.data()[at]].string();
  }

  /// Of the files that show one of the set's pictures, in rising order.
  [[nodiscard]] std::vector<ImageId> ids_with_copies(Selection const& set) const {
    std::set<ImageId> pictures;
    for (Index at = 0; at < set.size(); ++at) pictures.insert(picture_of(set, at));
    std::set<ImageId> files;
    for (std::size_t row = 0; row < ids.files.size(); ++row) {
      if (pictures.contains(ids.pictures[row])) files.insert(ids.files[row]);
    }
    return {files.begin(), files.end()};
  }
};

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
                                SplitOptions const& options) {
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
  ListedImages const listed{data.paths, ids};
  complete_splits(data, path, options, listed);
  data.training_ids = listed.ids_with_copies(data.train);
  for (Index at = 0; at < data.train.size(); ++at)
    data.training_pictures.push_back(listed.picture_of(data.train, at));
  return data;
}

inline Catalogue catalogue_of_files(Listing listing, SplitOptions const& options) {
  auto const ids = identify_pictures(paths_of(listing.images), options.exact_copies);
  unite_spellings(listing.images);
  require_one_role_for_each_file(listing, ids.files);
  return catalogue_with(std::move(listing), ids, options);
}

}  // namespace detail

/// Reads each file once, for its identity. One file under two labels or in two splits is refused,
/// and copies of a picture, also resized ones, are never on both sides of a split. `validation` is
/// the fraction of the training images to hold out, if the data has no such split.
[[nodiscard]] inline Catalogue catalogue_from(Listing listing, double validation = 0,
                                              std::uint64_t seed = 0) {
  return detail::catalogue_of_files(std::move(listing), {validation, seed});
}

/// The same for a list of your own. `path` is for messages.
[[nodiscard]] inline Catalogue catalogue_of(std::vector<ListedImage> const& images,
                                            std::filesystem::path const& path,
                                            double validation = 0, std::uint64_t seed = 0) {
  return catalogue_from({path, images}, validation, seed);
}

[[nodiscard]] inline Catalogue read_catalogue(std::filesystem::path const& path,
                                              double validation = 0, std::uint64_t seed = 0) {
  return catalogue_from(read_listing(path), validation, seed);
}

/// Writes the splits as a manifest, which reads back as the same data set, also once it has moved,
/// with or without the images.
inline void write_manifest(std::filesystem::path const& path, Catalogue const& data) {
  detail::replace_file(path, [&](std::ostream& stream) {
    stream << "path,label,split,view,relative_path\n";
    auto const write = [&](Selection const& set, char const* split, auto const& names) {
      for (std::size_t i = 0; i < set.rows.size(); ++i) {
        auto const& image = data.paths.data()[set.rows[i]];
        stream << detail::csv_cell(absolute(image).string()) << ','
               << detail::csv_cell(names.data()[set.labels[i]]) << ',' << split << ','
               << detail::csv_cell(set.views.empty() ? "" : set.views[i]) << ','
               << detail::relative_path_cell(image, path.parent_path()) << '\n';
      }
    };
    write(data.train, "train", data.classes);
    write(data.validation, "val", data.classes);
    write(data.test, "test", data.test_names());
    write(data.gallery, "gallery", data.identities);
  });
}

}  // namespace ccnn
