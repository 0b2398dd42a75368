// The primitives of a GPU backend, over a thin vendor layer. This file is plain C++: with another
// vendor layer, the tests run all of it, kernels included, on a machine with no GPU.
#pragma once

#include <climits>
#include <optional>

#include "ccnn/backend/assign.hpp"
#include "ccnn/backend/cuda/detail/kernels.hpp"
#include "ccnn/backend/cuda/detail/vendor_calls.hpp"

namespace ccnn {

/// Its members are the primitives that the concept Backend describes. Use it as Cuda.
template <class Vendor>
class DeviceBackend {
 public:
  using Space = typename Vendor::Space;
  using Options = typename Vendor::Options;
  using Tuning = detail::BlockTuning;
  static constexpr std::string_view name = Vendor::name;

  explicit DeviceBackend(Options const& options = {})
      : vendor_(options),
        arenas_{.recycle = options.recycle_workspace},
        fused_kernels_(options.fused_kernels),
        tf32_(options.tf32) {}

  [[nodiscard]] Vendor& vendor() { return vendor_; }
  [[nodiscard]] bool uses_fused_kernels() const { return fused_kernels_; }
  [[nodiscard]] bool uses_tf32() const { return tf32_; }

  [[nodiscard]] Allocation allocate(Index bytes) { return vendor_.allocate(bytes); }
  [[nodiscard]] ArenaPool& arenas() { return arenas_; }
  [[nodiscard]] Index shared_memory_limit() const { return vendor_.shared_memory_limit(); }
  void synchronise() { vendor_.synchronise(); }

  /// Waits, and gives the driver back the memory that is only kept for the next step.
  void release_memory() {
    detail::free_idle_blocks(arenas_);
    vendor_.trim_pool();
  }

  void upload(void* target, void const* source, Index bytes) {
    if (bytes > 0) vendor_.upload(target, source, bytes);
  }

  void download(void* target, void const* source, Index bytes) {
    if (bytes > 0) vendor_.download(target, source, bytes);
  }

  template <class Kernel>
  void for_each_team(Teams teams, Kernel const& kernel) {
    static_assert(std::is_trivially_copyable_v<Kernel>,
                  "ccnn: a kernel holds only views and values");
    if (teams.count <= 0) return;
    detail::require<BackendError>(teams.count <= INT_MAX, name, ": a launch of ", teams.count,
                                  " teams passes the limit of 2^31 - 1");
    detail::require<BackendError>(
        teams.shared_bytes <= shared_memory_limit(), name, ": a kernel wants ", teams.shared_bytes,
        " bytes of shared memory, and the device has ", shared_memory_limit());
    teams.workers = detail::round_up(std::clamp(teams.workers, 1, detail::most_workers<Kernel>()),
                                     detail::warp_size);
    vendor_.launch(teams, kernel);
  }

  template <class Kernel>
  void for_each(Index rows, Index columns, Kernel const& kernel) {
    using Elements = detail::ElementTeams<Kernel>;
    if (rows * columns <= 0) return;
    for_each_team({detail::divide_up(rows * columns, Elements::elements), Elements::elements},
                  Elements{rows * columns, detail::Divisor(columns), kernel});
  }

  /// A long sum is cut into enough pieces to fill a GPU, even if it is the only one.
  template <class Kernel>
  void reduce(Index outputs, Index terms, Kernel const& kernel) {
    using Sums = detail::SumTeams<Kernel>;
    constexpr Index terms_per_worker = 4;
    constexpr Index long_sum = 1 << 15;
    Index const pieces = terms < long_sum ? 1 : std::clamp<Index>(terms / 4096, 128, 1024);
    auto const workers = static_cast<int>(std::min<Index>(terms / pieces / terms_per_worker, 256));
    if (pieces == 1) return for_each_team({outputs, workers}, Sums{terms, {}, nullptr, kernel});
    Workspace<DeviceBackend> scratch(*this);
    auto* const partial_sums = scratch.template take<detail::SumOf<Kernel>>(outputs, pieces).data();
    for_each_team({outputs * pieces, workers},
                  Sums{terms, detail::Divisor(pieces), partial_sums, kernel});
    for_each_team({outputs}, detail::AddPieces<Kernel>{pieces, partial_sums, kernel});
  }

  template <Real T>
  void matmul(View<T const, 3, Space> a, View<T const, 3, Space> b, View<T, 3, Space> c,
              Product product) {
    detail::require<ShapeError>(
        std::max({c.extent(0), c.extent(1), c.extent(2), a.extent(2)}) <= INT_MAX, name,
        " matmul: extents must be under 2^31, but a has shape ", a.shape(), " and b ", b.shape());
    Workspace<DeviceBackend> scratch(*this);
    auto const c_leading = leading_dimension<T>(c);
    if (c_leading) {
      vendor_.gemm(detail::GemmCall<T>{.m = static_cast<int>(c.extent(1)),
                                       .n = static_cast<int>(c.extent(2)),
                                       .k = static_cast<int>(a.extent(2)),
                                       .batch = static_cast<int>(c.extent(0)),
                                       .alpha = static_cast<T>(product.scale),
                                       .beta = product.accumulate ? T{1} : T{0},
                                       .a = gemm_operand(a, scratch),
                                       .b = gemm_operand(b, scratch),
                                       .c = c.data(),
                                       .c_leading = *c_leading,
                                       .c_stride = c.stride(0),
                                       .tolerates_tf32 = product.tolerates_tf32});
    } else if (leading_dimension<T>(c.transposed())) {
      matmul<T>(b.transposed(), a.transposed(), c.transposed(), product);
    } else {
      auto const dense = scratch.template take<T>(c.shape());
      if (product.accumulate) assign(*this, dense, c);
      matmul<T>(a, b, dense, product);
      assign(*this, c, dense);
    }
  }

  template <Real T>
  void top_eigenpairs(View<T const, 3, Space> matrices, View<T, 2, Space> values,
                      View<T, 3, Space> vectors) {
    Index const side = matrices.extent(1);
    Index const chunk = eigen_chunk<T>(side, matrices.extent(0));
    for (Index first = 0; first < matrices.extent(0); first += chunk) {
      Index const count = std::min(chunk, matrices.extent(0) - first);
      Workspace<DeviceBackend> scratch(*this);
      auto const all_vectors = scratch.template take<T>(count, side, side);
      auto const all_values = scratch.template take<T>(count, side);
      int* const info = scratch.template take<int>(count).data();
      auto* const kinds = scratch.template take<detail::MatrixKind>(count).data();
      for_each_team({count, 256}, detail::ScreenMatrices<Space, T>{matrices.slice(0, first, count),
                                                                   all_vectors, kinds});
      vendor_.eigen(detail::EigenCall<T>{static_cast<int>(side), static_cast<int>(count),
                                         all_vectors.data(), all_values.data(), info},
                    work_area(scratch));
      for_each(count * side, values.extent(1),
               detail::TakeTopEigenpairs<Space, T>{all_vectors, all_values, info, kinds,
                                                   values.slice(0, first, count),
                                                   vectors.slice(0, first, count)});
    }
  }

  /// Few keys are ranked against each other in one launch, and many take a radix sort over just the
  /// bits that a key can have. Thrust's stable_partition would allocate and wait, and CUB's
  /// reverses one side.
  void stable_partition(View<std::int32_t const, 1, Space> keys, View<std::int32_t, 1, Space> order,
                        View<std::int32_t, 1, Space> offsets) {
    auto const count = static_cast<int>(keys.size());
    constexpr int few_keys = 2048;
    if (count <= few_keys) {
      return reduce(count + offsets.size(), count,
                    detail::RankKeys{keys.data(), count, order.data(), offsets.data()});
    }
    Workspace<DeviceBackend> scratch(*this);
    auto* const positions = scratch.template take<std::int32_t>(count).data();
    auto* const sorted_keys = scratch.template take<std::uint32_t>(count).data();
    ccnn::for_each(*this, count, detail::NumberPositions{positions});
    auto const bits =
        static_cast<int>(std::bit_width(static_cast<std::uint64_t>(offsets.size() - 1)));
    vendor_.sort(detail::SortCall{count, bits, reinterpret_cast<std::uint32_t const*>(keys.data()),
                                  sorted_keys, positions, order.data()},
                 work_area(scratch));
    ccnn::for_each(*this, offsets.size(), detail::FindOffsets{sorted_keys, count, offsets.data()});
  }

 private:
  /// How many matrices the eigensolver gets at a time. It indexes a batch with 32 bits, fails on
  /// some tens of thousands, and may want a hundred times their size to work in.
  template <Real T>
  Index eigen_chunk(Index side, Index count) {
    constexpr Index most_matrices = 16384;
    constexpr std::size_t most_work_bytes = std::size_t{1} << 30;
    Index chunk = std::min({count, most_matrices, INT_MAX / (side * side * Index{sizeof(T)})});
    detail::require<ShapeError>(chunk > 0, name, " top_eigenpairs: a matrix of side ", side,
                                " passes the solver's limit of 2 GiB");
    auto const fits = [&] {
      try {
        return vendor_.eigen_work_bytes(detail::EigenCall<T>{
                   static_cast<int>(side), static_cast<int>(chunk), nullptr, nullptr, nullptr}) <=
               most_work_bytes;
      } catch (BackendError const&) {
        return false;  // A size that overflows is an error. Any other comes again with the call.
      }
    };
    while (chunk > 1 && !fits()) chunk = detail::divide_up(chunk, 2);
    return chunk;
  }

  /// The leading dimension of the matrices if they are column-major.
  template <Real T>
  static std::optional<int> leading_dimension(View<T const, 3, Space> matrices) {
    Index const rows = matrices.extent(1);
    Index const leading = matrices.extent(2) == 1 ? rows : matrices.stride(2);
    bool const usable = (rows == 1 || matrices.stride(1) == 1) && rows <= leading &&
                        leading <= INT_MAX && matrices.stride(0) >= 0;
    return usable ? std::optional(static_cast<int>(leading)) : std::nullopt;
  }

  /// The matrices as they are, as the transpose of column-major ones, or failing both as a copy.
  template <Real T>
  auto gemm_operand(View<T const, 3, Space> matrices, Workspace<DeviceBackend>& scratch) ->
      typename detail::GemmCall<T>::Operand {
    for (bool const transposed : {false, true}) {
      if (auto const leading = leading_dimension(transposed ? matrices.transposed() : matrices)) {
        return {matrices.data(), transposed, *leading, matrices.stride(0)};
      }
    }
    auto const dense = scratch.template take<T>(matrices.shape());
    assign(*this, dense, matrices);
    return gemm_operand<T>(dense, scratch);
  }

  /// Lends a vendor call the bytes that it asks for.
  static auto work_area(Workspace<DeviceBackend>& scratch) {
    return [&scratch](std::size_t bytes) -> void* {
      return scratch.template take<std::byte>(std::max<std::size_t>(bytes, 1)).data();
    };
  }

  Vendor vendor_;
  ArenaPool arenas_;
  bool fused_kernels_;
  bool tf32_;
};

}  // namespace ccnn
