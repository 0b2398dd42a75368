// Which axes of an array of feature maps are the channels, and which the positions.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "ccnn/io/data_notes.hpp"
#include "ccnn/io/npy.hpp"
#include "grassmann/common.hpp"

namespace grassmann {

/// The order of an array's axes, after the one that counts the maps.
enum class MapLayout : std::uint8_t {
  channels_first,  ///< (n, c, h, w) or (n, c, hw), as PyTorch's convolutions give.
  channels_last,   ///< (n, h, w, c) or (n, hw, c), as transformers give tokens.
};

namespace detail {

/// (n, c, hw). An array (n, c) has one position.
inline Shape<3> maps_in(std::vector<Index> const& stored, MapLayout layout) {
  if (stored.size() == 2) return {stored[0], stored[1], 1};
  Index const middle = stored.size() == 4 ? stored[2] : 1;
  if (layout == MapLayout::channels_last) return {stored[0], stored.back(), stored[1] * middle};
  return {stored[0], stored[1], stored.back() * middle};
}

inline void require_axes_of_maps(std::vector<Index> const& stored, std::string const& file,
                                 MapLayout layout, bool takes_vectors = false) {
  require<ShapeError>(
      stored.size() == 3 || stored.size() == 4 || (takes_vectors && stored.size() == 2), file,
      ": the array has shape ", shape_text(stored), "; it must be ",
      takes_vectors ? "(n, c), " : "",
      layout == MapLayout::channels_last ? "(n, h, w, c) or (n, hw, c)"
                                         : "(n, c, h, w) or (n, c, hw)");
}

/// Whether the positions would be a square grid, with or without a class token.
inline bool has_square_grid(std::vector<Index> const& stored, MapLayout layout) {
  if (stored.size() == 4) return stored[2] == stored[layout == MapLayout::channels_last ? 1 : 3];
  Index const positions = maps_in(stored, layout)[2];
  return positions - square(static_cast<Index>(std::sqrt(static_cast<double>(positions)))) <= 1;
}

/// Whether the positions would be so many, and such an odd number, that they must be tokens.
inline bool looks_like_tokens(Index count) {
  auto const side = static_cast<Index>(std::sqrt(static_cast<double>(count)));
  return side >= 7 && count % 16 != 0 && count - square(side) <= 1;
}

/// Copies maps (n, hw, c) to (n, c, hw), or back. Both are dense and on the host.
template <Real T>
void swap_layout(T const* source, Shape<3> shape, T* target) {
  constexpr Index block = 32;
  for (Index n = 0; n < shape[0]; ++n) {
    T const* const from = source + n * shape[1] * shape[2];
    T* const to = target + n * shape[1] * shape[2];
    for (Index first = 0; first < shape[1]; first += block) {
      for (Index column = 0; column < shape[2]; ++column) {
        for (Index row = first; row < std::min(first + block, shape[1]); ++row)
          to[column * shape[1] + row] = from[row * shape[2] + column];
      }
    }
  }
}

}  // namespace detail

/// Says how an array of this shape is read, and warns if it looks laid out in the other way.
[[nodiscard]] inline ccnn::DataNotes describe_maps(std::filesystem::path const& path,
                                                   std::vector<Index> const& stored,
                                                   MapLayout layout) {
  detail::require_axes_of_maps(stored, path.string(), layout, /*takes_vectors=*/true);
  Shape<3> const maps = detail::maps_in(stored, layout);
  ccnn::DataNotes notes{
      .understood = {detail::text(path.string(), ": the shape ", detail::shape_text(stored),
                                  " is read as ", detail::counted(maps[0], "map"), " of ",
                                  detail::counted(maps[1], "channel"), " at ",
                                  detail::counted(maps[2], "position"), '.')}};
  if (maps[1] == maps[2] && maps[1] > 1)
    notes.understood.emplace_back(
        "The shape cannot tell whether `channels_last` is right, so check that.");
  bool const is_last = layout == MapLayout::channels_last;
  MapLayout const other = is_last ? MapLayout::channels_first : MapLayout::channels_last;
  if (stored.size() > 2 && detail::has_square_grid(stored, other) &&
      (!detail::has_square_grid(stored, layout) ||
       (detail::looks_like_tokens(maps[1]) && !detail::looks_like_tokens(maps[2])))) {
    notes.warnings.push_back(detail::text(
        path.string(), " looks as if its channels were ",
        is_last ? "first; if so, leave out" : "last, as a transformer's are; if so, add",
        " `channels_last`"));
  }
  return notes;
}

}  // namespace grassmann
