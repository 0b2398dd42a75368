// One call of the operator: it pools, and keeps what backward needs. Nothing here knows Python.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "grassmann/grassmann.hpp"

namespace binding {

/// Three axes of float or double, in either kind of memory.
struct Array {
  void* data;
  ccnn::Shape<3> shape;
  ccnn::Shape<3> strides;
};

/// A thread count, or a GPU and a stream.
using Place = std::pair<int, std::uintptr_t>;

class Pooled {
 public:
  virtual ~Pooled() = default;
  virtual void backward(Array const& subspaces_gradient, Array const& maps_gradient) = 0;
  std::vector<grassmann::Status> status;
};

/// The backends that no call is using.
template <ccnn::Backend B>
struct Shelf {
  std::mutex mutex;
  std::multimap<Place, std::unique_ptr<B>> idle;

  static Shelf* instance() {
    static auto* const shelf = new Shelf;  // Never freed: at exit, CUDA may be gone already.
    return shelf;
  }
};

/// Lends out a backend, so that one call's workspace serves the next and threads share none.
template <ccnn::Backend B>
std::shared_ptr<B> borrow_backend(Place place, auto const& make) {
  auto* const shelf = Shelf<B>::instance();
  std::scoped_lock const lock(shelf->mutex);
  auto found = shelf->idle.extract(place);
  return {found ? found.mapped().release() : new B(make()), [shelf, place](B* backend) {
            std::scoped_lock const returning(shelf->mutex);
            shelf->idle.emplace(place, backend);
          }};
}

template <ccnn::Backend B, ccnn::Real T>
class PooledOn final : public Pooled {
 public:
  PooledOn(std::shared_ptr<B> backend, Array const& maps, Array const& subspaces)
      : backend_(std::move(backend)),
        workspace_(*backend_),
        forward_(grassmann::top_subspace(*backend_, view(maps), view(subspaces), workspace_)) {
    status = grassmann::read_status(*backend_, forward_);
  }

  void backward(Array const& subspaces_gradient, Array const& maps_gradient) override {
    std::scoped_lock const lock(mutex_);
    grassmann::top_subspace_backward(*backend_, forward_, view(subspaces_gradient),
                                     view(maps_gradient));
  }

 private:
  static ccnn::Out<B, T, 3> view(Array const& array) {
    return {static_cast<T*>(array.data), array.shape, array.strides};
  }

  std::shared_ptr<B> backend_;
  ccnn::Workspace<B> workspace_;
  grassmann::Decomposition<B, T> forward_;
  std::mutex mutex_;
};

template <ccnn::Backend B>
std::unique_ptr<Pooled> pool(std::shared_ptr<B> backend, bool doubles, Array const& maps,
                             Array const& subspaces) {
  if (doubles) return std::make_unique<PooledOn<B, double>>(std::move(backend), maps, subspaces);
  return std::make_unique<PooledOn<B, float>>(std::move(backend), maps, subspaces);
}

std::unique_ptr<Pooled> pool_on_cuda(Place place, bool doubles, Array const& maps,
                                     Array const& subspaces);
void release_cuda_memory();

}  // namespace binding
