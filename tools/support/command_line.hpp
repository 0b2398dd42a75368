// Parsing the command line, and turning errors into exit statuses.
#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <set>
#include <utility>
#include <vector>

#include "grassmann/io/map_layout.hpp"
#include "support/training_options.hpp"

namespace tools {

/// Accepts a number from `low` to `high`, and unlike CLI::Range not NaN.
CLI::Validator within(double low, double high);

template <class Value>
using Choices = std::vector<std::pair<std::string, Value>>;

/// An option that takes one of some words. A checkpoint keeps the word, and not the value.
template <class Value>
CLI::Option* add_choice(CLI::App& app, std::string const& name, auto& target,
                        Choices<Value> const& choices, std::string const& help) {
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (auto const& choice : choices) words.push_back(choice.first);
  auto const choose = [&target, choices](std::string const& given) {
    for (auto const& [word, value] : choices) {
      if (word == given) target = value;
    }
  };
  return app.add_option_function<std::string>(name, choose, help)->check(CLI::IsMember(words));
}

/// The help of the option that chooses from a table: a line for each kind.
template <class Kind>
std::string kinds_help(std::string help, ccnn::Table<Kind> const& table) {
  for (auto const& kind : table) help += "\n  " + kind.name + ": " + kind.summary;
  return help;
}

/// The help of an option that only some kinds take: which, and with what defaults.
template <class Kind>
std::string option_help(std::string help, ccnn::Table<Kind> const& table, char const* option) {
  std::vector<std::pair<std::string, std::string>> takers_by_default;
  for (auto const& kind : table) {
    if (!kind.options.contains(option)) continue;
    auto const& usual = kind.options.at(option);
    if (takers_by_default.empty() || takers_by_default.back().second != usual) {
      takers_by_default.emplace_back(kind.name, usual);
    } else {
      takers_by_default.back().first += ", " + kind.name;
    }
  }
  for (auto const& [takers, usual] : takers_by_default) {
    help.append("\n  for --").append(table.chosen_by()).append(" ").append(takers);
    if (!usual.empty()) help.append("; default: ").append(usual);
  }
  return help;
}

void add_options(CLI::App& app, CommonOptions& options);
void add_options(CLI::App& app, ccnn::ManifestOptions& options);
void add_layout_option(CLI::App& app, std::optional<grassmann::MapLayout>& layout);
void add_skip_option(CLI::App& app, bool& skip_bad_images);
/// `defaults` has the words for the help, by each option's name without its dashes.
void add_options(CLI::App& app, TrainingOptions const& options, ccnn::Settings const& defaults,
                 bool takes_manifests = true);

/// The library names an option as `finetune_rate`, and the running program as --finetune-rate.
std::string with_flags(std::string message);

/// If `is_unfit`, throws for the first of these options that was given.
void refuse(CLI::App const& app, bool is_unfit, std::vector<std::string> const& names,
            char const* why);
/// Throws for any option that was given, apart from those for the hardware and output, and those
/// whose name or group is among `taken`.
void refuse_all_but(CLI::App const& app, std::set<std::string> const& taken, char const* why);

/// Whether the path ends in such as ".npy", in either case.
bool has_extension(std::filesystem::path const& path, char const* extension);

/// Marks an option that may change when a run is resumed.
CLI::Option* is_incidental(CLI::Option* option);

/// After parsing: sets the callbacks, and notes for --resume the other options that were given.
void prepare_training(CLI::App const& app, TrainingOptions const& options);

/// Calls define(app), parses, and calls run(app). Returns 0 on success, 1 for bad data or a failed
/// run, and 2 for bad usage.
int run_program(int argc, char** argv, std::function<void(CLI::App&)> const& define,
                std::function<void(CLI::App const&)> const& run) noexcept;

}  // namespace tools
