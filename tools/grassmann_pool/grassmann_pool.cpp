
#include "entry_points.hpp"
#include "grassmann/io/feature_maps.hpp"
#include "grassmann_pool/pool.hpp"
#include "support/command_line.hpp"
#include "support/report.hpp"
#include "support/signals.hpp"

namespace tools {
namespace {

struct PoolArguments {
  CommonOptions common;
  PoolFiles files;
  Index rank = 16;
  Index repeats = 1;
  std::optional<grassmann::MapLayout> layout;
};

template <class T>
Report pool_files(PoolArguments const& arguments) {
  grassmann::FeatureMapFile<T> maps(arguments.files.input, arguments.rank, arguments.layout);
  auto const notes = layout_notes(arguments.files.input, maps.file_shape(), maps.layout());
  show(notes);
  auto const shape = maps.shape();
  std::optional<ccnn::NpyFile> gradient;
  if (!arguments.files.gradient.empty()) {
    gradient.emplace(arguments.files.gradient);
    gradient->require_shape({shape[0], shape[1], arguments.rank}, "the gradient of the subspaces");
    if (auto const bad = gradient->first_non_finite_row<T>())
      refuse_sample(arguments.files.gradient, *bad, "holds NaN or infinity");
  }
  Pool<T> const program{arguments.files, &maps, gradient ? &*gradient : nullptr, arguments.rank,
                        arguments.repeats};
  defer_signals(true);  // So that the unfinished outputs are deleted.
  auto const result = run_on_backend(program, arguments.common);
  defer_signals(false);

  // JSON lists each matrix's status; people get the counts.
  auto status = arguments.common.json ? Report::array() : Report::object();
  for (auto const one : result.status) {
    std::string const name(grassmann::to_string(one));
    if (arguments.common.json) {
      status.push_back(name);
    } else {
      status[name] = status.value(name, 0) + 1;
    }
  }
  Report report{
      {"matrices", shape[0]},
      {"ms_per_matrix", result.median_ms / static_cast<double>(std::max<Index>(shape[0], 1))}};
  report["status"] = std::move(status);
  report_notes(report, notes, false);
  return report;
}

}  // namespace

int run_grassmann_pool(int argc, char** argv) {
  PoolArguments arguments;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Pools each feature map of an npy file into its top singular subspace, in the input's\n"
        "precision. Below, n counts the maps, c their channels, and h and w their height and "
        "width.");
    app.add_option("IN", arguments.files.input,
                   "The maps: an npy array (n, c, h, w) or (n, c, h*w)")
        ->required();
    app.add_option("OUT", arguments.files.output,
                   "An npy file to write their orthonormal bases to, as (n, c, rank)")
        ->required();
    app.add_option("--rank", arguments.rank, "The subspaces' dimension")
        ->check(within(1, 1e9))
        ->capture_default_str();
    auto* const gradient =
        app.add_option("--grad", arguments.files.gradient,
                       "An npy array with the gradient of a loss with respect to OUT");
    gradient->needs(app.add_option("--grad-out", arguments.files.gradient_output,
                                   "An npy file to write its gradient with respect to IN to")
                        ->needs(gradient));
    app.add_option("--repeat", arguments.repeats,
                   "Pool this many times, and report the median time")
        ->check(within(1, 1e7))
        ->capture_default_str();
    add_layout_option(app, arguments.layout);
    add_options(app, arguments.common);
  };
  return run_program(argc, argv, define, [&](CLI::App const& /*app*/) {
    auto const& [input, output, gradient, gradient_output] = arguments.files;
    require_distinct({{input, gradient}, {output, gradient_output}});
    bool const of_doubles = ccnn::NpyFile(arguments.files.input).holds_doubles();
    print(of_doubles ? pool_files<double>(arguments) : pool_files<float>(arguments),
          arguments.common);
  });
}

}  // namespace tools
