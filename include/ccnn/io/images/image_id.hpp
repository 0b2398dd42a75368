// An image's identity: a hash of its file's bytes. Names, links and times of change play no part.
// Splits, the check for leaks, the feature cache and the stores all go by it.
#pragma once

#include <cstring>

#include "ccnn/core/random.hpp"
#include "ccnn/io/files/detail/on_all_cores.hpp"
#include "ccnn/io/images/detail/image_names.hpp"

namespace ccnn {

using ImageId = std::uint64_t;

namespace detail {

/// Stores keep its values, so it must never change. Four lanes keep the multiplier busy.
inline std::uint64_t hash_more(std::uint64_t so_far, std::string_view bytes) {
  std::uint64_t lanes[4] = {1, 2, 3, bytes.size()};
  auto const absorb = [&](char const* block) {
    for (std::uint64_t& lane : lanes) {
      Index word = 0;
      std::memcpy(&word, block, sizeof word);
      lane = Random(lane).bits(word);
      block += sizeof word;
    }
  };
  constexpr std::size_t block_bytes = sizeof lanes;
  for (; bytes.size() >= block_bytes; bytes.remove_prefix(block_bytes)) absorb(bytes.data());
  char last[block_bytes]{};
  bytes.copy(last, sizeof last);
  absorb(last);
  for (std::uint64_t const lane : lanes) so_far = Random(so_far).bits(static_cast<Index>(lane));
  return so_far;
}

inline std::uint64_t hash_of(std::vector<std::uint64_t> const& keys) {
  return hash_more(0, {reinterpret_cast<char const*>(keys.data()), keys.size() * sizeof keys[0]});
}

/// An identity is hashed in portions of this many bytes, so this must never change either.
inline constexpr Index id_portion = 1 << 20;

/// The image_id() of a file that has been read, and that has this many banner_rows().
inline ImageId id_of_bytes(std::string_view bytes, Index banner) {
  auto id = static_cast<ImageId>(banner);
  for (std::size_t at = 0; at < bytes.size(); at += id_portion)
    id = hash_more(id, bytes.substr(at, id_portion));
  return id;
}

}  // namespace detail

/// A file that is empty or unreadable is like no other, and is left for the decoder to refuse.
[[nodiscard]] inline ImageId image_id(std::filesystem::path const& path) {
  try {
    detail::InputFile file(path);
    auto id = static_cast<ImageId>(detail::banner_rows(path));
    while (file.remaining() > 0)
      id = detail::hash_more(id, file.read(std::min(detail::id_portion, file.remaining())));
    if (file.size() > 0) return id;
  } catch (FileError const&) {
  }
  std::error_code error;
  auto const whole = weakly_canonical(path, error);
  return detail::hash_more(1, (error ? path : whole).string());
}

namespace detail {

/// The same for each, on all cores.
inline std::vector<ImageId> image_ids(std::vector<std::filesystem::path> const& paths) {
  std::vector<ImageId> ids(paths.size());
  on_all_cores(std::ssize(paths), [&](Index i) { ids.data()[i] = image_id(paths.data()[i]); });
  return ids;
}

}  // namespace detail

}  // namespace ccnn
