// The data set that the options name.
#pragma once

#include <memory>

#include "ccnn/io/catalogue.hpp"
#include "ccnn/io/preprocess.hpp"
#include "ccnn/io/stream.hpp"
#include "support/options.hpp"

namespace examples {

/// The format that the options ask for, where they say anything.
ccnn::ImageFormat format_of(TrainingOptions const& options, ccnn::ImageFormat defaults);

bool names_idx_files(TrainingOptions const& options);

/// These two also claim --out, note the data among its settings, and have a drawn split saved.
ccnn::Dataset read_data(TrainingOptions& options, ccnn::ImageFormat const& format);
ccnn::Catalogue list_data(TrainingOptions& options, ccnn::ImageFormat const& format);

/// Files, and the images in folders. Each is labelled with its class folder's name.
std::vector<ccnn::ListedImage> list_inputs(std::vector<std::filesystem::path> const& inputs);
std::vector<std::filesystem::path> paths_of(std::vector<ccnn::ListedImage> const& images);

/// Whether each file is to be left out. Unless that was asked for, none is, and none is read.
std::vector<bool> find_bad_images(std::vector<std::filesystem::path> const& paths, BadImages& bad);
std::vector<ccnn::ListedImage> without_bad_images(std::vector<ccnn::ListedImage> images,
                                                  BadImages& bad);

/// These keep the image codec out of the programs' own files.
std::unique_ptr<ccnn::SampleSource> open_images(std::vector<std::filesystem::path> paths,
                                                ccnn::ImageFormat const& format);
ccnn::ImageSet decode_images(std::vector<std::filesystem::path> const& paths,
                             ccnn::ImageFormat const& format);

}  // namespace examples
