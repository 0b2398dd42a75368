// Line charts as SVG.
#pragma once

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

namespace tools {

struct Chart {
  char const* x_label;
  char const* y_label;
  std::vector<std::pair<double, double>> points;
};

/// Both axes start at 0.
void write_svg(std::filesystem::path const& path, Chart const& chart);

}  // namespace tools
