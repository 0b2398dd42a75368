// Opens the images or the maps of classes that are to be added, as a model takes them.
#pragma once

#include "ccnn/io/image_files.hpp"
#include "ccnn/io/listings/detail/image_checks.hpp"
#include "ccnn/io/listings/detail/read_listing.hpp"
#include "grassmann/io/detail/map_labels.hpp"
#include "grassmann/recipes/extend.hpp"

namespace grassmann::detail {

/// The catalogue's classes are `known`, and then the listing's others in order of name. Its
/// training split has just the images of those others, and nothing is held out. Any images that the
/// listing has in a val or test split, of whichever class, make its test split.
inline ccnn::Catalogue catalogue_of_new_classes(Listing listing,
                                                std::vector<std::string> const& known) {
  auto const key_of = [](std::string const& label) {
    return normalised_name(label, NormalForm::composed);
  };
  ccnn::Catalogue data;
  data.classes = known;
  data.notes = std::move(listing.notes);
  std::map<std::string, std::int32_t> labels;
  for (std::int32_t label = 0; auto const& name : known) labels.emplace(key_of(name), label++);
  std::vector<std::string> names;
  labels_in(listing.images, Split::train, names);
  for (auto const& name : names) {
    if (labels.emplace(key_of(name), static_cast<std::int32_t>(data.classes.size())).second)
      data.classes.push_back(name);
  }
  constexpr char const* train_again =
      "`extend` only adds classes. To learn from more images of a class, put them with the old "
      "ones "
      "and train again";
  require_of_file(data.classes.size() > known.size(), listing.source,
                  "there is no training image of a class that the model lacks, and ", train_again);
  constexpr char const* of_known_class = "of a class that the model has";
  warn_of_like_names(data.classes, data.notes);

  for (auto const& image : listing.images) {
    auto const label = labels.find(key_of(image.label));
    if (label == labels.end()) {
      fail<ccnn::FileError>(image.path.string(), ": its class \"", image.label,
                            "\" is not in the model and has no training image; add one, or ",
                            spelling_advice(image.label, data.classes));
    }
    data.paths.push_back(image.path);
    if (image.split == Split::train && label->second < std::ssize(known)) {
      data.notes.leave_out(of_known_class, image.path.string());
      continue;
    }
    ccnn::Selection& set = image.split == Split::train ? data.train : data.test;
    set.rows.push_back(std::ssize(data.paths) - 1);
    set.labels.push_back(label->second);
  }
  if (data.notes.left_out.contains(of_known_class))
    data.notes.warnings.push_back(text("the known classes learn nothing, since ", train_again));
  data.notes.understood.push_back(
      text("Adding ", some_of({data.classes.begin() + std::ssize(known), data.classes.end()}),
           " from ", counted(data.train.size(), "image"), '.'));
  return data;
}

/// Nothing that the model has learnt from, before or now, is tested on.
inline ccnn::Catalogue unseen_new_classes(Listing listing, Identities const& ids,
                                          ccnn::ModelInfo const& model) {
  warn_of_copies(listing, ids.pictures);
  auto const images = listing.images;
  auto data = catalogue_of_new_classes(std::move(listing), model.classes);
  data.ids = ids.files;
  data.training_ids = ids.with_copies(data.train.rows);
  std::set<ccnn::ImageId> seen;
  for (std::size_t row = 0; row < images.size(); ++row) {
    if (images[row].split == Split::train || model.was_trained_on(ids.files[row]))
      seen.insert(ids.pictures[row]);
  }
  std::vector<Index> unseen;
  for (Index at = 0; at < data.test.size(); ++at) {
    if (seen.contains(ids.pictures.data()[data.test.rows.data()[at]])) {
      data.notes.leave_out("a copy of a training image",
                           data.paths.data()[data.test.rows.data()[at]]);
    } else {
      unseen.push_back(at);
    }
  }
  data.test = data.test.select(unseen);
  return data;
}

inline NewClasses open_new_classes(std::filesystem::path const& data, ccnn::ModelInfo const& model,
                                   ExtendOptions const& options) {
  require<ccnn::OptionError>(model.maps.has_value() != options.maps.labels.empty(),
                             model.maps
                                 ? "the model takes feature maps; give an npy file and its `labels`"
                                 : "`labels`: the model takes images, and not feature maps");
  if (model.maps) {
    auto maps = std::make_unique<MapSource>(data, layout_for(model, data, options.maps.layout));
    auto const keys = maps->sample_keys();
    auto catalogue = unseen_new_classes(list_maps(*maps, options.maps.labels, options.manifest),
                                        {keys, keys}, model);
    return {std::move(catalogue), std::move(maps)};
  }
  auto listing = read_listing(data, options.manifest);
  if (options.skip_bad_images) skip_bad_images(listing);
  auto const ids = identify_pictures(paths_of(listing.images));
  require_one_role_for_each_file(listing, ids.files);
  auto catalogue = unseen_new_classes(std::move(listing), ids, model);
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

CCNN_API NewClasses read_new_classes(std::filesystem::path const& path,
                                     ccnn::ModelInfo const& model, ExtendOptions const& options) {
  auto opened = open_new_classes(path, model, options);
  ccnn::SavingOptions unsaved;
  report_data(options.callbacks, unsaved, describe(opened.data.notes), opened.data.paths);
  return opened;
}

}  // namespace grassmann::detail
