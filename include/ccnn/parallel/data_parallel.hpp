// Data-parallel training. Give a collective to the loader, and nothing else in the loop changes:
//
//   ccnn::Mpi mpi;
//   auto const processes = ccnn::make_collective(backend, mpi);
//   ccnn::Loader<Backend> loader(backend, set, {.batch = 1000, .shuffle = true}, processes.get());
#pragma once

#include "ccnn/backend/collective.hpp"
#include "ccnn/parallel/mpi.hpp"

#if defined(__CUDACC__) && defined(CCNN_WITH_NCCL)
#include "ccnn/parallel/nccl.cuh"
#endif

namespace ccnn {

namespace detail {

/// A device's values go through host memory.
template <Backend B>
class MpiCollective final : public Collective<B> {
 public:
  explicit MpiCollective(Mpi const& mpi) : mpi_(mpi) {}

  [[nodiscard]] int index() const override { return mpi_.index(); }
  [[nodiscard]] int count() const override { return mpi_.count(); }
  void sum(B& backend, Out<B, float, 1> values) override { add_up(backend, values, floats_); }
  void sum(B& backend, Out<B, double, 1> values) override { add_up(backend, values, doubles_); }

 private:
  template <Real T>
  void add_up(B& backend, Out<B, T, 1> values, std::vector<T>& staged) {
    auto const size = static_cast<std::size_t>(values.size());
    if constexpr (std::same_as<typename B::Space, Host>) {
      mpi_.sum(std::span(values.flat().data(), size));
    } else {
      staged.resize(size);
      backend.download(staged.data(), values.flat().data(), values.size() * Index{sizeof(T)});
      mpi_.sum(std::span(staged));
      upload(backend, view_of(staged), values);
    }
  }

  Mpi const& mpi_;
  std::vector<float> floats_;
  std::vector<double> doubles_;
};

}  // namespace detail

/// Null where there is one process. With CCNN_WITH_NCCL, CUDA's sums go through NCCL, unless some
/// processes must share a GPU, which NCCL refuses.
template <Backend B>
[[nodiscard]] std::unique_ptr<Collective<B>> make_collective([[maybe_unused]] B& backend,
                                                             Mpi const& mpi) {
  if (mpi.count() == 1) return nullptr;
#if defined(__CUDACC__) && defined(CCNN_WITH_NCCL)
  if constexpr (std::same_as<B, Cuda>) {
    if (NcclCollective::suits(backend, mpi)) return std::make_unique<NcclCollective>(backend, mpi);
  }
#endif
  return std::make_unique<detail::MpiCollective<B>>(mpi);
}

}  // namespace ccnn
