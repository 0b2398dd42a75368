// The folder that feature caches share, and keeping it within a size.
#pragma once

#include <cstdlib>

#include "ccnn/core/table.hpp"
#include "ccnn/io/files/detail/folders.hpp"

namespace ccnn {

struct CacheOptions {
  std::filesystem::path folder{};  ///< By default ~/.cache/ccnn. Processes must share it.
  int readers = 1;                 ///< The threads that read each batch, ahead of the model.
  /// The most bytes to keep there. What a training needs is kept even if it is more.
  Index limit = Index{20} << 30;
};

namespace detail {

struct Pruned {
  Index removed_bytes = 0;
  Index kept_bytes = 0;
};

/// $XDG_CACHE_HOME/ccnn, or else ~/.cache/ccnn.
[[nodiscard]] inline std::filesystem::path default_cache_folder() {
  for (auto const& [variable, folder] :
       {std::pair{"XDG_CACHE_HOME", "ccnn"}, {"HOME", ".cache/ccnn"}}) {
    char const* const root = std::getenv(variable);
    if (root != nullptr && *root != 0) return std::filesystem::path(root) / folder;
  }
  throw OptionError("`cache`: there is no home folder for cached features, so name a folder");
}

inline constexpr std::string_view cache_prefix = "features-";

/// Only such names are ever deleted: a hexadecimal number, and `then`.
inline bool is_numbered(std::string const& name, std::string_view then) {
  std::size_t const digits = std::min(name.find_first_not_of("0123456789abcdef"), name.size());
  return digits > 0 &&
         (then.empty() ? digits == name.size() : name.substr(digits).starts_with(then));
}

inline std::vector<std::filesystem::path> caches_in(std::filesystem::path const& root) {
  std::vector<std::filesystem::path> folders;
  std::error_code error;
  for (auto const& entry : std::filesystem::directory_iterator(root, error)) {
    std::string const name = entry.path().filename().string();
    if (name.starts_with(cache_prefix) && is_numbered(name.substr(cache_prefix.size()), "") &&
        entry.is_directory(error) && !entry.is_symlink(error))
      folders.push_back(entry.path());
  }
  return folders;
}

/// Runs share the lock on a cache's folder, and pruning needs it alone.
inline Pruned prune_all_but(std::function<bool(std::filesystem::path const&)> const& is_needed,
                            std::filesystem::path const& root, Index limit) {
  struct File {
    std::filesystem::file_time_type used;
    Index bytes;
    std::size_t folder;
    std::string name;
  };
  auto const folders = caches_in(root);
  std::vector<File> files;
  Pruned pruned;
  std::error_code error;
  for (std::size_t i = 0; i < folders.size(); ++i) {
    bool const is_in_use = HeldLock(folders[i], LOCK_EX | LOCK_NB).is_refused();
    for (auto const& entry : std::filesystem::directory_iterator(folders[i], error)) {
      File file{entry.last_write_time(error), static_cast<Index>(entry.file_size(error)), i,
                entry.path().filename().string()};
      if (error || !is_numbered(file.name, ".npy")) continue;
      pruned.kept_bytes += file.bytes;
      if (!is_in_use && !is_needed(entry.path())) files.push_back(std::move(file));
    }
  }
  std::sort(files.begin(), files.end(),
            [](auto const& a, auto const& b) { return a.used < b.used; });
  std::map<std::size_t, std::vector<File>> oldest;  // By folder.
  for (Index left = pruned.kept_bytes; auto& file : files) {
    if (left <= limit) break;
    left -= file.bytes;
    oldest[file.folder].push_back(std::move(file));
  }
  for (auto const& [folder, chosen] : oldest) {
    HeldLock const lock(folders[folder], LOCK_EX | LOCK_NB);
    if (lock.is_refused()) continue;
    for (auto const& file : chosen)
      pruned.removed_bytes += remove(folders[folder] / file.name, error) ? file.bytes : 0;
    remove(folders[folder], error);  // If it is empty.
  }
  pruned.kept_bytes -= pruned.removed_bytes;
  return pruned;
}

}  // namespace detail

/// Deletes the features that were used longest ago, until those under `root` take at most `limit`
/// bytes. It spares the caches that a training is using, and any file that is no cache's. The
/// result has `removed_bytes` and `kept_bytes`.
inline auto prune_cache(std::filesystem::path const& root, Index limit) {
  return detail::prune_all_but([](auto const& /*file*/) { return false; }, root, limit);
}

}  // namespace ccnn
