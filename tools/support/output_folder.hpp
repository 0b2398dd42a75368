// The folder that --out names, and what keeps one run from harming another's files.
#pragma once

#include "support/command_line.hpp"

namespace tools {

/// Where a run keeps its checkpoints: in --out itself, in a folder there for each fold, or nowhere,
/// if it cannot be resumed.
enum class Layout : std::uint8_t { flat, by_fold, without_checkpoints };

using WriteFile = std::function<void(std::filesystem::path const&)>;

/// Sets the callbacks of a training. They show its progress, turn a signal into a checkpoint, and
/// once the data is listed claim --out: they keep other runs out until this process ends, and
/// refuse an output that is one of the inputs, or a folder with another run's files unless that is
/// to be resumed or overwritten. A run that replaces another is written aside, and `saving.folder`
/// then says where.
void prepare_training(RunOptions const& run, Files files, Layout layout = Layout::flat);

/// Saves one of the run's files. write(path) is given a path in --out itself, even if the run is
/// aside, so the file may hold paths that are relative to its own.
void save_in_run(char const* name, WriteFile const& write);

/// Call it once all of the run is written. If that is aside, it takes the earlier run's place.
void complete_run();

}  // namespace tools
