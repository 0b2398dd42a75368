// The options and the diagnostics that ccnn_identify and ccnn_verify share.
#pragma once

#include "conditional/experiment.hpp"
#include "support/command_line.hpp"
#include "support/report.hpp"

namespace examples {

void add_options(CLI::App& app, Experiment& experiment);

/// Refuses options that do not fit the model, and notes the others for --resume.
void check_options(CLI::App const& app, Experiment& experiment);

Outcome run_experiment(Experiment const& experiment, CommonOptions const& common);

/// Adds where the test images were routed to the report, and draws leaves.png in --out. For a
/// forest that is its first tree, and for pairs their first faces.
void report_routing(Report& report, Experiment const& experiment, Outcome const& outcome);

}  // namespace examples
