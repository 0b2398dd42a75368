#include <algorithm>
#include <filesystem>

#include "entry_points.hpp"
#include "grassmann/io/feature_maps.hpp"
#include "grassmann_pool/pool.hpp"
#include "support/backends.hpp"
#include "support/command_line.hpp"
#include "support/report.hpp"

namespace tools {
namespace {

struct PoolArguments {
  CommonOptions common;
  std::string input;
  std::string output;
  std::string gradient;
  std::string gradient_output;
  Index rank = 16;
  Index repeats = 1;
};

/// An output must not replace an input or the other output.
void require_distinct_files(PoolArguments const& arguments) {
  for (std::string const* output : {&arguments.output, &arguments.gradient_output}) {
    for (std::string const* other : {&arguments.input, &arguments.gradient, &arguments.output}) {
      auto const resolved = [](std::string const* name) {
        return weakly_canonical(std::filesystem::absolute(*name));
      };
      if (output != other && !output->empty() && !other->empty() &&
          resolved(output) == resolved(other)) {
        throw CLI::ValidationError(
            *output, "this output would overwrite another of the files; choose a new name");
      }
    }
  }
}

template <class T>
void require_finite(ccnn::View<T const, 3> array, std::string const& file, char const* problem) {
  if (auto const bad = grassmann::first_non_finite(array))
    throw ccnn::NumericError(file + ": sample " + std::to_string(*bad) + problem);
}

template <class T>
Report pool_files(PoolArguments const& arguments) {
  grassmann::FeatureMaps<T> const input(arguments.input, arguments.rank);
  Pool<T> program{input.view(), {}, arguments.rank, arguments.repeats};
  auto const shape = program.maps.shape().with(2, arguments.rank);
  std::vector<Index> const pooled_shape{shape[0], shape[1], shape[2]};
  ccnn::Tensor<T, 1> gradient;
  if (!arguments.gradient.empty()) {
    ccnn::NpyFile file(arguments.gradient);
    file.require_shape(pooled_shape, "the gradient of the subspaces");
    gradient = file.read<T>();
    program.gradient = gradient.view().reshaped(shape);
    require_finite(*program.gradient, arguments.gradient, " holds NaN or infinity");
  }

  auto const result = run_on_backend(program, arguments.common);
  require_finite(result.maps_gradient.view(), arguments.input,
                 " has a gradient too large for its precision; rescale it or use float64");
  ccnn::write_npy(arguments.output, result.subspaces.view().flat(), pooled_shape);
  if (program.gradient)
    ccnn::write_npy(arguments.gradient_output, result.maps_gradient.view().flat(),
                    input.file_shape());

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
  return {{"matrices", shape[0]},
          {"ms_per_matrix", result.median_ms / static_cast<double>(std::max<Index>(shape[0], 1))},
          {"status", status}};
}

}  // namespace

int run_grassmann_pool(int argc, char** argv) {
  PoolArguments arguments;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Pools each feature map of an npy file into its top singular subspace, in the input's\n"
        "precision. Below, n counts the maps, c their channels, and h and w their height and "
        "width.");
    app.add_option("IN", arguments.input, "The maps: an npy array (n, c, h, w) or (n, c, h*w)")
        ->required();
    app.add_option("OUT", arguments.output,
                   "An npy file to write their orthonormal bases to, as (n, c, rank)")
        ->required();
    app.add_option("--rank", arguments.rank, "The subspaces' dimension")
        ->check(within(1, 1e9))
        ->capture_default_str();
    auto* const gradient =
        app.add_option("--grad", arguments.gradient,
                       "An npy array with the gradient of a loss with respect to OUT");
    gradient->needs(app.add_option("--grad-out", arguments.gradient_output,
                                   "An npy file to write its gradient with respect to IN to")
                        ->needs(gradient));
    app.add_option("--repeat", arguments.repeats,
                   "Pool this many times, and report the median time")
        ->check(within(1, 1e7))
        ->capture_default_str();
    add_options(app, arguments.common);
  };
  return run_program(argc, argv, define, [&](CLI::App const& /*app*/) {
    require_distinct_files(arguments);
    bool const of_doubles = ccnn::NpyFile(arguments.input).holds_doubles();
    print(of_doubles ? pool_files<double>(arguments) : pool_files<float>(arguments),
          arguments.common);
  });
}

}  // namespace tools
