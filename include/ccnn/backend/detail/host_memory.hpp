// The primitives that all backends in ordinary memory have in common.
#pragma once

#include <numeric>

#include "ccnn/backend/concept.hpp"

namespace ccnn::detail {

class HostBackend {
 public:
  using Space = Host;

  [[nodiscard]] static Allocation allocate(Index bytes) { return allocate_on_host(bytes); }
  [[nodiscard]] ArenaPool& arenas() { return arenas_; }
  [[nodiscard]] static Index shared_memory_limit() { return Index{1} << 40; }
  static void synchronise() {}

  static void upload(void* target, void const* source, Index bytes) {
    if (bytes > 0) std::memcpy(target, source, static_cast<std::size_t>(bytes));
  }

  static void download(void* target, void const* source, Index bytes) {
    upload(target, source, bytes);
  }

  /// A counting sort.
  static void stable_partition(View<std::int32_t const, 1> keys, View<std::int32_t, 1> order,
                               View<std::int32_t, 1> offsets) {
    std::int32_t* const ends = offsets.data();
    std::fill_n(ends, offsets.size(), 0);
    for (Index i = 0; i < keys.size(); ++i) {
      require(0 <= keys(i) && keys(i) < offsets.size() - 1, "stable_partition: key ", i, " is ",
              keys(i), ", outside 0 to ", offsets.size() - 2);
      ++ends[keys(i)];
    }
    std::partial_sum(ends, ends + offsets.size(), ends);
    for (Index i = keys.size() - 1; i >= 0; --i)
      order(--ends[keys(i)]) = static_cast<std::int32_t>(i);
  }

 protected:
  explicit HostBackend(bool recycle_workspace) : arenas_{.recycle = recycle_workspace} {
    refuse_finite_math();
  }

 private:
  ArenaPool arenas_;
};

}  // namespace ccnn::detail
