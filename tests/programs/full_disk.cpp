// A library to preload, under which the disk is full for one call: of those that need room in the
// working folder, the one whose number is CCNN_FAILING_WRITE. It says so on standard error.
#include <dlfcn.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

namespace fs = std::filesystem;

bool fails(fs::path const& path) {
  static std::atomic<long> calls = 0;
  char const* const failing = std::getenv("CCNN_FAILING_WRITE");
  if (failing == nullptr || !absolute(path).string().starts_with(fs::current_path().string()) ||
      calls++ != std::stol(failing))
    return false;
  std::fputs("[the disk is full]\n", stderr);
  errno = ENOSPC;
  return true;
}

bool fails(int descriptor) {
  std::error_code error;
  auto const path = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), error);
  return is_regular_file(path, error) && fails(path);
}

template <class Function>
Function* next(Function* /*ours*/, char const* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

FILE* fopen64(char const* path, char const* mode) {
  return mode[0] == 'w' && fails(path) ? nullptr : next(fopen64, "fopen64")(path, mode);
}

ssize_t write(int descriptor, void const* bytes, size_t count) {
  return fails(descriptor) ? -1 : next(write, "write")(descriptor, bytes, count);
}

ssize_t writev(int descriptor, iovec const* parts, int count) {
  return fails(descriptor) ? -1 : next(writev, "writev")(descriptor, parts, count);
}

/// Nothing is flushed, which saves the test most of its time.
int fsync(int descriptor) { return fails(descriptor) ? -1 : 0; }

int mkdir(char const* path, mode_t mode) noexcept {
  return fails(path) ? -1 : next(mkdir, "mkdir")(path, mode);
}

int rename(char const* from, char const* to) noexcept {
  return fails(to) ? -1 : next(rename, "rename")(from, to);
}

int link(char const* from, char const* to) noexcept {
  return fails(to) ? -1 : next(link, "link")(from, to);
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
