#include "support/output_folder.hpp"
#include "support/progress.hpp"

#include <iostream>

#include "ccnn/io/files/detail/replacement.hpp"
#include "ccnn/io/model_file.hpp"
#include "support/processes.hpp"
#include "support/signals.hpp"

namespace tools {
namespace {

namespace fs = std::filesystem;

constexpr char const* checkpoint_name = "checkpoint.safetensors";
constexpr char const* split_name = "split.csv";
constexpr char const* run_file_names[] = {checkpoint_name, "model.safetensors", "report.json",
                                          split_name,      "leaves.png",        "loss.svg",
                                          "roc.svg",       "predictions.csv",   "report.html"};

/// The files in a folder whose names are among those that a run writes.
std::vector<fs::path> run_files_in(fs::path const& folder) {
  std::vector<fs::path> found;
  for (char const* const name : run_file_names) {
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
    bool const is_surely_one = exists(entry.path() / checkpoint_name) && !entry.is_symlink();
    if (is_fold && (layout == Layout::by_fold || is_surely_one))
      found.insert(found.end(), files.begin(), files.end());
  }
  return found;
}

void require_resumable(fs::path const& folder, Layout layout) {
  bool const has_folds = !fold_files_in(folder, layout).empty();
  bool const has_checkpoint = exists(folder / checkpoint_name);
  bool const by_fold = layout == Layout::by_fold;
  require_of_file(by_fold ? !has_checkpoint : has_checkpoint || !has_folds, folder,
                  std::string("this holds a run of another program; resume it with ") +
                      (by_fold ? "that one" : "ccnn_verify") + ", or choose another --out");
  require_of_file(
      has_checkpoint || has_folds || !exists(folder / "model.safetensors"),
      folder / "model.safetensors",
      "there is no checkpoint beside it to resume from; add --overwrite to start again");
}

bool has_a_checkpoint(fs::path const& run) {
  std::error_code error;
  return exists(run / checkpoint_name, error) || exists(run / "fold1" / checkpoint_name, error);
}

bool is_among(fs::path const& file, Paths const& files) {
  std::error_code error;
  return std::any_of(files.begin(), files.end(),
                     [&](fs::path const& other) { return equivalent(file, other, error); });
}

/// What a run in `out` may write or delete. A split.csv that it does not write stays if it is read.
Paths outputs_in(Replacement const& out, bool writes_split) {
  Paths outputs;
  for (char const* const name : run_file_names) {
    if (writes_split || name != std::string_view(split_name))
      outputs.push_back(out.folder() / name);
  }
  std::error_code error;
  auto const add = [&](fs::path const& file) {
    if (file.extension() != ".partial" && !is_among(file, outputs)) outputs.push_back(file);
  };
  for (auto const& entry : fs::recursive_directory_iterator(out.aside(), error)) add(entry.path());
  for (auto const& entry : fs::directory_iterator(out.folder(), error)) {
    if (!is_named_as_fold(entry.path())) continue;
    for (auto const& file : run_files_in(entry.path())) {
      if (is_of_a_fold(file)) add(file);
    }
  }
  return outputs;
}

/// --out, as the first process holds it.
class ClaimedFolder {
 public:
  ClaimedFolder(ccnn::SavingOptions const& saving, Layout layout, Paths const& inputs)
      : lock_(saving.folder), out_(saving.folder) {
    out_.finish();
    auto earlier = run_files_in(out_.folder());
    auto const folds = fold_files_in(out_.folder(), layout);
    earlier.insert(earlier.end(), folds.begin(), folds.end());
    bool const was_cut_off = has_a_checkpoint(out_.aside());
    if (saving.resume) {
      require_resumable(was_cut_off ? out_.aside() : out_.folder(), layout);
    } else if (was_cut_off || !earlier.empty()) {
      require_of_file(saving.overwrite, earlier.empty() ? out_.aside() : earlier[0],
                      std::string("this is from another run; add ") +
                          (layout == Layout::without_checkpoints ? "" : "--resume or ") +
                          "--overwrite, or choose another --out");
    }
    is_aside_ = saving.resume ? was_cut_off : !earlier.empty();
    if (!saving.resume || !was_cut_off) out_.discard();
    if (!is_aside_) return;
    create_folder(out_.aside());
    for (auto const& file : earlier) {
      if (file.filename() != split_name || !is_among(file, inputs))
        earlier_.push_back(file.lexically_relative(out_.folder()));
    }
    std::cerr << "The earlier run stays until this one is whole. Until then this one is in "
              << printable(out_.aside().string()) << "; delete that to give it up.\n";
  }
  ClaimedFolder(ClaimedFolder const&) = delete;
  ClaimedFolder& operator=(ClaimedFolder const&) = delete;

  /// A failed run that cannot be resumed leaves nothing.
  ~ClaimedFolder() {
    std::error_code error;
    if (is_aside_ && !has_a_checkpoint(out_.aside())) remove_all(out_.aside(), error);
  }

  [[nodiscard]] FolderLock const& lock() const { return lock_; }

  void save(char const* name, WriteFile const& write) const {
    if (!is_aside_) return write(out_.folder() / name);
    auto const beside = (out_.folder() / name) += ".new.partial";
    write(beside);
    std::error_code error;
    rename(beside, out_.aside() / name, error);
    if (error) fs::remove(beside);
    require_of_file(!error, out_.aside() / name, "cannot be written: " + error.message());
  }

  void complete() const {
    if (!is_aside_) return;
    defer_signals(true);
    out_.commit(earlier_);
    defer_signals(false);
  }

 private:
  FolderLock lock_;
  Replacement out_;
  bool is_aside_ = false;
  Paths earlier_;  ///< The files that are to go, within the folder.
};

/// Held until the process ends.
std::optional<ClaimedFolder> claimed;

WriteFile unsaved_splits;  ///< Is called for split.csv at the first save.

void claim_output_folder(ccnn::SavingOptions& saving, Files files, Paths const& images,
                         Layout layout, WriteFile const& write_split) {
  Paths const named = files.inputs;
  files.read_too(images);
  if (saving.folder.empty()) return require_distinct(files);

  Replacement const out(saving.folder);
  bool const resumes_on_its_split = saving.resume && exists(saving.folder / checkpoint_name) &&
                                    is_among(saving.folder / split_name, named);
  bool const writes_split = write_split && !resumes_on_its_split;
  for (auto const& output : outputs_in(out, writes_split)) files.outputs.push_back(output);
  files.folders.push_back(saving.folder);
  require_distinct(files);
  wait_for_all_processes();
  if (is_first_process()) saving.lock = &claimed.emplace(saving, layout, named).lock();
  wait_for_all_processes();
  if (exists(out.aside())) saving.folder = out.aside();
  if (writes_split) unsaved_splits = write_split;
}

}  // namespace

void prepare_training(RunOptions const& run, Files files, Layout layout) {
  ccnn::SavingOptions& own = run.saving;
  run.callbacks = {.on_progress = show_progress,
                   .on_message =
                       [](std::string const& line) {
                         end_progress();
                         std::cerr << with_flags(printable(line)) + '\n';
                       },
                   .should_stop = was_signalled,
                   .on_stepping =
                       [saves = !own.folder.empty()](bool stepping) {
                         end_progress();
                         defer_signals(stepping && saves);
                       },
                   .before_saving =
                       [] {
                         if (unsaved_splits)
                           save_in_run(split_name, std::exchange(unsaved_splits, {}));
                       },
                   .on_data =
                       [&own, files = std::move(files), layout](auto& saving, auto const& images,
                                                                auto const& write_splits) {
                         claim_output_folder(own, files, images, layout, write_splits);
                         saving.folder = own.folder;
                         saving.lock = own.lock;
                       }};
}

void save_in_run(char const* name, WriteFile const& write) {
  if (claimed) claimed->save(name, write);
}

void complete_run() {
  if (claimed) claimed->complete();
}

}  // namespace tools
