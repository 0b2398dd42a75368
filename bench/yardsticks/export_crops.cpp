// Writes the very pixels that ccnn_identify or ccnn_verify would train and test on, for the
// yardsticks. OUT gets PART.bytes for each split or fold, and parts.json with their shapes, labels,
// views and names.
#include <CLI/CLI.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "ccnn/io/dataset.hpp"
#include "ccnn/io/detail/pair_set.hpp"
#include "ccnn/io/pairs/pairs.hpp"
#include "ccnn/recipes/options.hpp"

namespace {

struct Request {
  std::filesystem::path data;
  std::filesystem::path out;
  ccnn::ConditionalOptions options;
  bool occlude = false;
};

nlohmann::json write_part(std::filesystem::path const& stem, ccnn::ImageSet const& set) {
  ccnn::detail::write_file(stem.string() + ".bytes", [&](std::ostream& stream) {
    stream.write(reinterpret_cast<char const*>(set.pixels.data()), set.pixels.size());
  });
  auto const shape = set.pixels.shape();
  return {{"shape", {shape[0], shape[1], shape[2], shape[3]}},
          {"labels", set.labels},
          {"views", set.views},
          {"names", set.names}};
}

nlohmann::json write_splits(Request const& request) {
  auto const& options = request.options;
  auto const data = ccnn::read_dataset(
      request.data, {image_format(options), options.data.validation, options.training.seed});
  return {{"train", write_part(request.out / "train", data.train)},
          {"validation", write_part(request.out / "validation", data.validation)},
          {"test", write_part(request.out / "test", data.test)},
          {"gallery", write_part(request.out / "gallery", data.gallery)}};
}

nlohmann::json write_folds(Request const& request) {
  std::uint64_t const seed = request.options.training.seed;
  auto const list = ccnn::detail::survey_pairs(request.data, {.seed = seed});
  auto const faces = ccnn::read_images(list.paths, ccnn::Selection::all(std::ssize(list.paths)),
                                       image_format(request.options));
  ccnn::Occluders const occluders(faces.image_shape(), seed);
  nlohmann::json parts;
  for (int fold = 0; fold < list.folds; ++fold) {
    std::string const name = "fold" + std::to_string(fold + 1);
    auto const is_wanted = [fold](int other) { return other == fold; };
    parts[name] = write_part(
        request.out / name, ccnn::detail::join_pairs(list, faces, is_wanted,
                                                     request.occlude ? &occluders : nullptr, seed));
  }
  return parts;
}

}  // namespace

int main(int argc, char** argv) try {
  Request request;
  CLI::App app("Writes the pixels that ccnn_identify, or with --pairs ccnn_verify, would read.");
  app.add_option("--data", request.data, "As for those programs")->required();
  app.add_option("--out", request.out, "The folder to write")->required();
  app.add_flag("--pairs", request.options.pairs, "Read pairs of faces, fold by fold");
  app.add_flag("--occlude", request.occlude, "As for ccnn_verify")->needs("--pairs");
  app.add_option("--size", request.options.data.size, "As for those programs");
  app.add_option("--crop", request.options.data.crop, "As for those programs");
  app.add_option("--validation", request.options.data.validation, "As for ccnn_identify")
      ->excludes("--pairs");
  app.add_option("--seed", request.options.training.seed, "As for those programs");
  CLI11_PARSE(app, argc, argv);

  ccnn::detail::create_folder(request.out);
  auto const parts = request.options.pairs ? write_folds(request) : write_splits(request);
  ccnn::detail::write_file(request.out / "parts.json", [&](std::ostream& stream) {
    stream << parts.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  });
  return 0;
} catch (std::exception const& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
