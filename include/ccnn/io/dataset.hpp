// A labelled data set in memory, from class folders, a CSV manifest or IDX files.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ccnn/core/random.hpp"
#include "ccnn/io/idx.hpp"
#include "ccnn/io/image_file.hpp"
#include "ccnn/io/image_list.hpp"
#include "ccnn/io/image_set.hpp"

namespace ccnn {

struct DatasetOptions {
  ImageFormat format{};
  double validation =
      0;  ///< The share of the training images to hold out, if the data has no such split.
  std::uint64_t seed = 0;  ///< Chooses the images that are held out.
};

namespace detail {

/// Moves a share of each class, rounded but at least one image and never all, into a new set.
inline ImageSet hold_out(ImageSet& set, double share, Random random) {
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
  ImageSet chosen = set.select(held);
  set = set.select(kept);
  return chosen;
}

inline ImageSet read_split(std::vector<ListedImage> const& images, Split split,
                           std::vector<std::string> const& classes, ImageFormat const& format) {
  auto const count = std::count_if(images.begin(), images.end(),
                                   [&](auto const& image) { return image.split == split; });
  bool const has_views = std::any_of(images.begin(), images.end(),
                                     [](auto const& image) { return !image.view.empty(); });
  auto const shape = format.shape();
  ImageSet set{Tensor<std::uint8_t, 4>({count, shape[0], shape[1], shape[2]}), {}};
  for (auto const& image : images) {
    if (image.split != split) continue;
    read_image(image.path, format, set.pixels.view()[std::ssize(set.labels)]);
    set.labels.push_back(static_cast<std::int32_t>(
        std::lower_bound(classes.begin(), classes.end(), image.label) - classes.begin()));
    if (has_views) set.views.push_back(image.view);
  }
  return set;
}

inline Dataset read_listed(std::vector<ListedImage> const& images, ImageFormat const& format) {
  std::vector<std::string> classes;
  for (auto const& image : images) {
    if (image.split == Split::train) classes.push_back(image.label);
  }
  std::sort(classes.begin(), classes.end());
  classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
  for (auto const& image : images) {
    require_of_file(image.split != Split::gallery, image.path,
                    "matching against a gallery is not supported; use train or test");
    require_of_file(std::binary_search(classes.begin(), classes.end(), image.label), image.path,
                    "its class \"", image.label,
                    "\" has no training image; add one, or check the spelling");
  }
  return {classes, read_split(images, Split::train, classes, format),
          read_split(images, Split::validation, classes, format),
          read_split(images, Split::test, classes, format)};
}

inline Dataset read_idx_folder(std::filesystem::path const& folder, ImageFormat const& format) {
  Dataset data{
      {}, read_idx_images(folder, "train", format), {}, read_idx_images(folder, "t10k", format)};
  for (ImageSet const* set : {&data.train, &data.test}) {
    while (std::ssize(data.classes) <= *std::max_element(set->labels.begin(), set->labels.end())) {
      data.classes.push_back(std::to_string(data.classes.size()));
    }
  }
  return data;
}

}  // namespace detail

/// Classes are numbered in order of name. Data with no test split is tested on its validation
/// split, or failing that on a seeded fifth of each class.
[[nodiscard]] inline Dataset read_dataset(std::filesystem::path const& path,
                                          DatasetOptions const& options = {}) {
  detail::require(0 <= options.validation && options.validation < 1,
                  "read_dataset: validation must be at least 0 and under 1, not ",
                  options.validation);
  std::error_code error;
  Dataset data =
      is_idx_folder(path)
          ? detail::read_idx_folder(path, options.format)
          : detail::read_listed(is_directory(path, error) ? list_folder(path) : list_manifest(path),
                                options.format);
  detail::require_of_file(data.classes.size() >= 2, path, "there is only the class \"",
                          data.classes.front(),
                          "\"; give the folder that holds the class folders, or a CSV manifest "
                          "file with two labels or more");
  Random const random(options.seed);
  if (data.test.size() == 0) std::swap(data.test, data.validation);
  data.test_was_drawn = data.test.size() == 0;
  if (data.test_was_drawn) data.test = detail::hold_out(data.train, 0.2, random.fork("test"));
  detail::require_of_file(data.test.size() > 0, path,
                          "no class has the two images needed to train and to test");
  if (data.validation.size() == 0 && options.validation > 0) {
    data.validation = detail::hold_out(data.train, options.validation, random.fork("validation"));
  }
  return data;
}

}  // namespace ccnn
