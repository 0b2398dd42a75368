// Parsing the command line, and turning errors into exit statuses.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>

#include "support/options.hpp"

namespace examples {

/// Accepts a number from `low` to `high`, and unlike CLI::Range not NaN.
CLI::Validator within(double low, double high);

void add_options(CLI::App& app, CommonOptions& options);
void add_options(CLI::App& app, TrainingOptions& options);

/// Calls define(app), parses, and calls run(). Returns 0 on success, 1 for bad data or a failed
/// run, and 2 for bad usage.
int run_program(int argc, char** argv, std::function<void(CLI::App&)> const& define,
                std::function<void()> const& run) noexcept;

}  // namespace examples
