#include "support/output_folder.hpp"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "ccnn/io/files.hpp"
#include "ccnn/io/model_file.hpp"
#include "support/processes.hpp"

namespace tools {
namespace {

namespace fs = std::filesystem;

void require_of_file(bool holds, fs::path const& path, std::string const& otherwise) {
  if (!holds) throw ccnn::FileError(path.string() + ": " + otherwise);
}

/// The files in a folder whose names are among those that a run writes.
std::vector<fs::path> run_files_in(fs::path const& folder) {
  std::vector<fs::path> found;
  for (char const* const name :
       {"checkpoint.safetensors", "model.safetensors", "report.json", "split.csv", "leaves.png",
        "loss.svg", "roc.svg", "predictions.csv", "report.html"}) {
    if (exists(symlink_status(folder / name))) found.push_back(folder / name);
  }
  return found;
}

bool is_named_as_fold(fs::path const& path) {
  std::string const name = path.filename().string();
  return name.size() > 4 && name.starts_with("fold") && name[4] != '0' &&
         name.find_first_not_of("0123456789", 4) == std::string::npos;
}

/// Whether ccnn_verify wrote this as a fold's model or checkpoint. A damaged one counts as such.
bool is_of_a_fold(fs::path const& file) {
  if (file.extension() != ".safetensors") return false;
  try {
    return ccnn::ModelFile(file).info().pairs;
  } catch (ccnn::FileError const&) {
    return file.stem() == "checkpoint";
  }
}

/// The files of an earlier run's folds. A folder that merely has such a name may be another run's
/// --out, which is never touched.
std::vector<fs::path> fold_files_in(fs::path const& folder, Layout layout) {
  std::vector<fs::path> found;
  for (auto const& entry : fs::directory_iterator(folder)) {
    if (!is_named_as_fold(entry.path()) || !entry.is_directory()) continue;
    auto const files = run_files_in(entry.path());
    bool const is_fold =
        std::all_of(files.begin(), files.end(), is_of_a_fold) && !exists(entry.path() / "fold1");
    require_of_file(is_fold || layout != Layout::by_fold, entry.path(),
                    "a fold is to be saved here, but this holds another run; move it, or choose "
                    "another --out");
    bool const is_surely_one =
        exists(entry.path() / "checkpoint.safetensors") && !entry.is_symlink();
    if (is_fold && (layout == Layout::by_fold || is_surely_one))
      found.insert(found.end(), files.begin(), files.end());
  }
  return found;
}

void require_resumable(fs::path const& folder, Layout layout, bool has_folds) {
  bool const has_checkpoint = exists(folder / "checkpoint.safetensors");
  bool const by_fold = layout == Layout::by_fold;
  require_of_file(by_fold ? !has_checkpoint : has_checkpoint || !has_folds, folder,
                  std::string("this holds a run of another program; resume it with ") +
                      (by_fold ? "that one" : "ccnn_verify") + ", or choose another --out");
  require_of_file(
      has_checkpoint || has_folds || !exists(folder / "model.safetensors"),
      folder / "model.safetensors",
      "there is no checkpoint beside it to resume from; add --overwrite to start again");
}

void claim(TrainingOptions const& options, Layout layout) {
  ccnn::SavingOptions& out = options.saving;
  fs::path const data = options.source.path.value_or("");
  static ccnn::FolderLock const lock(out.folder);  // Held until the process ends.
  out.lock = &lock;
  auto earlier = run_files_in(out.folder);
  auto const folds = fold_files_in(out.folder, layout);
  if (out.resume) return require_resumable(out.folder, layout, !folds.empty());
  earlier.insert(earlier.end(), folds.begin(), folds.end());
  if (earlier.empty()) return;
  require_of_file(out.overwrite, earlier[0],
                  std::string("this is from another run; add ") +
                      (layout == Layout::without_checkpoints ? "" : "--resume or ") +
                      "--overwrite, or choose another --out");
  std::error_code error;
  std::erase_if(earlier, [&](fs::path const& path) {
    return equivalent(path, data, error) || equivalent(path, options.source.labels, error);
  });
  options.callbacks.before_saving =
      [left = std::make_shared<std::vector<fs::path>>(std::move(earlier))] {
        for (auto const& path : std::exchange(*left, {})) fs::remove(path);
      };
}

}  // namespace

void claim_output_folder(TrainingOptions const& options, Layout layout) {
  if (options.saving.folder.empty()) return;
  if (is_first_process()) claim(options, layout);
  wait_for_all_processes();
}

}  // namespace tools
