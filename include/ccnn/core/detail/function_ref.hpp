// A reference to a callable, as C++26's std::function_ref is. Code that takes one is compiled once
// for all its callers, and unlike std::function it never allocates.
#pragma once

#include <utility>

namespace ccnn::detail {

template <class... Arguments>
class FunctionRef {
 public:
  template <class Function>
  FunctionRef(Function const& function) : function_(&function), call_(call<Function>) {}

  void operator()(Arguments... arguments) const {
    call_(function_, std::forward<Arguments>(arguments)...);
  }

 private:
  template <class Function>
  static void call(void const* function, Arguments... arguments) {
    (*static_cast<Function const*>(function))(std::forward<Arguments>(arguments)...);
  }

  void const* function_;
  void (*call_)(void const*, Arguments...);
};

}  // namespace ccnn::detail
