// Training data summed up in a line, which a checkpoint keeps. So a training is never resumed on
// other data, and then tested on what it has seen.
#pragma once

#include "ccnn/io/dataset.hpp"

namespace ccnn::detail {

/// FNV-1a, which is the same on every machine that the training may resume on.
class DataDigest {
 public:
  void add(std::string_view bytes) {
    for (char const byte : bytes)
      hash_ = (hash_ ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }

  void add_file(std::filesystem::path const& path) {
    std::error_code error;
    add(text(path.filename(), file_size(path, error), '\n'));
  }

  [[nodiscard]] std::string in_brackets() const { return text(" (", std::hex, hash_, ')'); }

 private:
  std::uint64_t hash_ = 0xcbf29ce484222325;
};

/// `digest` has the training images already.
template <class Set>
std::string summary_with_labels(Splits<Set> const& data, DataDigest digest) {
  for (auto const label : data.train.labels) {
    require(0 <= label && label < std::ssize(data.classes), "a training image has the label ",
            label, ", but ", data.classes.size(), " classes are named");
    digest.add(data.classes.data()[label] + '\n');
  }
  return text(data.train.size(), " training images in ", data.classes.size(), " classes",
              digest.in_brackets());
}

/// By the training images' pixels and labels.
inline std::string summary_of(Dataset const& data) {
  DataDigest digest;
  digest.add({reinterpret_cast<char const*>(data.train.pixels.data()),
              static_cast<std::size_t>(data.train.pixels.size())});
  return summary_with_labels(data, digest);
}

/// By the training files' names, sizes and labels, so that the data may move.
inline std::string summary_of(Catalogue const& data) {
  DataDigest digest;
  for (Index const row : data.train.rows)
    digest.add_file(data.paths.at(static_cast<std::size_t>(row)));
  return summary_with_labels(data, digest);
}

/// By the files' names and sizes, and each pair's label and fold.
inline std::string summary_of(PairList const& list) {
  DataDigest digest;
  for (auto const& pair : list.pairs) {
    for (Index const image : {pair.first, pair.second}) digest.add_file(list.paths.data()[image]);
    digest.add(text(pair.same, pair.fold, '\n'));
  }
  return text(list.pairs.size(), " pairs of ", list.paths.size(), " images in ", list.folds,
              " folds", digest.in_brackets());
}

inline std::vector<ImageId> contents_of(PairList const& list) { return list.ids; }

/// The validation images too, since they may choose the best epoch.
inline std::vector<ImageId> contents_of(Catalogue const& data) {
  std::vector<ImageId> ids;
  for (auto const* const set : {&data.train, &data.validation}) {
    for (Index const row : set->rows)
      ids.push_back(data.ids.empty() ? 0 : data.ids.at(static_cast<std::size_t>(row)));
  }
  return ids;
}

inline std::vector<ImageId> contents_of(Dataset const& data) { return data.training_ids; }

}  // namespace ccnn::detail
