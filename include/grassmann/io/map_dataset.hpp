// A data set of feature maps or tokens from any backbone: an npy file, and a file of their labels.
#pragma once

#include <cstdlib>
#include <mutex>
#include <string>
#include <vector>

#include "ccnn/io/files/detail/folders.hpp"
#include "ccnn/io/model_file.hpp"
#include "ccnn/io/splits/catalogue.hpp"
#include "ccnn/io/streams/stream.hpp"
#include "grassmann/io/map_layout.hpp"

namespace grassmann {

/// The maps of an npy file, to stream from. Each sample is (1, positions, channels). An array
/// (n, c) has one position.
class MapSource final : public ccnn::SampleSource {
 public:
  /// Goes through the file once, and throws unless its values are finite. The layout is as
  /// layout_of() gives it.
  explicit MapSource(std::filesystem::path const& path, std::optional<MapLayout> layout = {})
      : path_(path), file_(path), layout_(layout_of(path, file_.shape(), layout)) {
    notes_ = describe_maps(path, file_.shape(), layout_);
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

  /// What describe_maps() says of it.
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
  if (!model.channels_last) detail::ask_for_layout(path, stored);
  return model.channels_last == true ? MapLayout::channels_last : MapLayout::channels_first;
}

namespace detail {

/// A table has more lines than there are maps, so with just as many only a clear header counts.
inline bool is_table_of_labels(std::filesystem::path const& labels,
                               ccnn::ManifestOptions const& options, Index count) {
  auto const lines = read_lines(labels);
  if (options != ccnn::ManifestOptions()) return true;
  bool const is_csv = has_extension_among(labels, ".csv.tsv.");
  bool const fits = std::ssize(lines) == count;
  for (char const separator : {',', ';', '\t', '|'}) {
    auto const header =
        as_header(CsvParser(lines.empty() ? "" : lines[0].text, separator, 1).next());
    if (!wanted_label(options).matches_in(header, /*by_synonyms=*/is_csv || !fits).empty())
      return true;
    if (header.size() > 1 && (is_csv || ccnn::split_named(header.back()))) return true;
  }
  return is_csv && std::ssize(lines) > count;
}

inline ccnn::Listing labels_in_lines(std::filesystem::path const& labels) {
  ccnn::Listing listing{labels};
  bool const is_csv = has_extension_among(labels, ".csv.tsv.");
  for (auto const& line : ccnn::read_labels(labels)) {
    bool const is_quoted = is_csv && line.starts_with('"');
    listing.images.push_back({"", is_quoted ? CsvParser(line, ',', 1).next().cell(0) : line});
  }
  return listing;
}

inline ccnn::Listing labels_in_table(std::filesystem::path const& labels,
                                     ccnn::ManifestOptions const& options) {
  CsvTable const table(labels, wanted_label(options), wanted_label(options));
  std::size_t const label = table.column(wanted_label(options));
  std::size_t const view = table.column({"view", {}, "view_column", options.view_column});
  ccnn::Listing listing{labels};
  SplitColumn const split(table, options.split_column, {label, view}, split_column_remedy);
  table.note_unused({label, split.index, view}, listing.notes);
  for (auto const& row : table.rows()) {
    listing.images.push_back({"",
                              checked_name(table, row, table.filled_cell(row, label, "label"), ""),
                              split.of(table, row), checked_name(table, row, row.cell(view), "")});
    listing.lines.push_back(row.line);
  }
  return listing;
}

}  // namespace detail

/// `labels` has a label for each of `count` maps, in order: one to a line, or as a CSV file with
/// the column `label`, and optionally `split` and `view`. The listing's paths are empty.
[[nodiscard]] inline ccnn::Listing read_map_labels(std::filesystem::path const& labels, Index count,
                                                   ccnn::ManifestOptions const& columns = {}) {
  detail::require<ccnn::OptionError>(columns.path_column.empty() && columns.image_folder.empty(),
                                     "`path_column` and `image_folder` are only for images");
  bool const is_table = detail::is_table_of_labels(labels, columns, count);
  auto listing =
      is_table ? detail::labels_in_table(labels, columns) : detail::labels_in_lines(labels);
  detail::require_of_file(std::ssize(listing.images) == count, labels, "there are ",
                          listing.images.size(), " labels for the ", count, " maps",
                          is_table ? ", apart from the header" : "",
                          "; give one to a line, or a CSV file with the column label");
  return listing;
}

/// The same, with each map named as by MapSource::name_of().
[[nodiscard]] inline ccnn::Listing list_maps(MapSource const& maps,
                                             std::filesystem::path const& labels,
                                             ccnn::ManifestOptions const& columns = {}) {
  auto listing = read_map_labels(labels, maps.size(), columns);
  for (Index row = 0; auto& image : listing.images) image.path = maps.name_of(row++);
  listing.notes.add(maps.notes());
  detail::unite_spellings(listing.images);
  return listing;
}

/// Those maps in splits, which are drawn where the labels give none, as for images. Of the options
/// it takes `validation`, `seed` and `train_on_all`.
[[nodiscard]] inline ccnn::Catalogue survey_maps(MapSource const& maps,
                                                 std::filesystem::path const& labels,
                                                 ccnn::DatasetOptions const& options = {},
                                                 ccnn::ManifestOptions const& columns = {}) {
  auto const keys = maps.sample_keys();
  auto data = detail::catalogue_with(list_maps(maps, labels, columns), {keys, keys},
                                     detail::split_options(options));
  // In the file's order, as write_map_labels() must have them, so that its file trains the same.
  for (auto* const set : {&data.train, &data.validation, &data.test}) {
    auto positions = ccnn::Selection::all(set->size()).rows;
    std::sort(positions.begin(), positions.end(),
              [&](Index a, Index b) { return set->rows.data()[a] < set->rows.data()[b]; });
    *set = set->select(positions);
  }
  return data;
}

/// Writes the labels and splits of survey_maps() as a CSV file that reads back as the same.
inline void write_map_labels(std::filesystem::path const& path, ccnn::Catalogue const& data) {
  std::vector<std::string> lines(data.paths.size());
  std::map<ccnn::ImageId, std::string> labels;
  for (auto const& [set, split] :
       {std::pair{&data.train, "train"}, {&data.validation, "val"}, {&data.test, "test"}}) {
    for (std::size_t i = 0; i < set->rows.size(); ++i) {
      auto const& label = labels[data.ids.data()[set->rows[i]]] =
          detail::csv_cell(data.classes.data()[set->labels[i]]);
      lines.data()[set->rows[i]] = detail::text(
          label, ',', split, ',', detail::csv_cell(set->views.empty() ? "" : set->views[i]), '\n');
    }
  }
  ccnn::write_file(path, [&](std::ostream& stream) {
    stream << "label,split,view\n";
    // A map in no split was left out as a copy, and will be again.
    for (std::size_t row = 0; row < lines.size(); ++row)
      stream << (lines[row].empty() ? labels.at(data.ids.at(row)) + ",val,\n" : lines[row]);
  });
}

}  // namespace grassmann
