#include "support/data.hpp"

#include <cstdlib>
#include <iostream>

#include "ccnn/io/dataset.hpp"
#include "ccnn/io/image_files.hpp"
#include "ccnn/train/data_summary.hpp"
#include "support/output_folder.hpp"
#include "support/processes.hpp"

namespace tools {
namespace {

template <class Set>
void announce(ccnn::Splits<Set> const& data, std::string const& summary,
              ccnn::ImageFormat const& format, TrainingOptions const& options) {
  options.saving.settings["the data"] = summary;
  claim_output_folder(options);
  if (!is_first_process()) return;
  std::cerr << data_path(options.source) << ": " << data.classes.size() << " classes ("
            << data.classes[0] << ", " << data.classes[1]
            << (data.classes.size() > 2 ? ", ...), " : "), ") << data.train.size()
            << " training and " << data.test.size() << " test images, read as " << format.shape()
            << '\n';
  if (data.test_was_drawn)
    std::cerr << "There is no test folder or split column, so a fifth of each class is held out.\n";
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
  std::string const path = data_path(options.source);
  auto data =
      ccnn::catalogue_of(without_bad_images(ccnn::list_images(path), options.source.bad_images),
                         path, options.data.validation, options.training.seed);
  announce(data, ccnn::summary_of(data), format, options);
  if (data.test_was_drawn || options.data.validation > 0) {
    auto& before_saving = options.callbacks.before_saving;
    before_saving = [first = before_saving, split = options.saving.folder / "split.csv", data] {
      first();
      if (!exists(split)) ccnn::write_manifest(split, data);
    };
  }
  return data;
}

ccnn::Dataset read_data(TrainingOptions const& options, ccnn::ImageFormat const& format) {
  std::string const path = data_path(options.source);
  if (!ccnn::is_idx_folder(path)) return ccnn::read_dataset(list_data(options, format), format);
  auto data = ccnn::read_dataset(path, {format, options.data.validation, options.training.seed});
  announce(data, ccnn::summary_of(data), format, options);
  return data;
}

std::vector<bool> find_bad_images(std::vector<std::filesystem::path> const& paths, BadImages& bad) {
  std::vector<bool> flags(paths.size());
  if (!bad.skip) return flags;
  auto const errors = ccnn::image_errors(paths);
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (errors[i].empty()) continue;
    flags[i] = true;
    ++bad.skipped;
    if (is_first_process()) std::cerr << "Skipping " << errors[i] << '\n';
  }
  return flags;
}

std::vector<ccnn::ListedImage> without_bad_images(std::vector<ccnn::ListedImage> images,
                                                  BadImages& bad) {
  auto const flags = find_bad_images(ccnn::paths_of(images), bad);
  std::vector<ccnn::ListedImage> good;
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (!flags[i]) good.push_back(std::move(images[i]));
  }
  if (good.empty()) throw ccnn::FileError("none of the images can be decoded");
  return good;
}

std::unique_ptr<ccnn::SampleSource> open_images(std::vector<std::filesystem::path> paths,
                                                ccnn::ImageFormat const& format) {
  return std::make_unique<ccnn::ImageFiles>(std::move(paths), format);
}

ccnn::ImageSet decode_images(std::vector<std::filesystem::path> const& paths,
                             ccnn::ImageFormat const& format) {
  return ccnn::read_images(paths, ccnn::Selection::all(std::ssize(paths)), format);
}

}  // namespace tools
