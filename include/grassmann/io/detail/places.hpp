// Where the name of a stored item leads today. A link may have taken the place of its file or
// folder.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace grassmann::detail {

/// Without the row, if it is a map's name such as "maps.npy#7".
inline std::string_view file_in_name(std::string_view name) {
  std::size_t const mark = name.find_last_not_of("0123456789");
  return mark != name.npos && name[mark] == '#' ? name.substr(0, mark) : name;
}

/// Items mostly come folder by folder and file by file, so it remembers the last of each.
class Places {
 public:
  /// An absolute path with its links resolved. Any other name is its own place.
  [[nodiscard]] std::string of(std::string const& name) {
    if (!name.starts_with('/')) return name;
    std::string_view const file = file_in_name(name);
    if (file != file_.name) {
      std::filesystem::path const path = file;
      if (path.parent_path() != folder_.name)
        folder_ = {path.parent_path().string(), resolved(path.parent_path())};
      auto const place = folder_.place / path.filename();
      std::error_code error;
      file_ = {path.string(), is_symlink(place, error) ? resolved(place) : place};
    }
    return file_.place.string() + name.substr(file.size());
  }

 private:
  struct Known {
    std::string name;
    std::filesystem::path place;
  };

  static std::filesystem::path resolved(std::filesystem::path const& path) {
    std::error_code error;
    auto const place = weakly_canonical(path, error);
    return error ? path : place;
  }

  Known folder_;
  Known file_;
};

}  // namespace grassmann::detail
