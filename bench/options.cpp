#include "options.hpp"

#include <benchmark/benchmark.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "ccnn/io/arrays/npy.hpp"

namespace bench {
namespace {

ccnn::Tensor<double, 3> read_maps(std::string const& path) {
  ccnn::NpyFile file(path);
  auto const shape = file.shape();
  auto const values = file.read<double>();
  ccnn::detail::require_of_file((shape.size() == 3 || shape.size() == 4) && values.size() > 0, path,
                                "the array must be (n, c, h, w) or (n, c, hw), and not empty");
  ccnn::detail::require_of_file(
      std::all_of(values.data(), values.data() + values.size(), ccnn::detail::is_finite<double>),
      path, "the array holds NaN or infinity");
  ccnn::Tensor<double, 3> maps({shape[0], shape[1], values.size() / shape[0] / shape[1]});
  std::copy_n(values.data(), values.size(), maps.data());
  return maps;
}

ccnn::Shape<2> parse_shape(std::string const& word) {
  std::vector<Index> extents;
  for (auto const& part : CLI::detail::split(word, 'x'))
    extents.push_back(CLI::Range(1, 1 << 24)(part).empty() ? std::stoll(part) : 0);
  if (extents.size() == 2) extents.push_back(1);
  if (extents.size() != 3 || std::count(extents.begin(), extents.end(), 0) > 0)
    throw CLI::ValidationError("--shape", word + " is not CxHW or CxHxW, such as 64x196");
  return {extents[0], extents[1] * extents[2]};
}

}  // namespace

int run(int argc, char** argv, Program program,
        std::function<void(Options const&)> const& register_benchmarks) noexcept try {
  Options options;
  std::vector<std::string> shapes{"64x196", "64x784", "256x49", "256x784", "512x784"};
  std::string npy;
  auto const positive = CLI::Range(1, 1 << 24);
  CLI::App app(
      "Google Benchmark's options work too: --benchmark_filter=REGEX, "
      "--benchmark_format=json, --benchmark_list_tests.");
  app.allow_extras();
  if (program != Program::models) {
    app.add_option("--batch", options.batches, "One or more batch sizes")->check(positive);
    app.add_option("--precision", options.precision)->check(CLI::IsMember({"float", "double"}));
  }
  if (program == Program::svd) {
    auto* const shape = app.add_option("--shape", shapes, "CxHW or CxHxW, such as 64x196");
    app.add_option("--npy", npy, "Maps of your own, (n, c, h, w) or (n, c, hw)")->excludes(shape);
    app.add_option("--rank", options.rank)->check(positive)->capture_default_str();
  }
  if (program == Program::routing) {
    app.add_option("--depth", options.depth)->check(CLI::Range(2, 12))->capture_default_str();
    app.add_option(
           "--imbalance", options.imbalance,
           "Send this fraction of the samples to one leaf and the rest to every leaf in turn")
        ->check(CLI::Range(0.0, 1.0));
  }
  try {
    app.parse(argc, argv);
    for (auto const& word : app.remaining()) {
      if (!word.starts_with("--benchmark_")) throw CLI::ExtrasError({word});
    }
    for (auto const& shape : shapes) options.maps.push_back(parse_shape(shape));
  } catch (CLI::Error const& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  benchmark::Initialize(&argc, argv);
  argc = static_cast<int>(
      std::remove_if(argv + 1, argv + argc,
                     [](std::string_view word) { return !word.starts_with("--benchmark_"); }) -
      argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  if (!npy.empty()) {
    options.given = read_maps(npy);
    options.maps = {{options.given.extent(1), options.given.extent(2)}};
    options.batches = options.batches_or({options.given.extent(0)});
  }
  for (auto const* const option : app.get_options()) {
    if (option->count() > 0)
      benchmark::AddCustomContext(option->get_name(), CLI::detail::join(option->results(), " "));
  }
  register_benchmarks(options);
  return benchmark::RunSpecifiedBenchmarks() > 0 ? 0 : 2;
} catch (std::exception const& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

}  // namespace bench
