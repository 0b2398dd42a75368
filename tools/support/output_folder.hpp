// The folder that --out names, and what keeps one run from harming another's files.
#pragma once

#include <functional>

#include "support/training_options.hpp"

namespace tools {

/// Where a run keeps its checkpoints: in --out itself, in a folder there for each fold, or nowhere,
/// if it cannot be resumed.
enum class Layout : std::uint8_t { flat, by_fold, without_checkpoints };

using WriteFile = std::function<void(std::filesystem::path const&)>;

/// Keeps other runs out of --out until this process ends. Refuses an output that is one of the
/// inputs or `images`, and a folder that holds another run's files, unless that run is to be
/// resumed or overwritten. A run that replaces another is written aside, and `saving.folder` is
/// changed to say where. `write_split`, if there is one, is called for split.csv at the first save.
void claim_output_folder(TrainingOptions const& options, Paths const& images,
                         Layout layout = Layout::flat, WriteFile const& write_split = {});

/// Where to write for now what is meant for `path`: aside too, if that lies in --out.
[[nodiscard]] std::filesystem::path with_the_run(std::filesystem::path const& path);

/// Saves one of the run's files. write(path) is given a path in --out itself, even if the run is
/// aside, so the file may hold paths that are relative to its own.
void save_in_run(char const* name, WriteFile const& write);

/// Call it once all of the run is written. If that is aside, it takes the earlier run's place.
void complete_run();

}  // namespace tools
