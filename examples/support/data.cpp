#include "support/data.hpp"

#include <cstdlib>
#include <iostream>
#include <span>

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

/// `digest` has the training images already.
template <class Set>
void announce(std::string const& path, ccnn::Splits<Set> const& data, DataDigest digest,
              ccnn::ImageFormat const& format, TrainingOptions& options) {
  for (auto const label : data.train.labels) digest.add(data.classes.data()[label] + '\n');
  options.out.settings["the data"] =
      ccnn::detail::text(data.train.size(), " training images in ", data.classes.size(),
                         " classes (", digest.text(), ")");
  claim_output_folder(options);
  if (!is_first_process()) return;
  std::cerr << path << ": " << data.classes.size() << " classes (" << data.classes[0] << ", "
            << data.classes[1] << (data.classes.size() > 2 ? ", ...), " : "), ")
            << data.train.size() << " training and " << data.test.size() << " test images, read as "
            << format.shape() << '\n';
  if (data.test_was_drawn)
    std::cerr << "There is no test folder or split column, so a fifth of each class is held out.\n";
}

/// As in training, the first folder under `input` that is not a split. Else the image's own folder.
std::string class_of(std::filesystem::path const& image, std::filesystem::path const& input) {
  for (auto const& folder : image.lexically_relative(input).parent_path()) {
    if (!ccnn::detail::split_named(folder.string())) return folder.string();
  }
  return absolute(image).lexically_normal().parent_path().filename().string();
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
  DataDigest digest;
  for (Index const row : data.train.rows) digest.add_file(data.paths.data()[row]);
  announce(*options.data, data, digest, format, options);
  if (data.test_was_drawn || options.validation > 0) {
    OutputOptions& out = options.out;
    out.before_saving = [first = out.before_saving, split = out.folder / "split.csv", data] {
      first();
      if (!exists(split)) ccnn::write_manifest(split, data);
    };
  }
  return data;
}

ccnn::Dataset read_data(TrainingOptions& options, ccnn::ImageFormat const& format) {
  if (!names_idx_files(options)) return ccnn::read_dataset(list_data(options, format), format);
  std::string const path = options.data ? *options.data : fashion_mnist();
  auto data = ccnn::read_dataset(path, {format, options.validation, options.seed});
  DataDigest digest;
  digest.add({reinterpret_cast<char const*>(data.train.pixels.data()),
              static_cast<std::size_t>(data.train.pixels.size())});
  announce(path, data, digest, format, options);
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
    for (auto& image : std::span(images).subspan(before)) image.label = class_of(image.path, input);
  }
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
