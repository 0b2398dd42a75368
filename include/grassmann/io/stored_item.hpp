// What a store keeps beside each subspace.
#pragma once

#include "ccnn/io/images/image_id.hpp"

namespace grassmann {

struct StoredItem {
  std::string name;
  std::string label{};  ///< Empty if it has none.
  /// If the name is the path of an image, its ccnn::image_id(), by which it is known after a move.
  ccnn::ImageId image = 0;
  /// The label is just the name of the file's folder, and replaces no other unless the file has
  /// moved to another folder.
  bool label_is_guessed = false;

  friend bool operator==(StoredItem const&, StoredItem const&) = default;
};

}  // namespace grassmann
