// Feature maps from an npy file, checked so that they can be pooled.
#pragma once

#include "ccnn/io/arrays/npy.hpp"
#include "grassmann/io/map_layout.hpp"
#include "grassmann/svd/subspace.hpp"

namespace grassmann {

namespace detail {

/// (n, c, hw) of an array that can be pooled to this rank.
inline Shape<3> shape_of_maps(std::vector<Index> const& stored, std::string const& file, Index rank,
                              MapLayout layout) {
  require_axes_of_maps(stored, file, layout);
  Shape<3> const shape = maps_in(stored, layout);
  require<ShapeError>(rank <= std::min(shape[1], shape[2]), file, ": the rank ", rank,
                      " is too large for maps of ", shape[1], " channels and ", shape[2],
                      " positions; lower `rank`");
  require_rank(file, rank, shape[1], shape[2]);
  return shape;
}

}  // namespace detail

/// The maps of an npy array in either MapLayout and of any length, read in portions.
template <Real T = float>
class FeatureMapFile {
 public:
  /// Goes through the file once, and throws unless the maps are finite and large enough for this
  /// rank. With no `layout` the channels come first, unless the shape leaves that in doubt.
  explicit FeatureMapFile(std::filesystem::path const& path, Index rank = 1,
                          std::optional<MapLayout> layout = {})
      : file_(path),
        layout_(detail::layout_of(path, file_.shape(), layout)),
        shape_(detail::shape_of_maps(file_.shape(), path.string(), rank, layout_)) {
    auto const bad = file_.first_non_finite_row<T>();
    detail::require<ccnn::NumericError>(!bad, path.string(), ": sample ", bad.value_or(0),
                                        " holds NaN or infinity");
  }

  /// (n, c, hw)
  [[nodiscard]] Shape<3> shape() const { return shape_; }
  [[nodiscard]] std::vector<Index> const& file_shape() const { return file_.shape(); }
  [[nodiscard]] MapLayout layout() const { return layout_; }

  /// How many maps to pool together: enough to keep the backend busy, however long the file is.
  /// That is about 8 MiB on a host and 256 MiB on a device, and at least a map for each thread.
  template <Backend B>
  [[nodiscard]] Index portion_size(B const& backend) const {
    Index const bytes = std::same_as<typename B::Space, ccnn::Host> ? 8 << 20 : 256 << 20;
    constexpr Index least_map_bytes = 4096;  // For a smaller map, the solver's arrays count more.
    Index const maps = bytes / std::max(shape_[1] * shape_[2] * Index{sizeof(T)}, least_map_bytes);
    Index threads = 1;
    if constexpr (requires { backend.threads(); }) threads = backend.threads();
    return detail::round_up(std::max<Index>(maps, 1), threads);
  }

  /// The maps from `first` on, into a dense array (count, c, hw).
  template <Backend B>
  void read(B& backend, Index first, Out<B, T, 3> maps) {
    detail::require_shape("FeatureMapFile", "the target", maps.shape(),
                          shape_.with(0, maps.extent(0)), "the file", shape_);
    if (staging_.size() < maps.size()) staging_ = ccnn::Tensor<T, 1>(Shape{maps.size()});
    auto const on_host = staging_.view().slice(0, 0, maps.size());
    file_.read_rows(first, maps.extent(0), on_host);
    if (layout_ == MapLayout::channels_first) return ccnn::upload(backend, on_host, maps.flat());
    Workspace scratch(backend);
    auto const stored = scratch.template take<T>(maps.transposed().shape());
    ccnn::upload(backend, on_host, stored.flat());
    ccnn::assign(backend, maps, stored.transposed());
  }

  /// Pools the maps from `first` on into `bases` (count, c, rank), a portion at a time. Returns
  /// each map's status.
  template <Backend B>
  std::vector<Status> pool(B& backend, Index first, Out<B, T, 3> bases) {
    Index const count = bases.extent(0);
    Index const portion = portion_size(backend);
    std::vector<Status> all;
    for (Index done = 0; done < count; done += portion) {
      Index const size = std::min(portion, count - done);
      Workspace workspace(backend);
      auto const maps = workspace.template take<T>(shape_.with(0, size));
      read(backend, first + done, maps);
      auto const pooled = top_subspace(backend, maps, bases.slice(0, done, size), workspace);
      auto const status = read_status(backend, pooled, first + done);
      all.insert(all.end(), status.begin(), status.end());
    }
    return all;
  }

 private:
  ccnn::NpyFile file_;
  MapLayout layout_;
  Shape<3> shape_;
  ccnn::Tensor<T, 1> staging_;  ///< Kept, since allocating for each portion fragments the heap.
};

}  // namespace grassmann
