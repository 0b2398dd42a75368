// A data set's files, labels and splits, without its pixels.
#pragma once

#include "ccnn/data/image_set.hpp"
#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/images/image_id.hpp"

namespace ccnn {

struct Catalogue : Splits<Selection> {
  std::vector<std::filesystem::path> paths;  ///< What the selections' rows refer to.
  std::vector<ImageId> ids{};                ///< Of each path.
};

struct DatasetOptions {
  ImageFormat format{};
  /// The fraction of the training images to hold out, if the data has no such split.
  double validation = 0;
  std::uint64_t seed = 0;        ///< Chooses the images that are held out.
  bool skip_bad_images = false;  ///< Leave out the files that cannot be decoded, with a warning.
  bool train_on_all = false;     ///< Put the images of every split in the training split.
  bool exact_copies = false;  ///< Only files with the same bytes are copies, and not resized ones.
  /// Draws splits by the order of the files, and not by their contents. A recipe sets this to
  /// resume a checkpoint whose splits were drawn so.
  bool draws_by_position = false;
};

}  // namespace ccnn
