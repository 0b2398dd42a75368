#include "support/output_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <csignal>
#include <memory>
#include <utility>
#include <vector>

#include "ccnn/io/file.hpp"
#include "support/processes.hpp"

namespace examples {
namespace {

namespace fs = std::filesystem;
using ccnn::detail::require_of_file;

std::sig_atomic_t volatile signalled = 0;

/// What an earlier run left, in the folder and in those of its folds.
std::vector<fs::path> earlier_files(fs::path const& folder) {
  std::vector<fs::path> found;
  for (auto const& entry : fs::directory_iterator(folder)) {
    std::string const name = entry.path().filename().string();
    if (name.starts_with("fold") && entry.is_directory()) {
      for (auto const& path : earlier_files(entry.path())) found.push_back(path);
    }
    for (char const* const ours : {"checkpoint.safetensors", "model.safetensors", "report.json",
                                   "split.csv", "leaves.png", "loss.svg", "roc.svg"}) {
      if (name == ours) found.push_back(entry.path());
    }
  }
  return found;
}

void claim(OutputOptions& out, fs::path const& data) {
  lock_folder(out.folder);
  auto earlier = earlier_files(out.folder);
  if (out.overwrite) {
    std::error_code error;
    std::erase_if(earlier, [&](fs::path const& path) { return equivalent(path, data, error); });
    out.before_saving = [left = std::make_shared<std::vector<fs::path>>(std::move(earlier))] {
      for (auto const& path : std::exchange(*left, {})) fs::remove(path);
    };
    return;
  }
  for (auto const& path : earlier) {
    require_of_file(
        out.resume, path,
        "this is from another run; add --resume or --overwrite, or choose another --out");
    require_of_file(
        path.filename() != "model.safetensors" ||
            exists(path.parent_path() / "checkpoint.safetensors") ||
            exists(path.parent_path() / "fold1"),
        path, "there is no checkpoint beside it to resume from; add --overwrite to start again");
  }
}

}  // namespace

void DataDigest::add(std::string_view bytes) {
  for (char const byte : bytes) hash_ = (hash_ ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
}

void DataDigest::add_file(fs::path const& path) {
  std::error_code error;
  add(ccnn::detail::text(path.filename(), file_size(path, error), '\n'));
}

std::string DataDigest::text() const { return ccnn::detail::text(std::hex, hash_); }

void create_folder(fs::path const& folder) {
  std::error_code error;
  create_directories(folder, error);
  require_of_file(!error, folder, "cannot be created: ", error.message());
}

void lock_folder(fs::path const& folder) {
  create_folder(folder);
  int const descriptor = ::open(folder.c_str(), O_RDONLY);  // Held until the process ends.
  require_of_file(::flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK, folder,
                  "another run is writing here; wait for it, or choose another folder");
}

void claim_output_folder(TrainingOptions& options) {
  if (options.out.folder.empty()) return;
  if (is_first_process()) claim(options.out, options.data.value_or(""));
  wait_for_all_processes();
}

void require_same_settings(fs::path const& checkpoint,
                           std::map<std::string, std::string> const& saved,
                           std::map<std::string, std::string> const& given) {
  auto const value = [](auto const& settings, std::string const& name) {
    return settings.contains(name) ? settings.at(name) : "not given";
  };
  for (auto const* const settings : {&saved, &given}) {
    for (auto const& [name, unused] : *settings) {
      require_of_file(value(saved, name) == value(given, name), checkpoint, "for this run ", name,
                      " was ", value(saved, name), ", and now it is ", value(given, name),
                      "; resume with the same options and data, or choose another folder");
    }
  }
}

void defer_signals(bool defer) {
  for (int const number : {SIGINT, SIGTERM})
    std::signal(number, defer ? +[](int /*number*/) { signalled = 1; } : SIG_DFL);
}

bool was_signalled() { return signalled != 0; }

}  // namespace examples
