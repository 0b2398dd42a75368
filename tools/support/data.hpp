// The data set that the options name.
#pragma once

#include <memory>

#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/splits/catalogue.hpp"
#include "ccnn/io/streams/stream.hpp"
#include "grassmann/io/map_dataset.hpp"
#include "support/training_options.hpp"

namespace tools {

/// --data, or else Fashion-MNIST's folder.
std::string data_path(DataSource const& source);

/// These three also claim --out, note the data among its settings, and have a drawn split saved.
ccnn::Dataset read_data(TrainingOptions const& options, ccnn::ImageFormat const& format);
ccnn::Catalogue list_data(TrainingOptions const& options, ccnn::ImageFormat const& format);
ccnn::Catalogue list_maps(TrainingOptions const& options, grassmann::MapSource const& maps,
                          std::filesystem::path const& labels);

/// Prints on standard error what was understood, left out and suspected.
void show(ccnn::DataNotes const& notes);

/// These keep the image codecs out of the backends' files.
std::unique_ptr<ccnn::SampleSource> open_images(std::vector<std::filesystem::path> paths,
                                                ccnn::ImageFormat const& format,
                                                std::vector<ccnn::ImageId> ids = {});
ccnn::ImageSet decode_images(std::vector<std::filesystem::path> const& paths,
                             ccnn::ImageFormat const& format,
                             std::vector<ccnn::ImageId> const& ids = {});

}  // namespace tools
