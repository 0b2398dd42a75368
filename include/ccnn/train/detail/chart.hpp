// Line charts as SVG.
#pragma once

#include <cmath>
#include <sstream>
#include <utility>
#include <vector>

#include "ccnn/io/files/detail/printable.hpp"

namespace ccnn::detail {

/// A curve, and the names of its axes.
struct Chart {
  std::string x_label;
  std::string y_label;
  std::vector<std::pair<double, double>> points;
};

inline constexpr int chart_ticks = 5;

/// The end of an axis whose ticks are round numbers.
inline double axis_end(double largest) {
  if (largest <= 0) return 1;
  double const unit = std::pow(10, std::floor(std::log10(largest / chart_ticks)));
  for (double const step : {1.0, 2.0, 4.0, 5.0}) {
    if (chart_ticks * step * unit >= largest) return chart_ticks * step * unit;
  }
  return chart_ticks * 10 * unit;
}

/// Both axes start at 0.
[[nodiscard]] inline std::string svg_of(Chart const& chart) {
  constexpr int ticks = chart_ticks;
  double right = 0;
  double top = 0;
  for (auto const& [x, y] : chart.points) {
    right = std::max(right, x);
    top = std::max(top, y);
  }
  right = axis_end(right);
  top = axis_end(top);
  std::ostringstream svg;
  svg.imbue(std::locale::classic());
  svg << R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="-70 -20 600 370" )"
      << R"(font-family="sans-serif" font-size="13" text-anchor="middle">)"
      << R"(<rect x="-70" y="-20" width="600" height="370" fill="white"/>)" << '\n';
  for (int tick = 0; tick <= ticks; ++tick) {
    int const x = 500 * tick / ticks;
    int const y = 300 - 300 * tick / ticks;
    svg << R"(<path stroke="#ddd" d="M)" << x << " 0v300M0 " << y << R"(h500"/>)"
        << R"(<text y="318" x=")" << x << R"(">)" << right * tick / ticks << "</text>"
        << R"(<text text-anchor="end" x="-6" y=")" << y + 4 << R"(">)" << top * tick / ticks
        << "</text>\n";
  }
  svg << R"(<text x="250" y="340">)" << escaped(chart.x_label) << "</text>"
      << R"svg(<text transform="translate(-52 150) rotate(-90)">)svg" << escaped(chart.y_label)
      << "</text>\n"
      << R"(<polyline fill="none" stroke="#1f6fb4" stroke-width="2" points=")";
  std::size_t const stride = chart.points.size() / 1000 + 1;
  for (std::size_t i = 0; i < chart.points.size(); ++i) {
    auto const [x, y] = chart.points[i];
    if (i % stride == 0 || i + 1 == chart.points.size())
      svg << 500 * x / right << ',' << 300 - 300 * y / top << ' ';
  }
  svg << "\"/></svg>\n";
  return svg.str();
}

}  // namespace ccnn::detail
