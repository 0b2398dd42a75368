// The passes on a stream of PyTorch's.
#include <map>
#include <memory>
#include <mutex>

#include "ccnn/backend/cuda/cuda.cuh"
#include "decompositions.hpp"
#include "optimisers.hpp"
#include "pooling.hpp"

namespace binding {
namespace {

/// The backends that no call is using. One call's workspace serves the next on the same stream, and
/// threads share none.
struct Shelf {
  std::mutex mutex;
  std::multimap<CudaPlace, std::unique_ptr<ccnn::Cuda>> idle;
};

Shelf& shelf() {
  static auto* const shelf = new Shelf;  // Never freed: at exit, CUDA may be gone already.
  return *shelf;
}

std::shared_ptr<ccnn::Cuda> borrow_backend(CudaPlace place) {
  std::scoped_lock const lock(shelf().mutex);
  auto found = shelf().idle.extract(place);
  ccnn::CudaOptions const options{
      .device = place.first,
      .stream = reinterpret_cast<cudaStream_t>(place.second),
      .allocate = [place](ccnn::Index bytes) { return allocate_in_pytorch(place, bytes); }};
  return {found ? found.mapped().release() : new ccnn::Cuda(options), [place](ccnn::Cuda* backend) {
            std::scoped_lock const returning(shelf().mutex);
            shelf().idle.emplace(place, backend);
          }};
}

}  // namespace

template <class Pass>
void run_on_cuda(CudaPlace place, Pass const& pass) {
  run_pass(*borrow_backend(place), pass);
}

template void run_on_cuda(CudaPlace, Forward const&);
template void run_on_cuda(CudaPlace, Backward const&);
template void run_on_cuda(CudaPlace, Decompose const&);
template void run_on_cuda(CudaPlace, Differentiate const&);
template void run_on_cuda(CudaPlace, Evaluate const&);
template void run_on_cuda(CudaPlace, PullBack const&);
template void run_on_cuda(CudaPlace, Update const&);

void release_cuda_memory() {
  std::scoped_lock const lock(shelf().mutex);
  for (auto const& [place, backend] : shelf().idle) backend->release_memory();
}

}  // namespace binding
