// Memory that a reader's thread fills on the host, and that a backend then computes on.
#pragma once

#include "ccnn/backend/concept.hpp"
#include "ccnn/backend/detail/host_memory.hpp"

namespace ccnn::detail {

/// The calls come in this order, for each filling:
///
///   reclaim()       the backend's thread: the work queued so far is the last to read the memory
///   send(bytes)     the reader's thread, once host() is filled
///   receive(bytes)  the backend's thread, once send() has returned: the bytes, for the backend
template <Backend B>
class Staging {
  static constexpr bool on_host = std::same_as<typename B::Space, Host>;

 public:
  Staging(B& backend, Index bytes)
      : backend_(backend),
        there_(backend.allocate(bytes)),
        here_(on_host ? there_ : detail::allocate_on_host(bytes)) {}

  [[nodiscard]] std::byte* host() const { return here_.get(); }
  static void reclaim() {}
  static void send(Index /*bytes*/) {}

  [[nodiscard]] std::byte* receive(Index bytes) const {
    if constexpr (!on_host) backend_.upload(there_.get(), host(), bytes);
    return there_.get();
  }

 private:
  B& backend_;
  Allocation there_;
  Allocation here_;
};

/// A GPU's bytes go up from the reader's thread, while it computes on the last ones.
template <Backend B>
  requires requires(B& backend) { backend.vendor().upload_lane(Index{}); }
class Staging<B> {
 public:
  Staging(B& backend, Index bytes)
      : there_(backend.allocate(bytes)), lane_(backend.vendor().upload_lane(bytes)) {}

  [[nodiscard]] std::byte* host() const { return lane_.host(); }
  void reclaim() const { lane_.reclaim(); }
  void send(Index bytes) const { lane_.send(there_.get(), bytes); }
  [[nodiscard]] std::byte* receive(Index /*bytes*/) const { return there_.get(); }

 private:
  Allocation there_;
  decltype(std::declval<B&>().vendor().upload_lane(0)) lane_;
};

}  // namespace ccnn::detail
