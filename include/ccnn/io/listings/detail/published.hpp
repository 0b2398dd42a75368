// The folders of CUB-200-2011, FGVC-Aircraft and Food-101, as their makers publish them.
#pragma once

#include "ccnn/io/files/detail/text.hpp"
#include "ccnn/io/listings/listing.hpp"

namespace ccnn::detail {

inline std::filesystem::path aircraft_folder(std::filesystem::path const& folder) {
  return has_file(folder / "data/images_variant_test.txt") ? folder / "data" : folder;
}

/// Lines of a word and the rest, by that word.
class KeyedLines {
 public:
  explicit KeyedLines(std::filesystem::path path) : path_(std::move(path)) {
    for (auto const& [line, content] : read_lines(path_)) {
      auto const gap = content.find_first_of(" \t");
      require_of_file(gap != std::string::npos, path_, "line ", line, " needs two fields");
      keys_.push_back(content.substr(0, gap));
      require_of_file(values_.emplace(keys_.back(), trimmed(content.substr(gap))).second, path_,
                      "line ", line, " repeats ", keys_.back());
    }
  }

  [[nodiscard]] std::vector<std::string> const& keys() const { return keys_; }

  [[nodiscard]] std::string const& operator[](std::string const& key) const {
    require_of_file(values_.contains(key), path_, "there is no line for ", key);
    return values_.at(key);
  }

 private:
  std::filesystem::path path_;
  std::vector<std::string> keys_;
  std::map<std::string, std::string> values_;
};

inline std::vector<ListedImage> list_cub(std::filesystem::path const& folder) {
  KeyedLines const files(folder / "images.txt");
  KeyedLines const labels(folder / "image_class_labels.txt");
  KeyedLines const classes(folder / "classes.txt");
  KeyedLines const training(folder / "train_test_split.txt");
  std::vector<ListedImage> images;
  for (auto const& id : files.keys()) {
    require_of_file(training[id] == "0" || training[id] == "1", folder / "train_test_split.txt",
                    "image ", id, " is marked ", training[id], ", not 0 or 1");
    images.push_back({folder / "images" / files[id], classes[labels[id]],
                      training[id] == "1" ? Split::train : Split::test});
  }
  return images;
}

/// The 100 variants. Training takes the train and val parts together, as published results do.
inline std::vector<ListedImage> list_aircraft(std::filesystem::path const& folder) {
  std::vector<ListedImage> images;
  for (Split const split : {Split::train, Split::test}) {
    KeyedLines const variants(folder / (split == Split::train ? "images_variant_trainval.txt"
                                                              : "images_variant_test.txt"));
    for (auto const& id : variants.keys())
      images.push_back({folder / "images" / (id + ".jpg"), variants[id], split});
  }
  return images;
}

inline std::vector<ListedImage> list_food(std::filesystem::path const& folder) {
  std::vector<ListedImage> images;
  for (Split const split : {Split::train, Split::test}) {
    for (auto const& [line, name] :
         read_lines(folder / (split == Split::train ? "meta/train.txt" : "meta/test.txt")))
      images.push_back(
          {folder / "images" / (name + ".jpg"), name.substr(0, name.find('/')), split});
  }
  return images;
}

}  // namespace ccnn::detail
