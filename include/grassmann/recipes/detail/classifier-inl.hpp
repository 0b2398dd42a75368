// Reads a classifier's training data.
#pragma once

#include "grassmann/io/detail/map_labels.hpp"
#include "grassmann/recipes/classifier.hpp"

namespace grassmann::detail {

inline ClassifierData read_maps(std::filesystem::path const& path, ClassifyOptions& options) {
  auto const maps = std::make_shared<MapSource>(path, options.maps.layout);
  ccnn::ImageFormat none;
  auto data = survey_maps(*maps, options.maps.labels,
                          reading_options(RunOptions::of(options), none), options.manifest);
  std::function<void(std::filesystem::path const&)> write_splits;
  if (data.test_was_drawn || options.data.validation > 0)
    write_splits = [data](auto const& file) { write_map_labels(file, data); };
  auto lines = describe(data);
  lines[0].insert(0, printable(path.string()) + ": ");
  report_data(options.callbacks, options.saving, lines, {}, write_splits);
  return {.catalogue = std::move(data), .source = maps};
}

CCNN_API ClassifierData read_classifier_data(std::filesystem::path const& path,
                                             ClassifyOptions& options,
                                             ClassifyChoices const& choices) {
  check_options(options, choices);
  auto const given_folder = options.saving.folder;
  auto data = options.maps.labels.empty() ? ClassifierData{image_format(options, path, choices)}
                                          : read_maps(path, options);
  if (!data.source && is_pretrained(options, choices)) {
    data.catalogue = list_training_data(path, RunOptions::of(options), data.format);
    data.source =
        std::make_shared<ccnn::ImageFiles>(data.catalogue.paths, data.format, data.catalogue.ids);
  } else if (!data.source) {
    data.images = read_training_data(path, RunOptions::of(options), data.format);
  }
  // If `on_data` has moved the run, an export into its folder goes with it.
  if (options.saving.folder != given_folder && !options.export_to.empty()) {
    auto const within = weakly_canonical(absolute(options.export_to))
                            .lexically_relative(weakly_canonical(absolute(given_folder)));
    if (*within.begin() != "..") options.export_to = options.saving.folder / within;
  }
  return data;
}

}  // namespace grassmann::detail
