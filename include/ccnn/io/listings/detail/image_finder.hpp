// From a table's cell to the file that it means.
#pragma once

#include "ccnn/io/listings/detail/class_folders.hpp"
#include "ccnn/io/listings/detail/csv_table.hpp"

namespace ccnn::detail {

class ImageFinder {
 public:
  /// Without a `folder`, the table's first image in `column` decides it.
  ImageFinder(CsvTable const& table, std::size_t column, std::filesystem::path const& folder,
              DataNotes& notes)
      : table_(table), folder_(folder.empty() ? table.path().parent_path() : folder) {
    require_of_file(folder.empty() || has_folder(folder), folder, "there is no such folder");
    if (!folder.empty() || table.rows().empty()) return;
    CsvRow const& first = table.rows().front();
    std::string const name = table.filled_cell(first, column, "path");
    if (!matches(folder_, name).empty()) return;
    auto const holders = folders_with(name);
    if (holders.empty()) return;
    table.require(holders.size() == 1, first, name, " is in both ", holders.front().string(),
                  " and ", holders.back().string(), "; choose with `image_folder`");
    folder_ = holders[0];
    notes.understood.push_back("The images are in " + folder_.string() + '.');
  }

  [[nodiscard]] std::filesystem::path find(CsvRow const& row, std::size_t column) {
    std::string const name = table_.filled_cell(row, column, "path");
    auto const found = matches(folder_, name);
    if (found.size() == 1) return found[0];
    if (found.size() > 1) {
      table_.require(false, row, name, " may be ", found[0].string(), " or ", found[1].string(),
                     "; add its extension");
    }
    table_.require(!table_.holds_rows(name), row, "it opens a quote that it does not close");
    table_.require(is_utf8(name), row, not_utf8);
    fail<FileError>(table_.path().string(), ": line ", row.line, ": there is no image ",
                    (folder_ / with_slashes(name)).string(), "; paths are relative to ",
                    folder_.empty() ? "." : folder_.string());
  }

 private:
  using Paths = std::vector<std::filesystem::path>;

  static std::string with_slashes(std::string name) {
    std::replace(name.begin(), name.end(), '\\', '/');
    return name;
  }

  static std::filesystem::path or_here(std::filesystem::path const& folder) {
    return folder.empty() ? "." : folder;
  }

  /// As it is written; as Windows or macOS would write it; or with an image's extension.
  Paths matches(std::filesystem::path const& folder, std::string const& name) {
    if (has_file(folder / name)) return {folder / name};
    std::string const slashed = with_slashes(name);
    std::string const spellings[] = {slashed, normalised_name(slashed, NormalForm::composed),
                                     normalised_name(slashed, NormalForm::decomposed)};
    for (auto const& spelling : spellings) {
      auto const path = folder / spelling;
      if (has_file(path)) return {path};
      auto const& stems = images_by_stem(path.parent_path());
      if (auto const at = stems.find(path.filename()); at != stems.end()) return at->second;
    }
    return {};
  }

  std::map<std::string, Paths> const& images_by_stem(std::filesystem::path const& folder) {
    auto const [stems, is_new] = stems_.try_emplace(folder.string());
    if (!is_new) return stems->second;
    std::error_code error;
    for (auto const& entry : std::filesystem::directory_iterator(or_here(folder), error)) {
      auto const name = entry.path().filename();
      if (is_image_name(name)) stems->second[name.stem()].push_back(folder / name);
    }
    return stems->second;
  }

  /// The folders beside the table that hold this image. Of several, train.csv means train_images.
  Paths folders_with(std::string const& name) {
    Paths all;
    Paths namesakes;
    for (auto const& beside : folders_in(or_here(folder_))) {
      auto const folder = unwrapped(folder_ / beside.filename());
      if (matches(folder, name).empty()) continue;
      all.push_back(folder);
      if (first_word(folder) == first_word(table_.path())) namesakes.push_back(folder);
    }
    return namesakes.empty() ? all : namesakes;
  }

  static std::string first_word(std::filesystem::path const& path) {
    std::string const name = lower_case(path.filename().string());
    return name.substr(0, name.find_first_of("._- "));
  }

  CsvTable const& table_;
  std::filesystem::path folder_;
  std::map<std::string, std::map<std::string, Paths>> stems_;  ///< By folder.
};

}  // namespace ccnn::detail
