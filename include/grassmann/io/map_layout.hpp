// Which axes of an array of feature maps are the channels, and which the positions.
#pragma once

#include "ccnn/data/data_notes.hpp"
#include "ccnn/io/arrays/npy.hpp"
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

/// Whether an array that is said to have no order may well have its channels last.
inline bool may_be_channels_last(std::vector<Index> const& stored) {
  if (stored.size() == 2) return false;
  bool const fits_first = has_square_grid(stored, MapLayout::channels_first);
  bool const fits_last = has_square_grid(stored, MapLayout::channels_last);
  Index const width = stored.back();
  bool const is_usual_width = width >= 96 && width % 32 == 0;
  if (stored.size() == 4) {
    if (fits_last) return stored[1] >= 3 && (!fits_first || stored[1] >= 16);
    return is_usual_width && stored[1] > 3 && width >= 4 * std::max(stored[1], stored[2]);
  }
  Index const tokens = stored[1];
  if (tokens < 9 || tokens > 8192) return false;
  // Registers, words and oblong images give any number of tokens.
  if (is_usual_width && tokens >= 49 &&
      (tokens % 16 != 0 || (!fits_first && width >= 384 && width > tokens)))
    return true;
  if (!fits_last) return false;
  // A count of channels is round, and a transformer is wider than its tokens are many.
  bool const is_wide = width % 8 == 0 && width > tokens;
  if (!fits_first) return tokens % 16 != 0 || is_wide || (tokens >= 256 && width % 32 == 0);
  return (tokens == width && tokens >= 16) || (tokens >= 196 && is_wide && width % 32 == 0) ||
         (looks_like_tokens(tokens) && !looks_like_tokens(width));
}

[[noreturn]] inline void ask_for_layout(std::filesystem::path const& path,
                                        std::vector<Index> const& stored) {
  fail<ShapeError>(path.string(), ": the shape ", shape_text(stored),
                   " does not tell which axis is the channels; add `channels_last` if it is the "
                   "last, as in a transformer's tokens, or else `channels_first`");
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

/// The layout that is `given`, or else channels first, unless the shape leaves that in doubt.
[[nodiscard]] inline MapLayout layout_of(std::filesystem::path const& path,
                                         std::vector<Index> const& stored,
                                         std::optional<MapLayout> given) {
  if (given) return *given;
  require_axes_of_maps(stored, path.string(), MapLayout::channels_first,
                       /*takes_vectors=*/true);
  if (may_be_channels_last(stored)) ask_for_layout(path, stored);
  return MapLayout::channels_first;
}

/// Says how an array of this shape is read.
[[nodiscard]] inline ccnn::DataNotes layout_notes(std::filesystem::path const& path,
                                                  std::vector<Index> const& stored,
                                                  MapLayout layout) {
  require_axes_of_maps(stored, path.string(), layout, /*takes_vectors=*/true);
  Shape<3> const maps = maps_in(stored, layout);
  return {.understood = {text(path.string(), ": the shape ", shape_text(stored), " is read as ",
                              counted(maps[0], "map"), " of ", counted(maps[1], "channel"), " at ",
                              counted(maps[2], "position"), ", with the channels ",
                              layout == MapLayout::channels_last ? "last." : "first.")}};
}

}  // namespace detail
}  // namespace grassmann
