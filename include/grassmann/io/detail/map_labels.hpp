// The labels and splits of the feature maps in an npy file.
#pragma once

#include "ccnn/io/listings/detail/manifest.hpp"
#include "ccnn/io/splits/detail/make_catalogue.hpp"
#include "grassmann/io/map_source.hpp"

namespace grassmann::detail {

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
    if (header.size() > 1 && (is_csv || split_named(header.back()))) return true;
  }
  return is_csv && std::ssize(lines) > count;
}

inline Listing labels_in_lines(std::filesystem::path const& labels) {
  Listing listing{labels};
  bool const is_csv = has_extension_among(labels, ".csv.tsv.");
  for (auto const& line : read_labels(labels)) {
    bool const is_quoted = is_csv && line.starts_with('"');
    listing.images.push_back({"", is_quoted ? CsvParser(line, ',', 1).next().cell(0) : line});
  }
  return listing;
}

inline Listing labels_in_table(std::filesystem::path const& labels,
                               ccnn::ManifestOptions const& options) {
  CsvTable const table(labels, wanted_label(options), wanted_label(options));
  std::size_t const label = table.column(wanted_label(options));
  std::size_t const view = table.column({"view", {}, "view_column", options.view_column});
  Listing listing{labels};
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

/// `labels` has a label for each of `count` maps, in order: one to a line, or as a CSV file with
/// the column `label`, and optionally `split` and `view`. The listing's paths are empty.
[[nodiscard]] inline Listing read_map_labels(std::filesystem::path const& labels, Index count,
                                             ccnn::ManifestOptions const& columns = {}) {
  require<ccnn::OptionError>(columns.path_column.empty() && columns.image_folder.empty(),
                             "`path_column` and `image_folder` are only for images");
  bool const is_table = is_table_of_labels(labels, columns, count);
  auto listing = is_table ? labels_in_table(labels, columns) : labels_in_lines(labels);
  require_of_file(std::ssize(listing.images) == count, labels, "there are ", listing.images.size(),
                  " labels for the ", count, " maps", is_table ? ", apart from the header" : "",
                  "; give one to a line, or a CSV file with the column label");
  return listing;
}

/// The same, with each map named as by MapSource::name_of().
[[nodiscard]] inline Listing list_maps(MapSource const& maps, std::filesystem::path const& labels,
                                       ccnn::ManifestOptions const& columns = {}) {
  auto listing = read_map_labels(labels, maps.size(), columns);
  for (Index row = 0; auto& image : listing.images) image.path = maps.name_of(row++);
  listing.notes.add(maps.notes());
  normalise_labels(listing.images);
  return listing;
}

/// Those maps in splits, which are drawn where the labels give none, as for images. Of the options
/// it takes `validation`, `seed` and `train_on_all`.
[[nodiscard]] inline ccnn::Catalogue survey_maps(MapSource const& maps,
                                                 std::filesystem::path const& labels,
                                                 ccnn::DatasetOptions const& options = {},
                                                 ccnn::ManifestOptions const& columns = {}) {
  auto const keys = maps.sample_keys();
  auto data = catalogue_with(list_maps(maps, labels, columns), {keys, keys}, options);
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
          csv_cell(data.classes.data()[set->labels[i]]);
      lines.data()[set->rows[i]] =
          text(label, ',', split, ',', csv_cell(set->views.empty() ? "" : set->views[i]), '\n');
    }
  }
  write_file(path, [&](std::ostream& stream) {
    stream << "label,split,view\n";
    // A map in no split was left out as a copy, and will be again.
    for (std::size_t row = 0; row < lines.size(); ++row)
      stream << (lines[row].empty() ? labels.at(data.ids.at(row)) + ",val,\n" : lines[row]);
  });
}

}  // namespace grassmann::detail
