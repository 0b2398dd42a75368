// Which images there are: in class folders, a CSV manifest, a published data set or any folder.
#pragma once

#include "ccnn/core/table.hpp"
#include "ccnn/io/listings/listing.hpp"

namespace ccnn::detail {

enum class Published : std::uint8_t { cub, aircraft, food };

[[nodiscard]] CCNN_API std::optional<Published> published_in(std::filesystem::path const& folder);

/// The images of a published data set, a folder of class folders, or a CSV manifest, with notes on
/// how it was read.
[[nodiscard]] CCNN_API Listing read_listing(std::filesystem::path const& path,
                                            ManifestOptions const& manifest = {});

/// Image files, and the images at any depth in folders, which need not be a data set. Each is
/// labelled with the name of its class folder, and is in the split of its top folder.
/// `notes`, if given, counts what is passed over.
[[nodiscard]] CCNN_API std::vector<ListedImage> list_files(
    std::vector<std::filesystem::path> const& inputs, DataNotes* notes = nullptr);

/// The same where an input may also be a CSV manifest, which needs no labels. With a `split`, just
/// that part of each manifest is taken.
[[nodiscard]] CCNN_API Listing list_inputs(std::vector<std::filesystem::path> const& inputs,
                                           ManifestOptions const& manifest = {},
                                           std::optional<Split> split = {});

inline void require_no_manifest_options(std::filesystem::path const& folder,
                                        ManifestOptions const& options) {
  require<OptionError>(options == ManifestOptions(), folder.string(),
                       ": this is a folder; `image_folder` and the options that name columns are "
                       "for a CSV manifest");
}

}  // namespace ccnn::detail

#ifndef CCNN_COMPILED
#include "ccnn/io/listings/detail/read_listing-inl.hpp"
#endif
