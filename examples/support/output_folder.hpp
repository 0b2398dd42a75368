// The folder that --out names, and what keeps one run from harming another's files.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

#include "support/options.hpp"

namespace examples {

/// Sums up the training data, so that a run is never resumed on other data and then tested on what
/// it has seen. It is FNV-1a, which is the same on every machine that the run may resume on.
class DataDigest {
 public:
  void add(std::string_view bytes);
  /// By its name and size, so that the data may move.
  void add_file(std::filesystem::path const& path);
  [[nodiscard]] std::string text() const;

 private:
  std::uint64_t hash_ = 0xcbf29ce484222325;
};

void create_folder(std::filesystem::path const& folder);

/// Creates the folder and keeps other runs out of it until this process ends.
void lock_folder(std::filesystem::path const& folder);

/// Where a run keeps its checkpoints: in --out itself, or in a folder there for each fold.
enum class Layout : std::uint8_t { flat, by_fold };

/// The same for --out. Refuses a folder that holds another run's files, unless that run is to be
/// resumed or overwritten. To overwrite, it makes the first save delete them.
void claim_output_folder(TrainingOptions& options, Layout layout = Layout::flat);

/// Throws unless a checkpoint was made with the same settings.
void require_same_settings(std::filesystem::path const& checkpoint,
                           std::map<std::string, std::string> const& saved,
                           std::map<std::string, std::string> const& given);

}  // namespace examples
