// Opens the images or the maps of classes that are to be added, as a model takes them.
#pragma once

#include <memory>
#include <set>

#include "ccnn/io/image_files.hpp"
#include "ccnn/io/listings/detail/image_checks.hpp"
#include "grassmann/io/map_dataset.hpp"
#include "grassmann/recipes/extend.hpp"

namespace grassmann {

/// What extend_classifier() learns from.
struct NewClasses {
  ccnn::Catalogue catalogue;
  std::unique_ptr<ccnn::SampleSource> source;
};

namespace detail {

/// Nothing that the model has learnt from, before or now, is tested on.
inline ccnn::Catalogue unseen_new_classes(ccnn::Listing listing, Identities const& ids,
                                          ccnn::ModelInfo const& model) {
  warn_of_copies(listing, ids.pictures);
  auto const images = listing.images;
  auto data = catalogue_of_new_classes(std::move(listing), model.classes);
  data.ids = ids.files;
  ListedImages const listed{data.paths, ids};
  data.training_ids = listed.ids_with_copies(data.train);
  std::set<ccnn::ImageId> seen;
  for (std::size_t row = 0; row < images.size(); ++row) {
    if (images[row].split == ccnn::Split::train || model.was_trained_on(ids.files[row]))
      seen.insert(ids.pictures[row]);
  }
  std::vector<Index> unseen;
  for (Index at = 0; at < data.test.size(); ++at) {
    if (seen.contains(listed.picture_of(data.test, at))) {
      data.notes.leave_out("a copy of a training image", listed.name_of(data.test, at));
    } else {
      unseen.push_back(at);
    }
  }
  data.test = data.test.select(unseen);
  return data;
}

}  // namespace detail

/// `data` is class folders or a CSV manifest, or with `options.maps.labels` an npy file.
[[nodiscard]] inline NewClasses open_new_classes(std::filesystem::path const& data,
                                                 ccnn::ModelInfo const& model,
                                                 ExtendOptions const& options = {}) {
  detail::require<ccnn::OptionError>(
      model.maps.has_value() != options.maps.labels.empty(),
      model.maps ? "the model takes feature maps; give an npy file and its `labels`"
                 : "`labels`: the model takes images, and not feature maps");
  if (model.maps) {
    auto maps = std::make_unique<MapSource>(data, layout_for(model, data, options.maps.layout));
    auto const keys = maps->sample_keys();
    auto catalogue = detail::unseen_new_classes(
        list_maps(*maps, options.maps.labels, options.manifest), {keys, keys}, model);
    return {std::move(catalogue), std::move(maps)};
  }
  auto listing = ccnn::read_listing(data, options.manifest);
  if (options.skip_bad_images) ccnn::skip_bad_images(listing);
  auto const ids = detail::identify_pictures(ccnn::paths_of(listing.images));
  detail::require_one_role_for_each_file(listing, ids.files);
  auto catalogue = detail::unseen_new_classes(std::move(listing), ids, model);
  // Only the files that are used, since a cache reads all that its source has.
  auto const listed = std::exchange(catalogue.paths, {});
  catalogue.ids.clear();
  for (auto* const set : {&catalogue.train, &catalogue.test}) {
    for (Index& row : set->rows) {
      catalogue.paths.push_back(listed.data()[row]);
      catalogue.ids.push_back(ids.files.data()[row]);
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
