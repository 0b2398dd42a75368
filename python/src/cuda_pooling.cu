// Pooling and the decompositions on a stream of PyTorch's.
#include <map>
#include <memory>
#include <mutex>

#include "ccnn/backend/cuda/cuda.cuh"
#include "decompositions.hpp"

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
  ccnn::CudaOptions const options{.device = place.first,
                                  .stream = reinterpret_cast<cudaStream_t>(place.second)};
  return {found ? found.mapped().release() : new ccnn::Cuda(options), [place](ccnn::Cuda* backend) {
            std::scoped_lock const returning(shelf().mutex);
            shelf().idle.emplace(place, backend);
          }};
}

}  // namespace

void run_on_cuda(CudaPlace place, Forward const& pass) { run_pass(*borrow_backend(place), pass); }
void run_on_cuda(CudaPlace place, Backward const& pass) { run_pass(*borrow_backend(place), pass); }
void run_on_cuda(CudaPlace place, Decompose const& pass) {
  run_decomposition(*borrow_backend(place), pass);
}
void run_on_cuda(CudaPlace place, Differentiate const& pass) {
  run_decomposition(*borrow_backend(place), pass);
}

void release_cuda_memory() {
  std::scoped_lock const lock(shelf().mutex);
  for (auto const& [place, backend] : shelf().idle) backend->release_memory();
}

}  // namespace binding
