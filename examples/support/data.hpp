// The data set that the options name.
#pragma once

#include "ccnn/io/image_set.hpp"
#include "support/options.hpp"

namespace examples {

/// How a program reads images unless it is told otherwise.
struct DefaultFormat {
  Index photo_size;
  Index photo_channels;
  Index idx_size;  ///< IDX images are grey.
};

ccnn::Dataset read_data(TrainingOptions const& options, DefaultFormat defaults);

}  // namespace examples
