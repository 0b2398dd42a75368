// Finds the files that show one picture, as it is, resized or saved again.
#pragma once

#include <set>

#include "ccnn/io/splits/detail/disjoint_sets.hpp"
#include "ccnn/io/splits/detail/thumbnail.hpp"

namespace ccnn::detail {

/// For each of some files, its identity and that of its picture, which all its copies share.
struct Identities {
  std::vector<ImageId> files;
  std::vector<ImageId> pictures;  ///< The least of the copies' own.

  /// Of the files that show the picture of one of these rows, in rising order.
  [[nodiscard]] std::vector<ImageId> with_copies(std::vector<Index> const& rows) const {
    std::set<ImageId> shown;
    for (Index const row : rows) shown.insert(pictures.data()[row]);
    std::set<ImageId> found;
    for (std::size_t row = 0; row < files.size(); ++row) {
      if (shown.contains(pictures[row])) found.insert(files[row]);
    }
    return {found.begin(), found.end()};
  }
};

/// A locality-sensitive hash: each bit says whether one cell is some levels brighter than another.
class ThumbnailHash {
 public:
  explicit ThumbnailHash(Random random) {
    constexpr Index cells = Thumbnail::side * Thumbnail::side;
    for (Index draw = 0; auto& [first, second, lead] : tests_) {
      first = random.below(cells, draw++);
      second = random.below(cells, draw++);
      lead = random.below(33, draw++) - 16;
    }
  }

  [[nodiscard]] std::uint64_t operator()(Thumbnail const& print) const {
    std::uint8_t const* const cells = print.cells.data();
    std::uint64_t bits = 0;
    for (auto const& [first, second, lead] : tests_)
      bits = 2 * bits + (cells[first] - cells[second] > lead ? 1 : 0);
    return bits;
  }

 private:
  std::array<Index, 3> tests_[64]{};
};

using Twins = std::pair<Index, Index>;

/// Copies share a long prefix of most hashes, so each picture is compared only with its neighbours
/// in the order of each. That is a fixed number of comparisons, however alike the pictures are.
inline std::vector<Twins> look_alikes_among(std::vector<Thumbnail> const& prints) {
  constexpr Index hashes = 24;
  constexpr Index neighbours = 6;
  constexpr int most_twins = 16;  // Of one picture, which is enough to link any number.
  std::set<Twins> twins;
  std::vector<int> counts(prints.size());
  std::vector<std::pair<std::uint64_t, Index>> order(prints.size());
  for (Index round = 0; round < hashes; ++round) {
    ThumbnailHash const hash(Random().fork(round));
    for (Index i = 0; i < std::ssize(prints); ++i) order.data()[i] = {hash(prints.data()[i]), i};
    std::sort(order.begin(), order.end());
    for (Index at = 0; at < std::ssize(order); ++at) {
      for (Index before = std::max<Index>(at - neighbours, 0); before < at; ++before) {
        auto const [a, b] = std::minmax(order.data()[before].second, order.data()[at].second);
        if (std::min(counts.data()[a], counts.data()[b]) >= most_twins ||
            !look_alike(prints.data()[a], prints.data()[b]) || !twins.emplace(a, b).second)
          continue;
        ++counts.data()[a];
        ++counts.data()[b];
      }
    }
  }
  return {twins.begin(), twins.end()};
}

/// Nobody saves one picture many times over in the same way. Such files are a series from a fixed
/// camera, and two of them are one picture only if they have the very same pixels.
inline void drop_series(std::vector<Twins>& twins, std::vector<Thumbnail>& prints) {
  constexpr Index longest_run_of_copies = 5;
  DisjointSets series(std::ssize(prints));
  for (auto const& [a, b] : twins) {
    if (prints.data()[a].is_made_like(prints.data()[b])) series.join(a, b);
  }
  std::erase_if(twins, [&](Twins pair) {
    if (std::min(series.size_of(pair.first), series.size_of(pair.second)) <= longest_run_of_copies)
      return false;
    Thumbnail& a = prints.data()[pair.first];
    Thumbnail& b = prints.data()[pair.second];
    a.is_exact = b.is_exact = true;
    return a.whole != b.whole || !look_alike(a, b);
  });
}

/// `paths` has the file of each print. The second looks are few for each file, since one that has
/// failed several is given up.
inline DisjointSets copies_among(std::vector<Thumbnail> prints,
                                 std::vector<std::filesystem::path> const& paths) {
  constexpr int most_failures = 4;
  auto twins = look_alikes_among(prints);
  drop_series(twins, prints);
  DisjointSets copies(std::ssize(prints));
  std::vector<int> failures(prints.size());
  // Each round tries what would link all that are not linked yet.
  while (!twins.empty()) {
    std::vector<Twins> tried;
    std::vector<Twins> later;
    DisjointSets hoped = copies;
    for (auto const& [a, b] : twins) {
      if (copies.root_of(a) == copies.root_of(b) ||
          std::min(failures.data()[a], failures.data()[b]) >= most_failures)
        continue;
      (hoped.root_of(a) == hoped.root_of(b) ? later : tried).emplace_back(a, b);
      hoped.join(a, b);
    }
    std::vector<char> agree(tried.size());
    on_all_cores(std::ssize(tried), [&](Index i) {
      auto const [a, b] = tried.data()[i];
      agree.data()[i] = static_cast<char>(
          agree_in_detail(paths.data()[a], prints.data()[a], paths.data()[b], prints.data()[b]));
    });
    for (auto outcome = agree.begin(); auto const& [a, b] : tried) {
      if (*outcome++ != 0) {
        copies.join(a, b);
      } else {
        ++failures.data()[a];
        ++failures.data()[b];
      }
    }
    twins = std::move(later);
  }
  return copies;
}

/// A file that cannot be decoded is left for the training to refuse. With `exact_copies`, none is
/// decoded, and only the same bytes are the same picture.
inline Identities identify_pictures(std::vector<std::filesystem::path> const& paths,
                                    bool exact_copies = false) {
  if (exact_copies) {
    auto const files = image_ids(paths);
    return {files, files};
  }
  Identities ids{std::vector<ImageId>(paths.size()), {}};
  std::vector<std::optional<Thumbnail>> found(paths.size());
  on_all_cores(std::ssize(paths), [&](Index i) {
    auto const& path = paths.data()[i];
    try {
      std::string const bytes = read_image_bytes(path);
      found.data()[i] = thumbnail_of(bytes, path);
      ids.files.data()[i] = id_of_bytes(bytes, banner_rows(path));
    } catch (ImageError const&) {
      ids.files.data()[i] = image_id(path);
    }
  });

  std::map<ImageId, std::size_t> distinct;  // In rising order, so that names play no part.
  for (std::size_t i = 0; i < paths.size(); ++i) distinct.emplace(ids.files[i], i);
  std::vector<Thumbnail> prints;
  std::vector<ImageId> printed;
  std::vector<std::filesystem::path> printed_paths;
  for (auto const& [id, row] : distinct) {
    if (auto const& print = found[row]) {
      prints.push_back(*print);
      printed.push_back(id);
      printed_paths.push_back(paths[row]);
    }
  }
  auto copies = copies_among(std::move(prints), printed_paths);
  std::map<Index, ImageId> least;
  std::map<ImageId, ImageId> pictures;
  for (Index i = 0; ImageId const id : printed)
    pictures[id] = least.emplace(copies.root_of(i++), id).first->second;
  for (ImageId const id : ids.files) ids.pictures.push_back(pictures.emplace(id, id).first->second);
  return ids;
}

}  // namespace ccnn::detail
