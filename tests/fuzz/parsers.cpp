// A libFuzzer target for each parser that the project wrote. CCNN_FUZZ names one. An input may be
// accepted or refused with a ccnn::Error; anything else is a finding.
#include "ccnn/io/backbones/pretrained.hpp"
#include "ccnn/io/dataset.hpp"
#include "ccnn/io/detail/idx.hpp"
#include "ccnn/io/images/detail/heif_boxes.hpp"
#include "grassmann/io/detail/map_labels.hpp"
#include "grassmann/io/load.hpp"
#include "grassmann/io/subspace_store.hpp"
#include "support/arrays.hpp"
#include "support/scratch_folder.hpp"

namespace {

using ccnn::testing::ScratchFolder;
using Target = void (*)(ScratchFolder&, std::string const&);

/// CSV manifests, labels of maps, and pairs. The first byte picks one. Any text must also survive
/// as a cell.
void fuzz_table(ScratchFolder& folder, std::string const& bytes) {
  std::string const text = bytes.substr(1);
  std::string const cell = ccnn::detail::csv_cell(text);
  if (ccnn::detail::CsvParser(cell, ',', 1).next().cell(0) != text) std::abort();
  if (bytes[0] == 'm') {
    auto const data = ccnn::survey_dataset(folder.write("list.csv", text), {.validation = 0.3});
    static_cast<void>(ccnn::describe(data));
  } else if (bytes[0] == 'i') {
    static_cast<void>(ccnn::detail::list_inputs({folder.write("list.csv", text)}));
  } else if (bytes[0] == 'l') {
    static grassmann::MapSource const maps([&] {
      std::vector<float> const values{1, 2, 3};
      ccnn::testing::write_npy<float>(folder.path() / "maps.npy", ccnn::view_of(values), {3, 1});
      return folder.path() / "maps.npy";
    }());
    static_cast<void>(grassmann::detail::survey_maps(maps, folder.write("list.csv", text)));
  } else {
    static_cast<void>(ccnn::read_pairs(folder.write("list.csv", text)));
  }
}

/// LFW's form: one list in folds, or with '#' between them a training and a test list.
void fuzz_pairs(ScratchFolder& folder, std::string const& bytes) {
  if (auto const at = bytes.find('#'); at != std::string::npos) {
    folder.write("pairsDevTest.txt", bytes.substr(at + 1));
    static_cast<void>(ccnn::read_pairs(folder.write("pairsDevTrain.txt", bytes.substr(0, at))));
    return;
  }
  static_cast<void>(ccnn::read_pairs(folder.write("pairs.txt", bytes)));
}

/// CUB's four lists, with '#' between them.
void fuzz_published(ScratchFolder& folder, std::string const& bytes) {
  std::istringstream parts(bytes);
  for (char const* const name :
       {"images.txt", "image_class_labels.txt", "classes.txt", "train_test_split.txt"}) {
    std::string part;
    std::getline(parts, part, '#');
    folder.write(name, part);
  }
  static_cast<void>(ccnn::survey_dataset(folder.path()));
}

void fuzz_npy(ScratchFolder& folder, std::string const& bytes) {
  static_cast<void>(ccnn::NpyFile(folder.write("array.npy", bytes)).read<float>());
  grassmann::MapSource const maps(folder.path() / "array.npy");
}

void fuzz_idx(ScratchFolder& folder, std::string const& bytes) {
  static_cast<void>(ccnn::detail::read_idx<3>(folder.write("images.idx", bytes)));
}

/// What we parse of images ourselves: orientation tags, profiles, JPEG's segments, PNG's chunks,
/// HEIC's references, and all of BMP and PNM.
void fuzz_images(ScratchFolder& /*folder*/, std::string const& bytes) try {
  using namespace ccnn::detail;
  for (int const orientation : {jpeg_orientation(bytes), png_orientation(bytes),
                                OrientationTags{bytes, bytes}.orientation()}) {
    if (orientation < 1 || orientation > 8) std::abort();
  }
  std::size_t end = 0;
  for_each_jpeg_segment(bytes, [&](JpegSegment const& segment) {
    if (segment.end <= std::exchange(end, segment.end) || end > bytes.size()) std::abort();
    return true;
  });
  for (std::string const& profile : {bytes, jpeg_profile(bytes), gif_profile(bytes)})
    static_cast<void>(IccProfile(profile).is_srgb());
  if (with_plain_references(bytes).size() != bytes.size()) std::abort();
  if (bytes.starts_with(png_signature)) {
    static_cast<void>(png_with_end_restored(bytes));
    static_cast<void>(png_colours(bytes, SixteenBits::as_used));
  }
  // A few bytes of run lengths may stand for the largest image.
  bool const is_small = integer_at(bytes, 19, 3) == 0 && integer_at(bytes, 23, 3) == 0;
  if (bytes.starts_with("BM") && is_small) static_cast<void>(BmpDecoder(bytes).decode());
  if (PnmDecoder::recognises(bytes))
    static_cast<void>(PnmDecoder(bytes).decode(SixteenBits::as_used));
} catch (ccnn::detail::Undecodable const&) {
}

/// The header, with its length put right so that edits to it get past the first check; then the
/// file as a store's part, as a model, or for the names of a backbone's weights.
void fuzz_safetensors(ScratchFolder& folder, std::string const& bytes) {
  std::uint64_t const length = std::min(bytes.find('\0'), bytes.size());
  std::string const file = std::string(reinterpret_cast<char const*>(&length), 8) +
                           bytes.substr(0, length) + std::string(1 << 14, '\x3c');
  auto const path = folder.write("subspaces-1.safetensors", file);
  ccnn::Reference backend;
  if (bytes.find("ccnn-subspaces") != std::string::npos) {
    grassmann::SubspaceStore const store(backend, folder.path());
    return;
  }
  if (bytes.find("ccnn-model") == std::string::npos) {
    ccnn::SafetensorsFile weights(path);
    auto const kind = ccnn::detail::backbone_in(weights, ccnn::detail::backbone_descriptions());
    weights.rename(ccnn::detail::UsualKeys(weights, kind));
    return;
  }
  static auto const factory = grassmann::all_layers<ccnn::Reference>();
  ccnn::Predictor const model(backend, path, factory);
  static_cast<void>(ccnn::ModelFile(path).training_state());
}

Target chosen_target(ScratchFolder& folder) {
  for (char const* const image :
       {"a.jpg", "b.jpg", "c.jpg", "images/a.jpg", "images/d.png", "A/A_0001.jpg", "A/A_0002.jpg"})
    folder.write(image, std::string(1, image[0]));
  std::map<std::string, Target> const targets{{"csv", fuzz_table},
                                              {"pairs", fuzz_pairs},
                                              {"published", fuzz_published},
                                              {"npy", fuzz_npy},
                                              {"idx", fuzz_idx},
                                              {"images", fuzz_images},
                                              {"safetensors", fuzz_safetensors}};
  char const* const name = std::getenv("CCNN_FUZZ");
  return targets.at(name != nullptr ? name : "");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(char const* data, std::size_t size) {
  static ScratchFolder folder;
  static Target const target = chosen_target(folder);
  try {
    if (size > 0) target(folder, {data, size});
  } catch (ccnn::Error const&) {
    return 0;
  }
  return 0;
}
