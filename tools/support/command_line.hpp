// Parsing the command line, and turning errors into exit statuses.
#pragma once

#include <CLI/CLI.hpp>
#include <set>

#include "ccnn/train/detail/run.hpp"
#include "grassmann/io/map_layout.hpp"
#include "support/options.hpp"
#include "support/outputs.hpp"

namespace tools {

/// Accepts a number from `low` to `high`, and unlike CLI::Range not NaN.
CLI::Validator within(double low, double high);

/// A flag for each of the library's options.
void add_options(CLI::App& app, OptionList const& list);
/// The same with --data, for a program that trains.
CLI::Option* add_options(CLI::App& app, OptionList const& list, std::optional<std::string>& data);
void add_options(CLI::App& app, CommonOptions& options);
void add_listing_options(CLI::App& app, ccnn::ManifestOptions& manifest, bool& skip_bad_images);
void add_layout_option(CLI::App& app, std::optional<grassmann::MapLayout>& layout);

/// The library names an option as `finetune_rate`, and the running program as --finetune-rate.
std::string with_flags(std::string message);

/// Prints on standard error what was understood, left out and suspected.
void show(ccnn::DataNotes const& notes);

/// --data, or else Fashion-MNIST's folder.
std::filesystem::path data_or_fashion_mnist(std::optional<std::string> const& data);

/// If `is_unfit`, throws for the first of these options that was given.
void refuse(CLI::App const& app, bool is_unfit, std::vector<std::string> const& names,
            char const* why);
/// Throws for any option that was given, apart from those for the hardware and output, and those
/// whose name or group is among `taken`.
void refuse_all_but(CLI::App const& app, std::set<std::string> const& taken, char const* why);

/// Calls define(app), parses, and calls run(app). Returns 0 on success, 1 for bad data or a failed
/// run, and 2 for bad usage.
int run_program(int argc, char** argv, std::function<void(CLI::App&)> const& define,
                std::function<void(CLI::App const&)> const& run) noexcept;

}  // namespace tools
