#include "support/data.hpp"

#include <cstdlib>
#include <iostream>

#include "ccnn/io/image_files.hpp"
#include "ccnn/train/data_summary.hpp"
#include "ccnn/train/reading.hpp"
#include "support/command_line.hpp"
#include "support/output_folder.hpp"
#include "support/processes.hpp"

namespace tools {
namespace {

template <class Set>
void announce(ccnn::Splits<Set> const& data, std::optional<ccnn::ImageFormat> const& format,
              TrainingOptions const& options, Paths const& images = {},
              WriteFile const& write_split = {}) {
  claim_output_folder(options, images, Layout::flat, write_split);
  if (!is_first_process()) return;
  auto lines = ccnn::describe(data);
  std::cerr << ccnn::printable(data_path(options.source)) << ": " << lines[0];
  if (format) std::cerr << ", read as " << format->shape();
  std::cerr << '\n';
  for (auto const& line : std::span(lines).subspan(1)) std::cerr << with_flags(line) << '\n';
}

ccnn::DatasetOptions reading(TrainingOptions const& options, ccnn::ImageFormat const& format) {
  return ccnn::dataset_options(options.data, format, options.training.seed, options.saving);
}

WriteFile writer_of_drawn_split(ccnn::Catalogue const& data, TrainingOptions const& options,
                                void (*write)(std::filesystem::path const&,
                                              ccnn::Catalogue const&)) {
  if (!data.test_was_drawn && options.data.validation == 0) return {};
  return [data, write](std::filesystem::path const& path) { write(path, data); };
}

}  // namespace

std::string data_path(DataSource const& source) {
  if (source.path) return *source.path;
  char const* const chosen = std::getenv("CCNN_FASHION_MNIST");
  std::string folder = chosen != nullptr ? chosen : "/usr/share/datasets/fashion-mnist";
  if (ccnn::is_idx_folder(folder)) return folder;
  throw ccnn::FileError(folder +
                        ": Fashion-MNIST is not there; run ./run demo to fetch it, or give --data");
}

ccnn::Catalogue list_data(TrainingOptions const& options, ccnn::ImageFormat const& format) {
  auto data =
      ccnn::survey_dataset(data_path(options.source), reading(options, format), options.manifest);
  ccnn::note_data(options.saving, data);
  announce(data, format, options, data.paths,
           writer_of_drawn_split(data, options, ccnn::write_manifest));
  return data;
}

ccnn::Catalogue list_maps(TrainingOptions const& options, grassmann::MapSource const& maps,
                          std::filesystem::path const& labels) {
  auto data = grassmann::survey_maps(maps, labels, reading(options, {}), options.manifest);
  ccnn::note_data(options.saving, data);
  options.saving.settings["the data"] += ", of maps " + std::to_string(maps.fingerprint());
  announce(data, {}, options, {},
           writer_of_drawn_split(data, options, grassmann::write_map_labels));
  return data;
}

ccnn::Dataset read_data(TrainingOptions const& options, ccnn::ImageFormat const& format) {
  std::string const path = data_path(options.source);
  if (!ccnn::is_idx_folder(path)) return ccnn::read_dataset(list_data(options, format), format);
  auto data = ccnn::read_dataset(path, reading(options, format), options.manifest);
  ccnn::note_data(options.saving, data);
  announce(data, format, options);
  return data;
}

void show(ccnn::DataNotes const& notes) {
  if (!is_first_process()) return;
  for (auto const& line : ccnn::describe(notes)) std::cerr << with_flags(line) << '\n';
}

std::unique_ptr<ccnn::SampleSource> open_images(std::vector<std::filesystem::path> paths,
                                                ccnn::ImageFormat const& format,
                                                std::vector<ccnn::ImageId> ids) {
  return std::make_unique<ccnn::ImageFiles>(std::move(paths), format, std::move(ids));
}

ccnn::ImageSet decode_images(std::vector<std::filesystem::path> const& paths,
                             ccnn::ImageFormat const& format,
                             std::vector<ccnn::ImageId> const& ids) {
  return ccnn::read_images(paths, ccnn::Selection::all(std::ssize(paths)), format, ids);
}

}  // namespace tools
