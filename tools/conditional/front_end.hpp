// The options and the diagnostics that ccnn_identify and ccnn_verify share.
#pragma once

#include "ccnn/recipes/options.hpp"
#include "ccnn/recipes/result.hpp"
#include "support/command_line.hpp"
#include "support/report.hpp"

namespace tools {

void add_options(CLI::App& app, DataSource& source, ccnn::ConditionalOptions& options);

/// Adds where the test images were routed to the report.
void report_routing(Report& report, ccnn::ConditionalResult const& result);

/// Draws leaves.png in the folder, if there is one and the model routes.
void draw_leaves(std::filesystem::path const& folder, ccnn::ImageSet const& test,
                 ccnn::ImageFormat const& format, ccnn::Routing const& routing);

}  // namespace tools
