// The folder that --out names, and what keeps one run from harming another's files.
#pragma once

#include "support/training_options.hpp"

namespace tools {

/// Where a run keeps its checkpoints: in --out itself, in a folder there for each fold, or nowhere,
/// if it cannot be resumed.
enum class Layout : std::uint8_t { flat, by_fold, without_checkpoints };

/// Keeps other runs out of --out until this process ends. Refuses a folder that holds another run's
/// files, unless that run is to be resumed or overwritten. To overwrite, it makes the first save
/// delete them, so that a run which cannot start changes nothing.
void claim_output_folder(TrainingOptions const& options, Layout layout = Layout::flat);

}  // namespace tools
