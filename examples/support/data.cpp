#include "support/data.hpp"

#include <cstdlib>
#include <iostream>

#include "ccnn/io/dataset.hpp"
#include "ccnn/io/image_files.hpp"
#include "support/output_folder.hpp"
#include "support/processes.hpp"

namespace examples {
namespace {

std::string fashion_mnist() {
  char const* const chosen = std::getenv("CCNN_FASHION_MNIST");
  std::string folder = chosen != nullptr ? chosen : "/usr/share/datasets/fashion-mnist";
  if (ccnn::is_idx_folder(folder)) return folder;
  throw ccnn::FileError(folder +
                        ": Fashion-MNIST is not there; run ./run demo to fetch it, or give --data");
}

template <class Set>
void announce(std::string const& path, ccnn::Splits<Set> const& data,
              ccnn::ImageFormat const& format, OutputOptions& out) {
  // FNV-1a, which is the same on every machine that the run may resume on.
  std::uint64_t hash = 0xcbf29ce484222325;
  for (auto const label : data.train.labels) {
    for (char const letter : data.classes.data()[label] + '\n')
      hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  }
  out.settings["the data"] =
      ccnn::detail::text(data.train.size(), " training images in ", data.classes.size(),
                         " classes (", std::hex, hash, ")");
  claim_output_folder(out);
  if (!is_first_process()) return;
  std::cerr << path << ": " << data.classes.size() << " classes (" << data.classes[0] << ", "
            << data.classes[1] << (data.classes.size() > 2 ? ", ...), " : "), ")
            << data.train.size() << " training and " << data.test.size() << " test images, read as "
            << format.shape() << '\n';
  if (data.test_was_drawn)
    std::cerr << "There is no test folder or split column, so a fifth of each class is held out.\n";
}

}  // namespace

ccnn::ImageFormat format_of(TrainingOptions const& options, ccnn::ImageFormat defaults) {
  if (options.colour) defaults.channels = *options.colour == "rgb" ? 3 : 1;
  return {options.size.value_or(defaults.size), options.crop.value_or(defaults.crop),
          defaults.channels};
}

bool names_idx_files(TrainingOptions const& options) {
  return !options.data || ccnn::is_idx_folder(*options.data);
}

ccnn::Catalogue list_data(TrainingOptions& options, ccnn::ImageFormat const& format) {
  auto data =
      ccnn::catalogue_of(without_bad_images(ccnn::list_images(*options.data), options.bad_images),
                         *options.data, options.validation, options.seed);
  announce(*options.data, data, format, options.out);
  auto const split = options.out.folder / "split.csv";
  bool const drawn = data.test_was_drawn || options.validation > 0;
  if (drawn && !options.out.folder.empty() && is_first_process() && !exists(split))
    ccnn::write_manifest(split, data);
  return data;
}

ccnn::Dataset read_data(TrainingOptions& options, ccnn::ImageFormat const& format) {
  if (!names_idx_files(options)) return ccnn::read_dataset(list_data(options, format), format);
  std::string const path = options.data ? *options.data : fashion_mnist();
  auto data = ccnn::read_dataset(path, {format, options.validation, options.seed});
  announce(path, data, format, options.out);
  return data;
}

std::vector<ccnn::ListedImage> list_inputs(std::vector<std::filesystem::path> const& inputs) {
  std::vector<ccnn::ListedImage> images;
  for (auto const& input : inputs) {
    std::size_t const before = images.size();
    if (std::error_code error; is_directory(input, error)) {
      ccnn::detail::list_class(input, {}, images);
    } else {
      images.push_back({input, ""});
    }
    ccnn::detail::require_of_file(images.size() > before, input, "this folder holds no image");
  }
  for (auto& image : images)
    image.label = absolute(image.path).lexically_normal().parent_path().filename().string();
  return images;
}

std::vector<std::filesystem::path> paths_of(std::vector<ccnn::ListedImage> const& images) {
  std::vector<std::filesystem::path> paths;
  paths.reserve(images.size());
  for (auto const& image : images) paths.push_back(image.path);
  return paths;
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
  auto const flags = find_bad_images(paths_of(images), bad);
  std::vector<ccnn::ListedImage> good;
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (!flags[i]) good.push_back(std::move(images[i]));
  }
  ccnn::detail::require(!good.empty(), "none of the images can be decoded");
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

}  // namespace examples
