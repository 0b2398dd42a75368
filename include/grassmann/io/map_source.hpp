// Feature maps or tokens from any backbone, to stream from an npy file.
#pragma once

#include "ccnn/io/model_file.hpp"
#include "ccnn/io/streams/stream.hpp"
#include "grassmann/io/map_layout.hpp"

namespace grassmann {

/// The maps of an npy file, to stream from. Each sample is (1, positions, channels). An array
/// (n, c) has one position.
class MapSource final : public ccnn::SampleSource {
 public:
  /// Goes through the file once, and throws unless its values are finite. With no `layout` the
  /// channels come first, unless the shape leaves that in doubt.
  explicit MapSource(std::filesystem::path const& path, std::optional<MapLayout> layout = {})
      : path_(path), file_(path), layout_(detail::layout_of(path, file_.shape(), layout)) {
    notes_ = detail::layout_notes(path, file_.shape(), layout_);
    maps_ = detail::maps_in(file_.shape(), layout_);
    detail::require_of_file(maps_.size() > 0, path, "the array of shape ",
                            detail::shape_text(file_.shape()), " holds no values");
    if (file_.is_in_fortran_order()) copy_in_c_order();
    std::vector<float> values(static_cast<std::size_t>(shape().size()));
    for (Index row = 0; row < size(); ++row) {
      read(row, false, values.data());
      detail::require<ccnn::NumericError>(
          std::all_of(values.begin(), values.end(), detail::is_finite<float>), path.string(),
          ": sample ", row, " holds NaN or infinity");
      keys_.push_back(detail::hash_more(
          0, {reinterpret_cast<char const*>(values.data()), values.size() * sizeof(float)}));
    }
  }

  [[nodiscard]] Index size() const override { return maps_[0]; }
  [[nodiscard]] Shape<3> shape() const override { return {1, maps_[2], maps_[1]}; }
  [[nodiscard]] std::uint64_t fingerprint() const override { return detail::hash_of(keys_); }
  [[nodiscard]] std::vector<std::uint64_t> sample_keys() const override { return keys_; }
  [[nodiscard]] bool has_mirror_images() const override { return false; }

  /// How the array is read.
  [[nodiscard]] ccnn::DataNotes const& notes() const { return notes_; }
  [[nodiscard]] std::filesystem::path const& path() const { return path_; }
  /// Such as "maps.npy#7".
  [[nodiscard]] std::string name_of(Index row) const {
    return detail::text(path_.string(), '#', row);
  }

  void read(Index row, bool /*mirrored*/, float* target) const override {
    std::scoped_lock const lock(mutex_);
    Index const count = shape().size();
    if (layout_ == MapLayout::channels_last)
      return file_.read_rows<float>(row, 1, {target, {count}});
    as_stored_.resize(static_cast<std::size_t>(count));
    file_.read_rows(row, 1, ccnn::view_of(as_stored_));
    detail::swap_layout(as_stored_.data(), maps_.with(0, 1), target);
  }

 private:
  /// In Fortran order each map is spread over the whole file. The copy goes when it is closed.
  void copy_in_c_order() {
    std::string name = std::filesystem::temp_directory_path() / "ccnn-maps-XXXXXX";
    detail::require_of_file(::mkdtemp(name.data()) != nullptr, name,
                            "cannot be created: ", detail::last_system_error());
    auto const remove_folder = [](char const* folder) {
      std::error_code error;
      std::filesystem::remove_all(folder, error);
    };
    std::unique_ptr<char const, decltype(remove_folder)> const removes(name.c_str());
    ccnn::NpyWriter<float> copy(name + "/maps.npy", file_.shape());
    Index const portion = std::clamp<Index>((Index{16} << 20) / shape().size(), 1, size());
    ccnn::Tensor<float, 2> values({portion, shape().size()});
    for (Index first = 0; first < size(); first += portion) {
      auto const rows = values.view().slice(0, 0, std::min(portion, size() - first));
      file_.read_rows(first, rows.extent(0), rows.flat());
      copy.append(rows.flat());
    }
    copy.commit();
    file_ = ccnn::NpyFile(name + "/maps.npy");
  }

  std::filesystem::path path_;
  mutable ccnn::NpyFile file_;
  MapLayout layout_;
  Shape<3> maps_;  ///< (n, c, hw)
  ccnn::DataNotes notes_;
  std::vector<std::uint64_t> keys_;
  mutable std::mutex mutex_;
  mutable std::vector<float> as_stored_;
};

namespace detail {

/// The layout of an npy file of maps for a model: that which is `given`; else the only one that has
/// the model's channels; else the one that it was trained in.
[[nodiscard]] inline MapLayout layout_for(ccnn::ModelInfo const& model,
                                          std::filesystem::path const& path,
                                          std::optional<MapLayout> given) {
  if (given) return *given;
  auto const stored = ccnn::NpyFile(path).shape();
  if (stored.size() < 3 || stored.back() != model.sample_shape()[3])
    return MapLayout::channels_first;
  if (stored[1] != stored.back()) return MapLayout::channels_last;
  if (!model.channels_last) ask_for_layout(path, stored);
  return model.channels_last == true ? MapLayout::channels_last : MapLayout::channels_first;
}

}  // namespace detail

}  // namespace grassmann
