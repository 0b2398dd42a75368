#include "support/chart.hpp"

#include <algorithm>
#include <cmath>

#include "ccnn/io/files.hpp"

namespace tools {
namespace {

constexpr int ticks = 5;

/// The end of an axis whose ticks are round numbers.
double axis_end(double largest) {
  if (largest <= 0) return 1;
  double const unit = std::pow(10, std::floor(std::log10(largest / ticks)));
  for (double const step : {1.0, 2.0, 4.0, 5.0}) {
    if (ticks * step * unit >= largest) return ticks * step * unit;
  }
  return ticks * 10 * unit;
}

}  // namespace

void write_svg(std::filesystem::path const& path, Chart const& chart) {
  double right = 0;
  double top = 0;
  for (auto const& [x, y] : chart.points) {
    right = std::max(right, x);
    top = std::max(top, y);
  }
  right = axis_end(right);
  top = axis_end(top);
  ccnn::write_file(path, [&](std::ostream& svg) {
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
    svg << R"(<text x="250" y="340">)" << chart.x_label << "</text>"
        << R"svg(<text transform="translate(-52 150) rotate(-90)">)svg" << chart.y_label
        << "</text>\n"
        << R"(<polyline fill="none" stroke="#1f6fb4" stroke-width="2" points=")";
    std::size_t const stride = chart.points.size() / 1000 + 1;
    for (std::size_t i = 0; i < chart.points.size(); ++i) {
      auto const [x, y] = chart.points[i];
      if (i % stride == 0 || i + 1 == chart.points.size())
        svg << 500 * x / right << ',' << 300 - 300 * y / top << ' ';
    }
    svg << "\"/></svg>\n";
  });
}

}  // namespace tools
