// A vendor's library, opened when it is first needed. So a program that was built with CUDA starts
// where those libraries are missing, and a run on the CPU does not pay for loading them.
#pragma once

#include <dlfcn.h>

#include "ccnn/core/error.hpp"

namespace ccnn::detail {

/// It stays open until the program ends. A copy that the process has already, such as PyTorch's, is
/// the one that is used.
class SharedLibrary {
 public:
  SharedLibrary(char const* stem, int major)
      : name_(text("lib", stem, ".so.", major)), handle_(dlopen(name_.c_str(), RTLD_NOW)) {
    if (handle_ != nullptr) return;
    fail<BackendError>("CUDA: ", name_, " cannot be loaded (", dlerror(),
                       "); install it, add its folder to LD_LIBRARY_PATH, or use the CPU backend");
  }

  template <class Function>
  [[nodiscard]] Function* find_or_null(char const* symbol) const {
    return reinterpret_cast<Function*>(dlsym(handle_, symbol));
  }

  template <class Function>
  [[nodiscard]] Function* find(char const* symbol) const {
    Function* const address = find_or_null<Function>(symbol);
    require<BackendError>(address != nullptr, "CUDA: ", name_, " has no ", symbol,
                          "; it is older than the one that this program was built with");
    return address;
  }

 private:
  std::string name_;
  void* handle_;
};

/// The one instance of a struct of functions.
template <class Library>
Library const& loaded() {
  static Library const library;
  return library;
}

}  // namespace ccnn::detail

/// In a struct with a SharedLibrary `library`: a member with the function's own name and type.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define CCNN_DETAIL_LOAD(name) decltype(&::name) name = library.find<decltype(::name)>(#name)
#define CCNN_DETAIL_LOAD_OR_NULL(name) \
  decltype(&::name) name = library.find_or_null<decltype(::name)>(#name)
// NOLINTEND(bugprone-macro-parentheses)
