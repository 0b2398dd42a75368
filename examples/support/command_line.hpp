// Parsing the command line, and turning errors into exit statuses.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "support/options.hpp"

namespace examples {

/// Accepts a number from `low` to `high`, and unlike CLI::Range not NaN.
CLI::Validator within(double low, double high);

void add_options(CLI::App& app, CommonOptions& options);
void add_options(CLI::App& app, BadImages& options);
void add_options(CLI::App& app, TrainingOptions& options);

/// Marks an option that may change when a run is resumed.
CLI::Option* is_incidental(CLI::Option* option);

/// The other options that were given, and not at their default.
std::map<std::string, std::string> settings_of(CLI::App const& app);

/// Calls define(app), parses, and calls run(app). Returns 0 on success, 1 for bad data or a failed
/// run, and 2 for bad usage.
int run_program(int argc, char** argv, std::function<void(CLI::App&)> const& define,
                std::function<void(CLI::App const&)> const& run) noexcept;

}  // namespace examples
