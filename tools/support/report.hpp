// A program's report: one JSON object, printed as it is or as a short table.
#pragma once

#include <nlohmann/json.hpp>

#include "ccnn/train/detail/chart.hpp"
#include "ccnn/train/result.hpp"
#include "support/command_line.hpp"

namespace tools {

using Report = nlohmann::ordered_json;

Report report_of(ccnn::TrainingResult const& result);

/// Adds what was left out and suspected. Only JSON shows it, since standard error has had it.
void report_notes(Report& report, ccnn::DataNotes const& notes, bool skips_bad_images);

/// Saves a training's report, the loss curve and the review in --out, which completes the run, and
/// prints the report.
void publish(Report report, ccnn::TrainingResult const& result, RunOptions const& run,
             CommonOptions const& options);

void write_svg(std::filesystem::path const& path, Chart const& chart);

/// Bytes that are not UTF-8 become U+FFFD. An indent of -1 gives one line.
std::string as_json(Report const& report, int indent = 2);

void print_table(std::ostream& out, Report const& report);

/// On standard output, in the form that the options ask for.
void print(Report const& report, CommonOptions const& options);

}  // namespace tools
