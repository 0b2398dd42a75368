// Tells one file that is reached in two ways from two copies of it.
#pragma once

#include <sys/stat.h>

#include <tuple>

#include "ccnn/io/images/image_id.hpp"

namespace ccnn::detail {

/// Some network file systems repeat inode numbers, so the content must match too.
using FileKey = std::tuple<ImageId, dev_t, ino_t>;

inline FileKey file_key(std::filesystem::path const& path, ImageId id) {
  struct stat status {};
  ::stat(path.c_str(), &status);
  return {id, status.st_dev, status.st_ino};
}

}  // namespace ccnn::detail
