// Lists a data set, draws its splits and decodes it.
#pragma once

#include "ccnn/io/dataset.hpp"  // NOLINT(misc-header-include-cycle)
#include "ccnn/io/detail/idx.hpp"
#include "ccnn/io/listings/detail/image_checks.hpp"
#include "ccnn/io/listings/detail/read_listing.hpp"
#include "ccnn/io/pairs/detail/pair_list.hpp"
#include "ccnn/io/splits/detail/make_catalogue.hpp"

namespace ccnn {

namespace detail {

CCNN_API bool is_idx_folder(std::filesystem::path const& folder) {
  std::error_code error;
  return exists(idx_path(folder, "train-images-idx3-ubyte"), error);
}

inline Dataset read_idx_dataset(std::filesystem::path const& folder,
                                DatasetOptions const& options) {
  auto const [all, training] = read_idx_images(folder, options.format);
  Catalogue data;
  std::vector<ImageId> pictures;
  for (Index row = 0; auto const label : all.labels) {
    while (std::ssize(data.classes) <= label)
      data.classes.push_back(std::to_string(data.classes.size()));
    pictures.push_back(hash_more(0, {reinterpret_cast<char const*>(&all.pixels(row, 0, 0, 0)),
                                     static_cast<std::size_t>(all.image_shape().size())}));
    data.ids.push_back(static_cast<ImageId>(row));
    Selection& set = row < training || options.train_on_all ? data.train : data.test;
    set.rows.push_back(row++);
    set.labels.push_back(label);
  }
  complete_splits(data, folder, options, pictures);
  return {.classes = data.classes,
          .train = all.select(data.train.rows),
          .validation = all.select(data.validation.rows),
          .test = all.select(data.test.rows),
          .notes = data.notes};
}

CCNN_API PairList survey_pairs(std::filesystem::path const& path, DatasetOptions const& options,
                               std::filesystem::path const& test_list) {
  auto list =
      test_list.empty() ? read_any_pairs(path, options) : read_two_lists(path, test_list, options);
  if (options.train_on_all) list.notes.left_out.erase(DataNotes::unscored_pair);
  if (options.skip_bad_images) list.remove_images(find_bad_images(list.paths, list.notes));
  return list;
}

CCNN_API void write_manifest(std::filesystem::path const& path, Catalogue const& data) {
  write_file(path, [&](std::ostream& stream) {
    stream << "path,label,split,view,relative_path\n";
    auto const write = [&](Selection const& set, char const* split, auto const& names) {
      for (std::size_t i = 0; i < set.rows.size(); ++i) {
        auto const& image = data.paths.data()[set.rows[i]];
        stream << csv_cell(absolute(image).string()) << ',' << csv_cell(names.data()[set.labels[i]])
               << ',' << split << ',' << csv_cell(set.views.empty() ? "" : set.views[i]) << ','
               << relative_path_cell(image, path.parent_path()) << '\n';
      }
    };
    write(data.train, "train", data.classes);
    write(data.validation, "val", data.classes);
    write(data.test, "test", data.test_names());
    write(data.gallery, "gallery", data.identities);
  });
}

}  // namespace detail

CCNN_API Catalogue survey_dataset(std::filesystem::path const& path, DatasetOptions const& options,
                                  ManifestOptions const& manifest) {
  auto listing = detail::read_listing(path, manifest);
  if (options.skip_bad_images) detail::skip_bad_images(listing);
  return detail::catalogue_of_files(std::move(listing), options);
}

CCNN_API ImageSet read_images(std::vector<std::filesystem::path> const& paths,
                              Selection const& chosen, ImageFormat const& format,
                              std::span<ImageId const> ids) {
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

CCNN_API Dataset read_dataset(Catalogue const& catalogue, ImageFormat const& format) {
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

CCNN_API Dataset read_dataset(std::filesystem::path const& path, DatasetOptions const& options,
                              ManifestOptions const& manifest) {
  if (!detail::is_idx_folder(path))
    return read_dataset(survey_dataset(path, options, manifest), options.format);
  detail::require_no_manifest_options(path, manifest);
  return detail::read_idx_dataset(path, options);
}

CCNN_API PairList read_pairs(std::filesystem::path const& path, std::uint64_t seed) {
  return detail::survey_pairs(path, {.seed = seed});
}

}  // namespace ccnn
