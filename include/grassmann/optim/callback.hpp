// A user's callback with its type erased, so that it adds no copy of an optimiser to compile.
#pragma once

#include <concepts>
#include <functional>

namespace grassmann {

/// Refers to a function of a State that returns nothing, or true to stop. It does not copy it, so
/// the function may keep what it sees, and this can only be an argument.
template <class State>
class Callback {
 public:
  Callback() = default;

  template <std::invocable<State const&> Function>
  Callback(Function&& function)  // NOLINT(bugprone-forwarding-reference-overload): not invocable.
      : stops_([&function](State const& state) {
          using Result = decltype(function(state));
          static_assert(
              std::is_void_v<Result> || std::same_as<std::decay_t<Result>, bool>,
              "grassmann: a callback must return nothing, or a bool that is true to stop");
          if constexpr (std::is_void_v<Result>) {
            function(state);
            return false;
          } else {
            return function(state);
          }
        }) {}

  [[nodiscard]] bool empty() const { return !stops_; }
  [[nodiscard]] bool stops_at(State const& state) const { return !empty() && stops_(state); }

 private:
  std::function<bool(State const&)> stops_;
};

}  // namespace grassmann
