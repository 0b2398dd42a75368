// Feature maps from an npy file, checked so that they can be pooled.
#pragma once

#include <algorithm>
#include <optional>

#include "ccnn/io/npy.hpp"
#include "grassmann/svd/subspace.hpp"

namespace grassmann {

/// The first sample of a dense array that holds NaN or infinity, if any does.
template <Real T>
[[nodiscard]] std::optional<Index> first_non_finite(View<T const, 3> samples) {
  auto const values = samples.flat();
  T const* const end = values.data() + values.size();
  T const* const bad = std::find_if_not(values.data(), end, detail::is_finite<T>);
  if (bad == end) return std::nullopt;
  return (bad - values.data()) / (samples.size() / samples.extent(0));
}

/// The maps of an npy array (n, c, h, w) or (n, c, hw), on the host.
template <Real T = float>
class FeatureMaps {
 public:
  /// Throws unless they are finite, and large enough for subspaces of this rank.
  explicit FeatureMaps(std::filesystem::path const& path, Index rank = 1) {
    ccnn::NpyFile file(path);
    file_shape_ = file.shape();
    auto const& stored = file_shape_;
    detail::require<ShapeError>(stored.size() == 3 || stored.size() == 4, path.string(),
                                ": the array has shape ", detail::shape_text(stored),
                                "; it must be (n, c, h, w) or (n, c, hw)");
    shape_ = {stored[0], stored[1], stored[2] * (stored.size() == 4 ? stored[3] : 1)};
    detail::require<ShapeError>(rank <= std::min(shape_[1], shape_[2]), path.string(),
                                ": the rank ", rank, " is too large for maps of ", shape_[1],
                                " channels and ", shape_[2], " positions; lower `rank`");
    detail::require_rank(path.string(), rank, shape_[1], shape_[2]);
    values_ = file.template read<T>();
    auto const bad = first_non_finite(view());
    detail::require<ccnn::NumericError>(!bad, path.string(), ": sample ", bad.value_or(0),
                                        " holds NaN or infinity");
  }

  /// (n, c, hw)
  [[nodiscard]] View<T const, 3> view() const& { return values_.view().reshaped(shape_); }
  void view() const&& = delete;

  [[nodiscard]] std::vector<Index> const& file_shape() const { return file_shape_; }

 private:
  std::vector<Index> file_shape_;
  Shape<3> shape_;
  ccnn::Tensor<T, 1> values_;
};

}  // namespace grassmann
