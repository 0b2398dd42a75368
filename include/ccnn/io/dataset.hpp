// A labelled data set in memory, from image files or IDX files.
#pragma once

#include <algorithm>
#include <future>
#include <string>
#include <thread>
#include <vector>

#include "ccnn/io/catalogue.hpp"
#include "ccnn/io/idx.hpp"
#include "ccnn/io/image_file.hpp"

namespace ccnn {

struct DatasetOptions {
  ImageFormat format{};
  /// The fraction of the training images to hold out, if the data has no such split.
  double validation = 0;
  std::uint64_t seed = 0;  ///< Chooses the images that are held out.
};

namespace detail {

/// Calls body(i) for each i under `count`. If several throw, the first in order is passed on.
inline void on_all_cores(Index count, auto const& body) {
  Index const parts = std::clamp<Index>(std::thread::hardware_concurrency(), 1, 16);
  std::vector<std::future<void>> workers;
  workers.reserve(static_cast<std::size_t>(parts));
  for (Index part = 0; part < parts; ++part) {
    workers.push_back(std::async(std::launch::async, [&, part] {
      for (Index i = count * part / parts; i < count * (part + 1) / parts; ++i) body(i);
    }));
  }
  for (auto& worker : workers) worker.get();
}

}  // namespace detail

/// Why each file cannot be decoded, or nothing where it can.
[[nodiscard]] inline std::vector<std::string> image_errors(
    std::vector<std::filesystem::path> const& paths) {
  std::vector<std::string> errors(paths.size());
  detail::on_all_cores(std::ssize(paths), [&](Index i) {
    ImageFormat const speck{.size = 1, .crop = 0.01};
    Tensor<std::uint8_t, 3> pixel(speck.shape());
    try {
      read_image(paths.data()[i], speck, pixel.view());
    } catch (FileError const& error) {
      errors.data()[i] = error.what();
    }
  });
  return errors;
}

/// Decodes the selected files, on all cores.
[[nodiscard]] inline ImageSet read_images(std::vector<std::filesystem::path> const& paths,
                                          Selection const& chosen, ImageFormat const& format) {
  auto const shape = format.shape();
  ImageSet set{Tensor<std::uint8_t, 4>({chosen.size(), shape[0], shape[1], shape[2]}),
               chosen.labels, chosen.views};
  detail::on_all_cores(set.size(), [&](Index i) {
    read_image(paths.data()[chosen.rows.data()[i]], format, set.pixels.view()[i]);
  });
  return set;
}

[[nodiscard]] inline Dataset read_dataset(Catalogue const& catalogue, ImageFormat const& format) {
  auto const read = [&](Selection const& set) { return read_images(catalogue.paths, set, format); };
  return {catalogue.classes,       read(catalogue.train),   read(catalogue.validation),
          read(catalogue.test),    read(catalogue.gallery), catalogue.identities,
          catalogue.test_was_drawn};
}

/// Classes are numbered in order of name. Data with no test split is tested on its validation
/// split, or failing that on a seeded fifth of each class.
[[nodiscard]] inline Dataset read_dataset(std::filesystem::path const& path,
                                          DatasetOptions const& options = {}) {
  if (!is_idx_folder(path))
    return read_dataset(read_catalogue(path, options.validation, options.seed), options.format);
  Dataset data;
  data.train = read_idx_images(path, "train", options.format);
  data.test = read_idx_images(path, "t10k", options.format);
  for (ImageSet const* set : {&data.train, &data.test}) {
    while (std::ssize(data.classes) <= *std::max_element(set->labels.begin(), set->labels.end()))
      data.classes.push_back(std::to_string(data.classes.size()));
  }
  detail::complete_splits(data, path, options.validation, options.seed);
  return data;
}

}  // namespace ccnn
