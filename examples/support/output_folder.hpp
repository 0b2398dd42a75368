// The folder that --out names, and the signals that ask a training to save and stop.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "support/options.hpp"

namespace examples {

/// Creates the folder and keeps other runs out of it until this process ends.
void lock_folder(std::filesystem::path const& folder);

/// The same for --out. Refuses a folder that holds another run's files, unless that run is to be
/// resumed or overwritten.
void claim_output_folder(OutputOptions const& out);

/// Throws unless a checkpoint was made with the same settings.
void require_same_settings(std::filesystem::path const& checkpoint,
                           std::map<std::string, std::string> const& saved,
                           std::map<std::string, std::string> const& given);

/// While this is on, Ctrl-C and SIGTERM only set a flag.
void defer_signals(bool defer);
[[nodiscard]] bool was_signalled();

}  // namespace examples
