#include "predict/inputs.hpp"

#include "ccnn/io/listings/detail/image_checks.hpp"
#include "ccnn/io/listings/detail/read_listing.hpp"

namespace tools {
namespace {

namespace fs = std::filesystem;

struct ListedInputs {
  Inputs inputs;
  std::vector<ListedImage> images;  ///< Empty for feature maps.
};

ListedInputs list_for(ccnn::ModelInfo const& model, Paths const& paths, InputOptions const& options,
                      ccnn::DataNotes& notes) {
  bool const takes_maps = model.maps.has_value();
  if (takes_maps != has_extension_among(paths[0], ".npy.") || (takes_maps && paths.size() > 1)) {
    throw ccnn::FileError(paths[0].string() +
                          (takes_maps ? ": this model takes feature maps; give one npy file of them"
                                      : ": this model takes images, and not feature maps"));
  }
  Inputs listed;
  Listing listing;
  if (takes_maps) {
    listed.maps = std::make_unique<grassmann::MapSource>(
        paths[0], layout_for(model, paths[0], options.layout));
    notes.add(listed.maps->notes());
    if (Index const usual = model.sample_shape()[2]; listed.maps->shape()[1] != usual) {
      notes.warnings.push_back(text("the model was trained on maps of ", usual, " positions, and ",
                                    paths[0].string(), " has another number"));
    }
    for (Index row = 0; row < listed.maps->size(); ++row)
      listed.paths.emplace_back(listed.maps->name_of(row));
  } else {
    listing = list_inputs(paths, options.manifest, split_named(options.split.value_or("")));
    if (options.skip_bad_images) skip_bad_images(listing);
    notes.add(listing.notes);
    listed.paths = paths_of(listing.images);
  }
  listed.rows = ccnn::Selection::all(std::ssize(listed.paths)).rows;
  return {std::move(listed), std::move(listing.images)};
}

/// For a model that does not know them: those of its run's split.csv.
std::vector<ccnn::ImageId> training_ids_beside(fs::path const& model) try {
  auto const split = model.parent_path() / "split.csv";
  auto ids = image_ids(paths_of(list_inputs({split}, {}, Split::train).images));
  std::sort(ids.begin(), ids.end());
  return ids;
} catch (ccnn::FileError const&) {
  return {};
}

}  // namespace

Inputs inputs_at(Paths const& paths, InputOptions const& options, ccnn::ModelInfo const& model,
                 ccnn::DataNotes& notes) {
  auto listed = list_for(model, paths, options, notes);
  std::set<fs::path> const named(paths.begin(), paths.end());
  for (auto const& image : listed.images)
    listed.inputs.labels.push_back(named.contains(image.path) ? "" : image.label);
  return std::move(listed.inputs);
}

Inputs unseen_inputs_at(Paths const& paths, InputOptions const& options, ccnn::ModelInfo model,
                        fs::path const& model_path, ccnn::DataNotes& notes) {
  if (model.training_ids.empty()) model.training_ids = training_ids_beside(model_path);
  auto listed = list_for(model, paths, {{}, {}, options.layout, options.skip_bad_images}, notes);
  Inputs& known = listed.inputs;
  auto const& images = listed.images;
  auto const ids = known.maps ? known.maps->sample_keys() : image_ids(known.paths);
  auto const is_training = [](auto const& image) { return image.split == Split::train; };
  bool const has_splits = !std::all_of(images.begin(), images.end(), is_training);
  std::erase_if(known.rows, [&](Index row) {
    bool const is_seen =
        model.was_trained_on(ids.data()[row]) || (has_splits && is_training(images.data()[row]));
    if (is_seen) notes.leave_out("a training image, not to calibrate on", known.paths.data()[row]);
    return is_seen;
  });
  require_of_file(!known.rows.empty(), known.paths[0],
                  "the model was trained on this and all the others of --calibrate; give images "
                  "that it has not seen");
  return std::move(known);
}

std::vector<ListedImage> list_gallery(fs::path const& folder, InputOptions const& options,
                                      ccnn::DataNotes& notes) {
  require<ccnn::OptionError>(!has_extension_among(folder, ".csv.tsv."),
                             "--gallery: give a folder, and not a manifest");
  auto listing = published_in(folder) ? read_listing(folder) : list_inputs({folder});
  if (options.skip_bad_images) skip_bad_images(listing);
  for (auto& image : listing.images) {
    if (!image.path.lexically_relative(folder).has_parent_path()) image.label = image.path.stem();
  }
  notes.add(listing.notes);
  return std::move(listing.images);
}

}  // namespace tools
