// One file of a store of subspaces, as docs/formats.md describes it.
#pragma once

#include "ccnn/io/arrays/detail/json_text.hpp"
#include "ccnn/io/arrays/safetensors.hpp"
#include "ccnn/io/files/detail/folders.hpp"
#include "grassmann/common.hpp"
#include "grassmann/io/stored_item.hpp"

namespace grassmann::detail {

/// Opening reads and checks the header alone. A folder's parts are indexed from 0.
class StorePart {
 public:
  static constexpr int version = 1;

  StorePart(std::filesystem::path const& folder, Index index) : file_(path_of(folder, index)) {
    auto const& path = file_.path();
    auto metadata = file_.metadata();
    require_of_file(
        metadata["format"] == "ccnn-subspaces" && metadata["version"] == std::to_string(version),
        path, "this is not a file of subspaces in version ", version);
    auto const list = [&](char const* key) {
      return reading_json(path, "the metadata",
                          [&] { return names_from_json(parse_json(metadata[key])); });
    };
    auto const names = list("names");
    auto const labels = list("labels");
    std::vector<ccnn::ImageId> images;
    reading_json(path, "the metadata", [&] {
      if (!metadata.contains("images")) return images.resize(names.size());
      for (auto const& id : parse_json(metadata["images"]))
        images.push_back(id.get_ref<nlohmann::json::number_unsigned_t const&>());
    });
    auto const& extents = file_.entry("subspaces").shape;
    require_of_file(extents.size() == 3 && extents[0] == std::ssize(names) &&
                        names.size() == labels.size() && names.size() == images.size(),
                    path, "the subspaces, names and labels do not match in number");
    for (std::size_t i = 0; i < names.size(); ++i)
      items_.push_back({names[i], labels[i], images[i]});
    shape_ = {extents[0], extents[1], extents[2]};
    static_cast<void>(file_.read_rows<float>("subspaces", 0, 0));  // Checks the type and length.
  }

  /// 0 if the folder does not exist.
  [[nodiscard]] static Index count_in(std::filesystem::path const& folder) {
    std::error_code error;
    Index count = 0;
    for (auto const& entry : std::filesystem::directory_iterator(folder, error)) {
      auto const name = entry.path().filename().string();
      if (name.starts_with("subspaces-") && name.ends_with(".safetensors")) ++count;
    }
    return count;
  }

  template <Backend B>
  static void write(std::filesystem::path const& folder, Index index, B& backend,
                    In<B, float, 3> bases, std::vector<StoredItem> const& items) {
    auto const fetch = [&](void* values) {
      backend.download(values, bases.flat().data(), bases.size() * Index{sizeof(float)});
    };
    create_folder(folder);
    write_safetensors(
        path_of(folder, index),
        {{"subspaces", {bases.extent(0), bases.extent(1), bases.extent(2)}, sizeof(float), fetch}},
        metadata_of(items));
  }

  static void erase(std::filesystem::path const& folder, Index index) {
    std::error_code error;
    std::filesystem::remove(path_of(folder, index), error);
    require_of_file(!error, path_of(folder, index), "cannot be removed: ", error.message());
  }

  /// (n, channels, rank)
  [[nodiscard]] Shape<3> shape() const { return shape_; }
  [[nodiscard]] std::vector<StoredItem> const& items() const { return items_; }

  template <Backend B>
  [[nodiscard]] ccnn::TensorOn<B, float, 3> read(B& backend, Index first, Index count) {
    auto const values = file_.read_rows<float>("subspaces", first, count);
    return ccnn::upload(backend, values.view().reshaped(shape_.with(0, count)));
  }

 private:
  static ccnn::Settings metadata_of(std::vector<StoredItem> const& items) {
    std::vector<std::string> names;
    std::vector<std::string> labels;
    std::vector<ccnn::ImageId> images;
    for (auto const& item : items) {
      names.push_back(item.name);
      labels.push_back(item.label);
      images.push_back(item.image);
    }
    ccnn::Settings metadata{{"format", "ccnn-subspaces"},
                            {"version", std::to_string(version)},
                            {"names", names_to_json(names)},
                            {"labels", names_to_json(labels)}};
    if (std::count(images.begin(), images.end(), 0) < std::ssize(images))
      metadata["images"] = nlohmann::json(images).dump();
    return metadata;
  }

  static std::filesystem::path path_of(std::filesystem::path const& folder, Index index) {
    return folder / text("subspaces-", index + 1, ".safetensors");
  }

  ccnn::SafetensorsFile file_;
  Shape<3> shape_;
  std::vector<StoredItem> items_;
};

/// Each part is replaced whole. One that is left empty stays, so that the parts' numbers have no
/// gap, unless no other follows it.
template <Backend B>
void remove_from_parts(B& backend, std::filesystem::path const& folder, auto const& is_unwanted) {
  Index const count = StorePart::count_in(folder);
  Index parts_in_use = 0;
  for (Index index = 0, row = 0; index < count; ++index) {
    StorePart part(folder, index);
    std::vector<Index> places;
    for (Index place = 0; place < part.shape()[0]; ++place) {
      if (!is_unwanted(row++, part.items().data()[place])) places.push_back(place);
    }
    if (!places.empty()) parts_in_use = index + 1;
    if (std::ssize(places) == part.shape()[0]) continue;
    auto const all = part.read(backend, 0, part.shape()[0]);
    Workspace scratch(backend);
    auto const bases = scratch.template take<float>(part.shape().with(0, std::ssize(places)));
    std::vector<StoredItem> items;
    for (Index const place : places) {
      ccnn::assign(backend, bases[std::ssize(items)], all.view()[place]);
      items.push_back(part.items().data()[place]);
    }
    StorePart::write(folder, index, backend, bases, items);
  }
  for (Index index = count; index-- > parts_in_use;) StorePart::erase(folder, index);
}

/// How many items SubspaceStore::add_in_portions() pools and saves together.
inline constexpr Index items_per_store_file = 256;

}  // namespace grassmann::detail
