// The files that a training writes in the folder `export_to`.
#pragma once

#include <filesystem>

namespace grassmann {

/// Each is an npy array with a row for each test image.
struct ExportFiles {
  explicit ExportFiles(std::filesystem::path const& folder)
      : distances(folder / "distances.npy"),
        singular_values(folder / "singular_values.npy"),
        labels(folder / "labels.npy") {}

  std::filesystem::path distances;  ///< The projection distances between their subspaces.
  std::filesystem::path singular_values;
  std::filesystem::path labels;
};

}  // namespace grassmann
