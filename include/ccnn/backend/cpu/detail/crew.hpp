// Threads that help one leader through many short steps. A barrier at each step would wait for
// every thread, which on a busy machine costs a time slice. Here the leader does whatever no helper
// has taken up.
#pragma once

#include <algorithm>
#include <atomic>
#include <optional>
#include <thread>

#include "ccnn/backend/cpu/detail/simd.hpp"
#include "ccnn/core/detail/function_ref.hpp"

namespace ccnn::detail::inline CCNN_ISA {

class Crew {
 public:
  static constexpr int most_parts = 16;

  explicit Crew(int threads = 1) : threads_(std::clamp(threads, 1, most_parts)) {}

  [[nodiscard]] int threads() const { return threads_; }

  /// The leader calls body(part) for each part, or has a helper call it. Thread t has the first
  /// claim on the parts t, t + threads, …, so that their data stays in its cache.
  void share(int parts, auto const& body) {
    if (threads_ == 1 || parts == 1) {
      for (int part = 0; part < parts; ++part) body(part);
      return;
    }
    for (int part = 0; part < parts; ++part) {
      slots_[part].body.emplace(body);
      slots_[part].state.store(State::open, std::memory_order_release);
    }
    for (int part = 0; part < parts; part += threads_) try_to_do(part);
    for (int part = parts - 1; part >= 0; --part) try_to_do(part);
    for (int part = 0; part < parts; ++part)
      spin_until([&] { return slots_[part].state.load(std::memory_order_acquire) == State::done; });
  }

  /// Thread 0 runs lead(), and the others help until it returns. If it threw, they would wait
  /// forever.
  void join(int thread, auto const& lead) noexcept {
    if (thread == 0) {
      lead();
      return dismissed_.store(true, std::memory_order_relaxed);
    }
    spin_until([&] {
      for (int part = thread; part < most_parts; part += threads_) try_to_do(part);
      return dismissed_.load(std::memory_order_relaxed);
    });
  }

 private:
  enum class State { done, open, taken };

  struct alignas(64) Slot {
    std::atomic<State> state = State::done;
    std::optional<FunctionRef<int>> body;
  };

  void try_to_do(int part) {
    Slot& slot = slots_[part];
    State expected = State::open;
    if (slot.state.load(std::memory_order_relaxed) != expected ||
        !slot.state.compare_exchange_strong(expected, State::taken, std::memory_order_acquire))
      return;
    (*slot.body)(part);
    slot.state.store(State::done, std::memory_order_release);
  }

  static void spin_until(auto const& is_over) {
    constexpr unsigned spins_between_yields = 4096;
    for (unsigned spins = 1; !is_over(); ++spins) {
      if (spins % spins_between_yields == 0) std::this_thread::yield();
    }
  }

  Slot slots_[most_parts];
  int threads_;
  std::atomic<bool> dismissed_ = false;
};

}  // namespace ccnn::detail::inline CCNN_ISA
