// The GPU backend on a machine with no GPU: the same DeviceBackend and the same kernels, over a
// vendor layer of plain loops that follows the vendors' documented conventions and limits.
//
// It runs the teams, and the items of each phase, forwards, backwards and shuffled, so a missing
// barrier changes the result. New memory is NaN, and host access to it through a view is refused.
// It does not run block_team.cuh or NVIDIA's libraries. Nor can it see memory that is read between
// phases, a raw host pointer that is given to a kernel, or host code that reads through data().
#pragma once

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "ccnn/backend/cuda/detail/conv_block.hpp"
#include "ccnn/backend/reference/detail/jacobi.hpp"
#include "support/checking_team.hpp"

namespace ccnn::testing {

struct CheckingSpace {
  static inline thread_local bool in_kernel = false;

  static void check_access() {
    detail::require(in_kernel, "host code touched an element in device memory; use download()");
  }
};

/// What a GPU would have been asked for.
struct Counts {
  Index launches = 0;  ///< Of the library's own kernels.
  Index products = 0;  ///< Calls of cuBLAS.
  Index solves = 0;    ///< Calls of cuSOLVER and CUB.
  Index waits = 0;
  Index copied_bytes = 0;
  Index peak_bytes = 0;
  Index narrow_launches = 0;    ///< Of under 100 blocks, which leave part of a GPU idle.
  Index most_narrow_items = 0;  ///< The most that the phases of one of those went through.
};

struct CheckingOptions {
  Order order = Order::shuffled;
  bool fused_kernels = true;
  bool recycle_workspace = false;
  Index shared_memory = Index{226} * 1024;  ///< An H100's.
  Index device_memory = Index{4} << 30;
  int failing_matrix = -1;  ///< The eigensolver sets the info of this one.
  Index eigen_work = 64;    ///< The bytes that the eigensolver wants for each matrix.
  /// Skips the products and the launches that are not narrow, so that a ResNet can be counted.
  bool only_counts = false;
  bool tf32 = false;  ///< Rounds nothing.
};

class CheckingVendor {
 public:
  using Space = CheckingSpace;
  using Options = CheckingOptions;
  static constexpr std::string_view name = "checking";

  explicit CheckingVendor(Options const& options) : options_(options), scheduler_(options.order) {}

  [[nodiscard]] Index shared_memory_limit() const { return options_.shared_memory; }
  [[nodiscard]] Index launches() const { return counts_.launches; }
  [[nodiscard]] Index held_bytes() const { return *held_bytes_; }

  /// The counts since the last call.
  Counts take_counts() { return std::exchange(counts_, {.peak_bytes = held_bytes()}); }

  void synchronise() { ++counts_.waits; }
  static void trim_pool() {}

  [[nodiscard]] Allocation allocate(Index bytes) {
    detail::require<BackendError>(bytes <= options_.device_memory,
                                  "out of device memory: could not allocate ", bytes, " bytes");
    Allocation const memory = options_.only_counts ? untouched_zeros(bytes) : poisoned(bytes);
    live()[memory.get()] = bytes;
    counts_.peak_bytes = std::max(counts_.peak_bytes, *held_bytes_ += bytes);
    return {memory.get(), [memory, bytes, held = held_bytes_](std::byte* start) {
              live().erase(start);
              *held -= bytes;
            }};
  }

  void upload(void* target, void const* source, Index bytes) {
    copy(target, source, bytes, target, source);
  }
  void download(void* target, void const* source, Index bytes) {
    copy(target, source, bytes, source, target);
  }

  struct UploadLane {
    Allocation pinned;

    [[nodiscard]] std::byte* host() const { return pinned.get(); }
    static void reclaim() {}
    void send(std::byte* target, Index bytes) const { std::copy_n(host(), bytes, target); }
  };
  static UploadLane upload_lane(Index bytes) { return {poisoned(bytes)}; }

  template <class Kernel>
  void launch(Teams teams, Kernel const& kernel) {
    static_assert(sizeof(Kernel) <= 4096, "a launch's arguments are limited to 4 KiB");
    expect(0 < teams.count && teams.count <= INT_MAX, "the grid's size");
    expect(0 < teams.workers && teams.workers <= 1024 && teams.workers % detail::warp_size == 0,
           "the block's size");
    expect(0 <= teams.shared_bytes && teams.shared_bytes <= shared_memory_limit(),
           "the shared memory's size");
    ++counts_.launches;
    bool const narrow = teams.count < 100;
    if (options_.only_counts && !narrow) return;
    Index const items_before = scheduler_.items();
    struct InKernel {
      InKernel() { Space::in_kernel = true; }
      ~InKernel() { Space::in_kernel = false; }
    } const in_kernel;
    scheduler_.run(teams.count, [&](Index index) {
      Allocation const shared = teams.shared_bytes > 0 ? poisoned(teams.shared_bytes) : nullptr;
      CheckingTeam team(index, shared.get(), scheduler_);
      kernel(team);
    });
    if (!narrow) return;
    ++counts_.narrow_launches;
    counts_.most_narrow_items =
        std::max(counts_.most_narrow_items, scheduler_.items() - items_before);
  }

  template <Real T>
  void gemm(detail::GemmCall<T> const& call) {
    auto const a = operand(call.a.data, call.a.transposed, call.m, call.k, call.a.leading,
                           call.a.stride, call.batch);
    auto const b = operand(call.b.data, call.b.transposed, call.k, call.n, call.b.leading,
                           call.b.stride, call.batch);
    auto const c =
        operand(call.c, false, call.m, call.n, call.c_leading, call.c_stride, call.batch);
    ++counts_.products;
    if (options_.only_counts) return;
    for (int n = 0; n < call.batch; ++n) {
      for (int j = 0; j < call.n; ++j) {
        for (int i = 0; i < call.m; ++i) {
          double sum = 0;
          for (int k = 0; k < call.k; ++k) sum += double{a(n, i, k)} * b(n, k, j);
          c(n, i, j) =
              static_cast<T>(call.alpha * sum + (call.beta == 0 ? 0 : call.beta * c(n, i, j)));
        }
      }
    }
  }

  template <Real T>
  [[nodiscard]] std::size_t eigen_work_bytes(detail::EigenCall<T> const& call) const {
    return static_cast<std::size_t>(call.batch * options_.eigen_work);
  }

  template <Real T>
  void eigen(detail::EigenCall<T> const& call, auto const& work_area) {
    ++counts_.solves;
    Index const area = Index{call.side} * call.side;
    expect(0 < call.batch && call.batch <= 32000 && call.batch * area * Index{sizeof(T)} <= INT_MAX,
           "the batch's size");
    expect(on_device(work_area(eigen_work_bytes(call)), call.batch * options_.eigen_work) &&
               on_device(call.info, call.batch * Index{sizeof(int)}),
           "the work area or info");
    if (options_.only_counts) return;
    auto const matrices =
        operand(call.matrices, false, call.side, call.side, call.side, area, call.batch);
    auto const values = operand(call.values, false, call.side, 1, call.side, call.side, call.batch);
    Tensor<T, 1> falling(Shape{call.side});
    Tensor<T, 2> vectors({call.side, call.side});
    for (int n = 0; n < call.batch; ++n) {
      detail::jacobi_eigenpairs<T>(matrices[n].transposed(), falling, vectors);
      expect(detail::is_finite(falling(0)) && (falling(0) != 0 || falling(call.side - 1) != 0),
             "a matrix of zeros or with NaN");
      call.info[n] = n == options_.failing_matrix ? 1 : 0;
      for (int j = 0; j < call.side; ++j) {
        values(n, j, 0) = falling(call.side - 1 - j);
        T const arbitrary_sign = (n + j) % 2 == 0 ? 1 : -1;
        for (int i = 0; i < call.side; ++i)
          matrices(n, i, j) = arbitrary_sign * vectors(i, call.side - 1 - j);
      }
    }
  }

  void sort(detail::SortCall const& call, auto const& work_area) {
    ++counts_.solves;
    Index const bytes = call.count * Index{sizeof(std::int32_t)};
    expect(on_device(work_area(64), 64) && on_device(call.keys, bytes) &&
               on_device(call.sorted_values, bytes),
           "an array");
    expect(call.keys != call.sorted_keys && call.values != call.sorted_values, "sorting in place");
    std::vector<int> order(static_cast<std::size_t>(call.count));
    std::iota(order.begin(), order.end(), 0);
    auto const digit = [&](int i) { return call.keys[i] % (std::uint64_t{1} << call.bits); };
    std::stable_sort(order.begin(), order.end(), [&](int i, int j) { return digit(i) < digit(j); });
    for (int position = 0; int const i : order) {
      call.sorted_keys[position] = call.keys[i];
      call.sorted_values[position++] = call.values[i];
    }
  }

 private:
  static void expect(bool holds, char const* what) {
    detail::require<BackendError>(holds, "a GPU would refuse ", what);
  }

  /// All bits set is NaN in both precisions, and −1 as an index.
  static Allocation poisoned(Index bytes) {
    Allocation memory = detail::allocate_on_host(bytes);
    std::memset(memory.get(), 0xff, static_cast<std::size_t>(bytes));
    return memory;
  }

  static Allocation untouched_zeros(Index bytes) {
    void* const memory = std::calloc(static_cast<std::size_t>(bytes) + 1, 1);
    return {static_cast<std::byte*>(memory), [](std::byte* start) { std::free(start); }};
  }

  static std::map<std::byte const*, Index>& live() {
    static std::map<std::byte const*, Index> allocations;
    return allocations;
  }

  static bool on_device(void const* pointer, Index bytes) {
    auto const* const start = static_cast<std::byte const*>(pointer);
    auto next = live().upper_bound(start);
    if (next == live().begin()) return false;
    --next;
    return start + bytes <= next->first + next->second;
  }

  void copy(void* target, void const* source, Index bytes, void const* device, void const* host) {
    expect(on_device(device, bytes) && !on_device(host, 1), "a copy's direction or size");
    std::memcpy(target, source, static_cast<std::size_t>(bytes));
    counts_.copied_bytes += bytes;
    synchronise();
  }

  /// op(X) as (batch, rows, columns), where X is column-major.
  template <class T>
  static View<T, 3> operand(T* data, bool transposed, int rows, int columns, int leading,
                            Index stride, int batch) {
    if (transposed) std::swap(rows, columns);
    expect(leading >= std::max(1, rows), "a leading dimension");
    Index const reach = (batch - 1) * stride + Index{columns - 1} * leading + rows;
    expect(on_device(data, reach * Index{sizeof(T)}), "a matrix outside device memory");
    View<T, 3> const stored(data, {batch, rows, columns}, {stride, 1, leading});
    return transposed ? stored.transposed() : stored;
  }

  Options options_;
  Scheduler scheduler_;
  Counts counts_;
  std::shared_ptr<Index> held_bytes_ = std::make_shared<Index>(0);
};

using Checking = DeviceBackend<CheckingVendor>;

static_assert(Backend<Checking>);

}  // namespace ccnn::testing
