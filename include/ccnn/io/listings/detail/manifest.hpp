// A CSV file with a row for each image.
#pragma once

#include "ccnn/core/table.hpp"
#include "ccnn/io/listings/detail/image_finder.hpp"
#include "ccnn/io/listings/detail/split_column.hpp"
#include "ccnn/io/listings/detail/splits_in_paths.hpp"

namespace ccnn::detail {

inline WantedColumn wanted_label(ManifestOptions const& options) {
  return {"label",
          {" labels class classes classname classlabel target category ",
           " classid labelid categoryid "},
          "label_column",
          options.label_column};
}

inline constexpr char const* split_column_remedy =
    "name the column of the splits with `split_column`, or give that as none";

class ManifestColumns {
 public:
  ManifestColumns(std::filesystem::path const& manifest, ManifestOptions const& options,
                  bool needs_labels)
      : table(manifest, wanted_path(options),
              needs_labels ? wanted_label(options) : wanted_path(options)),
        path(table.column(wanted_path(options))),
        label(table.column(wanted_label(options))),
        view(table.column({"view", {}, "view_column", options.view_column})),
        split(table, options.split_column, {path, label, view},
              needs_labels ? split_column_remedy : "") {
    require_of_file(path != label, manifest, "the column \"", table.header()[path],
                    "\" cannot be both the path and the label");
    if (options.path_column.empty()) require_no_likelier_path();
  }

  void explain(DataNotes& notes) const {
    auto const& header = table.header();
    std::string used;
    for (auto const& [column, role] :
         {std::pair{path, "path"}, {label, "label"}, {split.index, "split"}, {view, "view"}}) {
      if (column != table.absent() && header[column] != role)
        used += text(used.empty() ? "The column \"" : ", \"", header[column], "\" is the ", role);
    }
    if (!used.empty()) notes.understood.push_back(used + '.');
    table.note_unused({path, label, split.index, view, relative_path}, notes);
  }

  CsvTable table;
  std::size_t path;
  std::size_t label;
  std::size_t view;
  SplitColumn split;
  /// What we write beside an absolute path, for when the file and the images have moved together.
  std::size_t relative_path = table.column({"relative_path"});

 private:
  static WantedColumn wanted_path(ManifestOptions const& options) {
    return {
        "path",
        {" paths filepath filepaths imagepath imgpath file filename filenames fname image images "
         "img imagename imagefile imagefilename ",
         " imageid imgid ", " id name "},
        "path_column",
        options.path_column};
  }

  /// A column of ids may just number the rows, beside one that names the files.
  void require_no_likelier_path() const {
    if (table.rows().empty() || table.header()[path] == "path") return;
    auto const& cells = table.rows().front().cells;
    if (is_image_name(table.rows().front().cell(path))) return;
    for (std::size_t column = 0; column < cells.size(); ++column) {
      require_of_file(
          !is_image_name(cells[column]) || cells[column].find("://") != std::string::npos,
          table.path(), "the path may be in the column \"", table.header()[path], "\" or \"",
          table.header()[column], "\"; name the right one with `path_column`");
    }
  }
};

/// A label or a view. What is part of the image's path is a folder's name, and may be any bytes.
inline std::string checked_name(CsvTable const& table, CsvRow const& row, std::string name,
                                std::filesystem::path const& image) {
  if (image.string().find(name) != std::string::npos) return name;
  table.require(!table.holds_rows(name), row, "it opens a quote that it does not close");
  table.require(is_utf8(name), row, not_utf8);
  return name;
}

inline Listing read_manifest(std::filesystem::path const& manifest, ManifestOptions const& options,
                             bool needs_labels = true) {
  ManifestColumns const columns(manifest, options, needs_labels);
  CsvTable const& table = columns.table;
  require_of_file(!table.rows().empty(), manifest, "the manifest lists no images");
  Listing listing{manifest};
  columns.explain(listing.notes);
  ImageFinder finder(table, columns.path, options.image_folder, listing.notes);
  std::map<std::string, std::size_t> first_rows;
  for (auto const& row : table.rows()) {
    auto const moved = manifest.parent_path() / row.cell(columns.relative_path);
    bool const has_moved = columns.relative_path != table.absent() &&
                           !has_file(row.cell(columns.path)) && has_file(moved);
    ListedImage image{has_moved ? moved : finder.find(row, columns.path), ""};
    image.label = checked_name(
        table, row,
        needs_labels ? table.filled_cell(row, columns.label, "label") : row.cell(columns.label),
        image.path);
    image.view = checked_name(table, row, row.cell(columns.view), image.path);
    image.split = columns.split.of(table, row);
    std::size_t const first =
        first_rows.emplace(image.path.lexically_normal(), listing.images.size()).first->second;
    listing.images.push_back(image);
    listing.lines.push_back(row.line);
    table.require(listing.images[first].split == image.split, row, row.cell(columns.path),
                  " is already listed in another split, on line ", listing.lines[first]);
  }
  if (needs_labels && columns.split.index == table.absent() && options.split_column.empty())
    take_splits_from_paths(listing);
  return listing;
}

}  // namespace ccnn::detail
