// A labelled data set in memory, from image files or IDX files.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "ccnn/io/detail/idx.hpp"
#include "ccnn/io/files/detail/memory_limit.hpp"
#include "ccnn/io/listings/detail/image_checks.hpp"
#include "ccnn/io/pairs/detail/pair_list.hpp"
#include "ccnn/io/splits/catalogue.hpp"

namespace ccnn {

namespace detail {

/// For sets with no views or names.
inline ImageSet joined(ImageSet const& first, ImageSet const& second) {
  ImageSet both{Tensor<std::uint8_t, 4>(first.pixels.shape().with(0, first.size() + second.size())),
                first.labels};
  std::copy_n(second.pixels.data(), second.pixels.size(),
              std::copy_n(first.pixels.data(), first.pixels.size(), both.pixels.data()));
  both.labels.insert(both.labels.end(), second.labels.begin(), second.labels.end());
  return both;
}

/// What complete_splits() asks of images that have no files.
struct ImagesInMemory {
  static ImageId id_of(ImageSet const& /*set*/, Index at) { return static_cast<ImageId>(at); }
  static ImageId picture_of(ImageSet const& set, Index at) {
    return hash_more(0, {reinterpret_cast<char const*>(&set.pixels(at, 0, 0, 0)),
                         static_cast<std::size_t>(set.image_shape().size())});
  }
  static std::string name_of(ImageSet const& /*set*/, Index at) { return text("image ", at); }
};

}  // namespace detail

/// The catalogue of a data set of image files, after the checks that look inside them.
[[nodiscard]] inline Catalogue survey_dataset(std::filesystem::path const& path,
                                              DatasetOptions const& options = {},
                                              ManifestOptions const& manifest = {}) {
  auto listing = read_listing(path, manifest);
  if (options.skip_bad_images) skip_bad_images(listing);
  return detail::catalogue_of_files(std::move(listing), detail::split_options(options));
}

/// The same for pairs: those of read_pairs(), or with a `test_list` those of read_pair_lists(). Of
/// the options it takes all but `format` and `validation`.
[[nodiscard]] inline PairList survey_pairs(std::filesystem::path const& path,
                                           DatasetOptions const& options = {},
                                           std::filesystem::path const& test_list = {}) {
  detail::FoldOptions const folds{options.seed, options.exact_copies, options.draws_by_position};
  auto list = test_list.empty() ? detail::read_any_pairs(path, folds)
                                : detail::read_two_lists(path, test_list, folds);
  if (options.train_on_all) list.notes.left_out.erase(DataNotes::unscored_pair);
  if (options.skip_bad_images) list.remove_images(find_bad_images(list.paths, list.notes));
  return list;
}

/// Decodes the selected files, on all cores. Given each path's image_id(), it throws if a file has
/// changed since.
[[nodiscard]] inline ImageSet read_images(std::vector<std::filesystem::path> const& paths,
                                          Selection const& chosen, ImageFormat const& format,
                                          std::span<ImageId const> ids = {}) {
  auto const shape = format.shape();
  detail::require_memory_for_images(chosen.size(), shape.size());
  ImageSet set{Tensor<std::uint8_t, 4>({chosen.size(), shape[0], shape[1], shape[2]}),
               chosen.labels, chosen.views};
  for (Index const row : chosen.rows) set.names.push_back(paths.data()[row].string());
  detail::on_all_cores(set.size(), [&](Index i) {
    Index const row = chosen.rows.data()[i];
    read_image(paths.data()[row], format, set.pixels.view()[i],
               ids.empty() ? std::nullopt : std::optional(ids.data()[row]));
  });
  return set;
}

[[nodiscard]] inline Dataset read_dataset(Catalogue const& catalogue, ImageFormat const& format) {
  detail::require_memory_for_images(catalogue.train.size() + catalogue.validation.size() +
                                        catalogue.test.size() + catalogue.gallery.size(),
                                    format.shape().size());
  auto const read = [&](Selection const& set) {
    return read_images(catalogue.paths, set, format, catalogue.ids);
  };
  return {catalogue.classes,          read(catalogue.train),   read(catalogue.validation),
          read(catalogue.test),       read(catalogue.gallery), catalogue.identities,
          catalogue.test_was_drawn,   catalogue.notes,         catalogue.training_ids,
          catalogue.training_pictures};
}

/// Classes are numbered in order of name. Data with no test split is tested on its validation
/// split, or failing that on a seeded fifth of each class.
[[nodiscard]] inline Dataset read_dataset(std::filesystem::path const& path,
                                          DatasetOptions const& options = {},
                                          ManifestOptions const& manifest = {}) {
  if (!is_idx_folder(path))
    return read_dataset(survey_dataset(path, options, manifest), options.format);
  detail::require_no_manifest_options(path, manifest);
  auto const count_in = [&](std::string const& part) {
    return detail::read_idx<1>(detail::idx_path(path, part + "-labels-idx1-ubyte")).shape[0];
  };
  detail::require_memory_for_images(count_in("train") + count_in("t10k"),
                                    options.format.shape().size());
  Dataset data;
  data.train = read_idx_images(path, "train", options.format);
  data.test = read_idx_images(path, "t10k", options.format);
  for (ImageSet const* set : {&data.train, &data.test}) {
    while (std::ssize(data.classes) <= *std::max_element(set->labels.begin(), set->labels.end()))
      data.classes.push_back(std::to_string(data.classes.size()));
  }
  if (options.train_on_all) data.train = detail::joined(data.train, std::exchange(data.test, {}));
  detail::complete_splits(data, path, detail::split_options(options), detail::ImagesInMemory());
  return data;
}

}  // namespace ccnn
