#include <algorithm>
#include <cmath>
#include <filesystem>

#include "ccnn/io/npy.hpp"
#include "grassmann_pool/pool.hpp"
#include "support/backends.hpp"
#include "support/command_line.hpp"
#include "support/report.hpp"

namespace {

using ccnn::Index;
using ccnn::detail::shape_text;

struct Arguments {
  examples::CommonOptions common;
  std::string input;
  std::string output;
  std::string gradient;
  std::string gradient_output;
  Index rank = 16;
  Index repeats = 1;
};

/// An output must not replace an input or the other output.
void require_distinct_files(Arguments const& arguments) {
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

ccnn::Shape<3> shape_of_maps(ccnn::NpyFile const& file, Arguments const& arguments) {
  auto const& shape = file.shape();
  if (shape.size() != 3 && shape.size() != 4) {
    throw ccnn::ShapeError(arguments.input + ": the array has shape " + shape_text(shape) +
                           "; it must be (n, c, h, w) or (n, c, hw)");
  }
  Index const positions = shape[2] * (shape.size() == 4 ? shape[3] : 1);
  if (arguments.rank > std::min(shape[1], positions)) {
    throw ccnn::ShapeError(arguments.input + ": the rank " + std::to_string(arguments.rank) +
                           " is too large for maps of " + std::to_string(shape[1]) +
                           " channels and " + std::to_string(positions) +
                           " positions; lower --rank");
  }
  grassmann::detail::require_rank(arguments.input, arguments.rank, shape[1], positions);
  return {shape[0], shape[1], positions};
}

template <class T>
void require_finite(ccnn::View<T const, 3> array, std::string const& file, char const* problem) {
  auto const* const bad = std::find_if(array.data(), array.data() + array.size(),
                                       [](T x) { return !std::isfinite(x); });
  if (bad == array.data() + array.size()) return;
  throw ccnn::NumericError(file + ": sample " +
                           std::to_string((bad - array.data()) / array.stride(0)) + problem);
}

template <class T>
examples::Report pool_files(ccnn::NpyFile& input, Arguments const& arguments) {
  auto const shape = shape_of_maps(input, arguments);
  std::vector<Index> const pooled_shape{shape[0], shape[1], arguments.rank};
  auto const maps = input.read<T>();
  examples::Pool<T> program{maps.view().reshaped(shape), {}, arguments.rank, arguments.repeats};
  require_finite(program.maps, arguments.input, " holds NaN or infinity");
  ccnn::Tensor<T, 1> gradient;
  if (!arguments.gradient.empty()) {
    ccnn::NpyFile file(arguments.gradient);
    if (file.shape() != pooled_shape) {
      throw ccnn::ShapeError(arguments.gradient + ": the gradient has shape " +
                             shape_text(file.shape()) + ", but the subspaces have shape " +
                             shape_text(pooled_shape));
    }
    gradient = file.read<T>();
    program.gradient = gradient.view().reshaped(shape.with(2, arguments.rank));
    require_finite(*program.gradient, arguments.gradient, " holds NaN or infinity");
  }

  auto const result = examples::run_on_backend(program, arguments.common);
  require_finite(result.maps_gradient.view(), arguments.input,
                 " has a gradient too large for its precision; rescale it or use float64");
  ccnn::write_npy(arguments.output, result.subspaces.view().flat(), pooled_shape);
  if (program.gradient)
    ccnn::write_npy(arguments.gradient_output, result.maps_gradient.view().flat(), input.shape());

  // JSON lists each matrix's status; people get the counts.
  auto status = arguments.common.json ? examples::Report::array() : examples::Report::object();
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

// NOLINTNEXTLINE(bugprone-exception-escape): run_program catches what the lambdas throw.
int main(int argc, char** argv) {
  Arguments arguments;
  auto const define = [&](CLI::App& app) {
    app.description(
        "Pools feature maps into their top singular subspaces, in the input's precision.");
    app.add_option("IN", arguments.input, "An npy array (n, c, h, w) or (n, c, hw)")->required();
    app.add_option("OUT", arguments.output, "Gets the subspaces, (n, c, rank)")->required();
    app.add_option("--rank", arguments.rank, "The subspaces' dimension")
        ->check(examples::within(1, 1e9))
        ->capture_default_str();
    auto* const gradient =
        app.add_option("--grad", arguments.gradient, "The gradient of the subspaces, (n, c, rank)");
    gradient->needs(
        app.add_option("--grad-out", arguments.gradient_output, "Gets the gradient of IN")
            ->needs(gradient));
    app.add_option("--repeat", arguments.repeats, "Runs to take the median time of")
        ->check(examples::within(1, 1e7))
        ->capture_default_str();
    examples::add_options(app, arguments.common);
  };
  return examples::run_program(argc, argv, define, [&](CLI::App const& /*app*/) {
    require_distinct_files(arguments);
    ccnn::NpyFile input(arguments.input);
    examples::print(input.holds_doubles() ? pool_files<double>(input, arguments)
                                          : pool_files<float>(input, arguments),
                    arguments.common);
  });
}
