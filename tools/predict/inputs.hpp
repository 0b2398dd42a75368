// What predict is asked to read: its inputs, the gallery and the images to calibrate on.
#pragma once

#include "predict/predict.hpp"
#include "support/outputs.hpp"

namespace tools {

struct InputOptions {
  std::optional<std::string> split;
  ccnn::ManifestOptions manifest;
  std::optional<grassmann::MapLayout> layout;
  bool skip_bad_images = false;
};

/// A folder or a manifest gives its images' labels too, and a file that is named by itself none.
Inputs inputs_at(Paths const& paths, InputOptions const& options, ccnn::ModelInfo const& model,
                 ccnn::DataNotes& notes);

/// Leaves out what the model in `model_path` was trained on, and a training split beside others.
Inputs unseen_inputs_at(Paths const& paths, InputOptions const& options, ccnn::ModelInfo model,
                        std::filesystem::path const& model_path, ccnn::DataNotes& notes);

/// Each image is labelled with its class, as training reads it. One straight in the folder is named
/// by its file.
std::vector<ListedImage> list_gallery(std::filesystem::path const& folder,
                                      InputOptions const& options, ccnn::DataNotes& notes);

}  // namespace tools
