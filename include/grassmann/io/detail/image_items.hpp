// Image files as the items of a store.
#pragma once

#include "ccnn/io/listings/detail/image_checks.hpp"
#include "ccnn/io/listings/detail/read_listing.hpp"
#include "ccnn/io/splits/detail/repeats.hpp"
#include "grassmann/common.hpp"
#include "grassmann/io/stored_item.hpp"

namespace grassmann::detail {

struct ItemOptions {
  std::optional<Split> split{};  ///< Take each input for a data set, and only this part of it.
  bool skip_bad_images = false;
  ccnn::ManifestOptions manifest{};
};

struct ImageItems {
  std::vector<std::filesystem::path> paths{};
  std::vector<StoredItem> items{};  ///< For each path, named by the absolute one.
  ccnn::DataNotes notes{};
};

inline Listing list_input(std::filesystem::path const& input, ItemOptions const& options) {
  Listing listing{input};
  if (options.split || has_extension_among(input, ".csv.") || published_in(input)) {
    listing = read_listing(input, has_folder(input) ? ccnn::ManifestOptions() : options.manifest);
  } else {
    listing.images = list_files({input}, &listing.notes);
  }
  listing.lines.clear();
  if (options.split)
    std::erase_if(listing.images, [&](auto const& image) { return image.split != options.split; });
  return listing;
}

/// Fills in the items' identities.
inline void identify(ImageItems& all) {
  auto const ids = image_ids(all.paths);
  std::map<ccnn::ImageId, std::size_t> first_rows;
  Repeats copies;
  Listing listing;
  for (std::size_t row = 0; row < ids.size(); ++row) {
    all.items[row].image = ids[row];
    listing.images.push_back({all.paths[row], ""});
    if (auto const [first, is_new] = first_rows.emplace(ids[row], row); !is_new)
      copies.add(row, first->second);
  }
  copies.warn(listing, "a copy of another");
  all.notes.add(listing.notes);
}

/// Each input is an image, a folder of them at any depth, or a data set. A file that is listed
/// twice gives one item, with its last label. The notes warn of that, and of copies.
[[nodiscard]] inline ImageItems list_items(std::vector<std::filesystem::path> const& inputs,
                                           ItemOptions const& options = {}) {
  ImageItems all;
  std::map<std::string, std::size_t> rows;
  Listing listing;
  std::vector<bool> are_loose;  // In no class folder under their input.
  for (auto const& input : inputs) {
    auto const more = list_input(input, options);
    all.notes.add(more.notes);
    for (auto const& image : more.images) {
      listing.images.push_back(image);
      are_loose.push_back(image.path == input || image.path == input / image.path.filename());
    }
    require_of_file(!listing.images.empty(), input, "no image is in the split ",
                    name_of(options.split.value_or(Split::train)));
  }
  auto const are_bad = options.skip_bad_images
                           ? find_bad_images(paths_of(listing.images), all.notes)
                           : std::vector<bool>(are_loose.size());

  for (std::size_t i = 0; i < listing.images.size(); ++i) {
    if (are_bad[i]) continue;
    auto const& image = listing.images[i];
    StoredItem const item{weakly_canonical(image.path).string(), image.label, 0, are_loose[i]};
    auto const [row, is_new] = rows.emplace(item.name, all.items.size());
    if (is_new) {
      all.paths.push_back(image.path);
      all.items.push_back(item);
    }
    StoredItem& kept = all.items[row->second];
    if (item.label_is_guessed || item.label == kept.label) continue;
    all.notes.warnings.push_back(text(item.name, " is labelled both \"", kept.label, "\" and \"",
                                      item.label, "\"; the last holds"));
    kept = item;
  }
  require<ccnn::FileError>(!all.items.empty(), "none of the images can be decoded");
  identify(all);
  return all;
}

}  // namespace grassmann::detail
