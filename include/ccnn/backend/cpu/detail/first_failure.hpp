// Carries an exception out of threads, which it must not leave. Of several, it keeps the one that a
// single thread would have met, so an error does not depend on the timing.
#pragma once

#include <exception>
#include <mutex>

#include "ccnn/core/shape.hpp"

namespace ccnn::detail {

class FirstFailure {
 public:
  /// `place` is the work's position in the whole job.
  void attempt(Index place, auto const& work) {
    try {
      work();
    } catch (...) {
      std::scoped_lock const lock(guard_);
      if (failure_ && place_ < place) return;
      failure_ = std::current_exception();
      place_ = place;
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::exception_ptr failure_;
  Index place_ = 0;
  std::mutex guard_;
};

}  // namespace ccnn::detail
