#include "support/outputs.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <tuple>

#include "ccnn/core/error.hpp"

namespace tools {
namespace {

namespace fs = std::filesystem;

/// A file's device and inode, or where a file would be made.
using Place = std::tuple<dev_t, ino_t, fs::path>;

Place place_of(fs::path path) {
  if (struct stat file{}; ::stat(path.c_str(), &file) == 0) return {file.st_dev, file.st_ino, ""};
  constexpr int most_links = 40;
  std::error_code error;
  for (int links = 0; links < most_links && is_symlink(path, error); ++links)
    path = path.parent_path() / read_symlink(path, error);
  auto const whole = weakly_canonical(absolute(path), error);
  // Such as "absent/../file", which a write would find.
  if (struct stat file{}; ::stat(whole.c_str(), &file) == 0) return {file.st_dev, file.st_ino, ""};
  return {0, 0, error ? path : whole};
}

}  // namespace

void require_distinct(Files const& files) {
  std::map<Place, std::string> written;
  auto const require_unwritten = [&](fs::path const& path, char const* role) {
    auto const found = path.empty() ? written.end() : written.find(place_of(path));
    if (found == written.end()) return;
    throw ccnn::OptionError(found->second + ": this output would overwrite the " + role + ' ' +
                            path.string() + "; choose another name or another folder");
  };
  if (struct stat file{}; ::fstat(STDOUT_FILENO, &file) == 0 && S_ISREG(file.st_mode))
    written[{file.st_dev, file.st_ino, ""}] = "standard output";
  for (auto const& output : files.outputs) {
    if (output.empty()) continue;
    for (auto const& path : {output, fs::path(output) += ".partial"}) {
      require_unwritten(path, "output");
      written[place_of(path)] = path.string();
    }
  }
  for (auto const& folder : files.folders) require_unwritten(folder, "output");
  for (auto const& folder : files.folders) {
    if (!folder.empty()) written[place_of(folder)] = folder.string();
  }
  for (auto const& input : files.inputs) require_unwritten(input, "input");
}

}  // namespace tools
