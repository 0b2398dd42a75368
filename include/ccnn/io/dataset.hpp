// A labelled data set in memory, from image files or IDX files.
#pragma once

#include "ccnn/io/image_file.hpp"
#include "ccnn/io/listings/listing.hpp"
#include "ccnn/io/pairs/pairs.hpp"
#include "ccnn/io/splits/catalogue.hpp"
#include "ccnn/io/splits/describe.hpp"

namespace ccnn {

/// The catalogue of a data set of image files, after the checks that look inside them.
[[nodiscard]] CCNN_API Catalogue survey_dataset(std::filesystem::path const& path,
                                                DatasetOptions const& options = {},
                                                ManifestOptions const& manifest = {});

/// Decodes the selected files, on all cores. Given each path's image_id(), it throws if a file has
/// changed since.
[[nodiscard]] CCNN_API ImageSet read_images(std::vector<std::filesystem::path> const& paths,
                                            Selection const& chosen, ImageFormat const& format,
                                            std::span<ImageId const> ids = {});

[[nodiscard]] CCNN_API Dataset read_dataset(Catalogue const& catalogue, ImageFormat const& format);

/// Classes are numbered in order of name. Data with no test split is tested on its validation
/// split, or failing that on a seeded fifth of each class.
[[nodiscard]] CCNN_API Dataset read_dataset(std::filesystem::path const& path,
                                            DatasetOptions const& options = {},
                                            ManifestOptions const& manifest = {});

/// `path` is one of these. Where it gives no folds, the seed draws them.
/// - LFW's pairs.txt or the folder that holds it, with the images beside it or in lfw/.
/// - Likewise pairsDevTrain.txt or pairsDevTest.txt, which are read together.
/// - A CSV file with the columns path1, path2, same and optionally fold or split.
/// - A folder with a folder of images for each person, perhaps within train/ and test/.
[[nodiscard]] CCNN_API PairList read_pairs(std::filesystem::path const& path,
                                           std::uint64_t seed = 0);

namespace detail {

/// The same with any options. The pairs of a `test_list` become fold 0, the only one that is tested
/// on.
[[nodiscard]] CCNN_API PairList survey_pairs(std::filesystem::path const& path,
                                             DatasetOptions const& options,
                                             std::filesystem::path const& test_list = {});

[[nodiscard]] CCNN_API bool is_idx_folder(std::filesystem::path const& folder);

/// Writes the splits as a manifest, which reads back as the same data set, also once it has moved,
/// with or without the images.
CCNN_API void write_manifest(std::filesystem::path const& path, Catalogue const& data);

}  // namespace detail

}  // namespace ccnn

#ifndef CCNN_COMPILED
#include "ccnn/io/detail/dataset-inl.hpp"
#endif
