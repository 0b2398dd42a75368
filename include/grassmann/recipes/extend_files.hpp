// Opens the images or the maps of classes that are to be added, as a model takes them.
#pragma once

#include <memory>

#include "ccnn/io/image_checks.hpp"
#include "ccnn/io/image_files.hpp"
#include "grassmann/io/map_dataset.hpp"
#include "grassmann/recipes/extend.hpp"

namespace grassmann {

/// What extend_classifier() learns from.
struct NewClasses {
  ccnn::Catalogue catalogue;
  std::unique_ptr<ccnn::SampleSource> source;
};

/// `data` is class folders or a CSV manifest, or with `options.maps.labels` an npy file.
[[nodiscard]] inline NewClasses open_new_classes(std::filesystem::path const& data,
                                                 ccnn::ModelInfo const& model,
                                                 ExtendOptions const& options = {}) {
  detail::require<ccnn::OptionError>(
      model.maps.has_value() != options.maps.labels.empty(),
      model.maps ? "the model takes feature maps; give an npy file and its `labels`"
                 : "`labels`: the model takes images, and not feature maps");
  if (model.maps) {
    auto maps = std::make_unique<MapSource>(data, options.maps.layout);
    auto listing = list_maps(*maps, options.maps.labels, options.manifest);
    detail::warn_of_copies(listing, maps->sample_keys());
    return {catalogue_of_new_classes(std::move(listing), model.classes), std::move(maps)};
  }
  auto listing = ccnn::read_listing(data, options.manifest);
  if (options.skip_bad_images) ccnn::skip_bad_images(listing);
  auto const ids = ccnn::image_ids(ccnn::paths_of(listing.images));
  detail::require_one_role_for_each_file(listing, ids);
  detail::warn_of_copies(listing, ids);
  auto catalogue = catalogue_of_new_classes(std::move(listing), model.classes);
  // Only the files that are used, since a cache reads all that its source has.
  auto const listed = std::exchange(catalogue.paths, {});
  for (auto* const set : {&catalogue.train, &catalogue.test}) {
    for (Index& row : set->rows) {
      catalogue.paths.push_back(listed.data()[row]);
      catalogue.ids.push_back(ids.data()[row]);
      row = std::ssize(catalogue.paths) - 1;
    }
  }
  auto images = std::make_unique<ccnn::ImageFiles>(catalogue.paths, model.format, catalogue.ids);
  return {std::move(catalogue), std::move(images)};
}

/// Adds the classes at `data` that the saved model lacks.
template <Backend B>
[[nodiscard]] ccnn::TrainedModel<B, ExtendResult> extend_classifier(
    B& backend, std::filesystem::path const& model, std::filesystem::path const& data,
    ExtendOptions const& options = {}) {
  auto const opened = open_new_classes(data, ccnn::ModelFile(model).info(), options);
  return extend_classifier(backend, model, opened.catalogue, *opened.source, options);
}

}  // namespace grassmann
