// Finds the files that show one picture, as it is, resized or saved again.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "ccnn/io/detail/disjoint_sets.hpp"
#include "ccnn/io/detail/thumbprint.hpp"

namespace ccnn::detail {

/// For each of some files, its identity and that of its picture, which all its copies share.
struct Identities {
  std::vector<ImageId> files;
  std::vector<ImageId> pictures;  ///< The least of the copies' own.
};

/// A locality-sensitive hash: each bit says whether one cell is some levels brighter than another.
class ThumbprintHash {
 public:
  explicit ThumbprintHash(Random random) {
    constexpr Index cells = Thumbprint::side * Thumbprint::side;
    for (Index draw = 0; auto& [first, second, lead] : tests_) {
      first = random.below(cells, draw++);
      second = random.below(cells, draw++);
      lead = random.below(33, draw++) - 16;
    }
  }

  [[nodiscard]] std::uint64_t operator()(Thumbprint const& print) const {
    std::uint8_t const* const cells = print.cells.data();
    std::uint64_t bits = 0;
    for (auto const& [first, second, lead] : tests_)
      bits = 2 * bits + (cells[first] - cells[second] > lead ? 1 : 0);
    return bits;
  }

 private:
  std::array<Index, 3> tests_[64]{};
};

/// Copies share a long prefix of most hashes, so each picture is compared only with its neighbours
/// in the order of each. That is a fixed number of comparisons, however alike the pictures are.
inline DisjointSets copies_among(std::vector<Thumbprint> const& prints) {
  constexpr Index hashes = 24;
  constexpr Index neighbours = 6;
  DisjointSets copies(std::ssize(prints));
  std::vector<std::pair<std::uint64_t, Index>> order(prints.size());
  for (Index round = 0; round < hashes; ++round) {
    ThumbprintHash const hash(Random().fork(round));
    for (Index i = 0; i < std::ssize(prints); ++i) order.data()[i] = {hash(prints.data()[i]), i};
    std::sort(order.begin(), order.end());
    for (Index at = 0; at < std::ssize(order); ++at) {
      for (Index before = std::max<Index>(at - neighbours, 0); before < at; ++before) {
        Index const a = order.data()[before].second;
        Index const b = order.data()[at].second;
        if (are_copies(prints.data()[a], prints.data()[b])) copies.join(a, b);
      }
    }
  }
  return copies;
}

/// Reads each file once. One that cannot be decoded is left for the training to refuse.
inline Identities identify_pictures(std::vector<std::filesystem::path> const& paths) {
  Identities ids{std::vector<ImageId>(paths.size()), {}};
  std::vector<std::optional<Thumbprint>> found(paths.size());
  on_all_cores(std::ssize(paths), [&](Index i) {
    auto const& path = paths.data()[i];
    try {
      std::string const bytes = read_image_bytes(path);
      found.data()[i] = thumbprint_of(bytes, path);
      ids.files.data()[i] = id_of_bytes(bytes, banner_rows(path));
    } catch (ImageError const&) {
      ids.files.data()[i] = image_id(path);
    }
  });

  std::map<ImageId, std::size_t> distinct;  // In rising order, so that names play no part.
  for (std::size_t i = 0; i < paths.size(); ++i) distinct.emplace(ids.files[i], i);
  std::vector<Thumbprint> prints;
  std::vector<ImageId> printed;
  for (auto const& [id, row] : distinct) {
    if (auto const& print = found[row]) {
      prints.push_back(*print);
      printed.push_back(id);
    }
  }
  auto copies = copies_among(prints);
  std::map<Index, ImageId> least;
  std::map<ImageId, ImageId> pictures;
  for (Index i = 0; ImageId const id : printed)
    pictures[id] = least.emplace(copies.root_of(i++), id).first->second;
  for (ImageId const id : ids.files) ids.pictures.push_back(pictures.emplace(id, id).first->second);
  return ids;
}

}  // namespace ccnn::detail
