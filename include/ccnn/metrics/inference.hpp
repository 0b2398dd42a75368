// Runs a computation over all the samples of a loader, and gathers its results on the host.
#pragma once

#include <type_traits>

#include "ccnn/data/batches.hpp"

namespace ccnn {

/// Calls compute(batch, pass) in inference on each batch of one epoch. It returns a view with a row
/// for each sample. Processes divide the work, and each gets all the rows, in the epoch's order.
template <Backend B, Real T, class Compute>
[[nodiscard]] Tensor<T, 2> collect(B& backend, Batches<B, T>& loader, Compute const& compute) {
  Tensor<T, 2> all;
  for (Index step = 0; step < loader.steps_per_epoch(); ++step) {
    auto const batch = loader.batch(step);
    auto pass = inference_pass(backend, batch);
    auto const rows = compute(batch, pass).rows();
    if (step == 0) all = Tensor<T, 2>({loader.size(), rows.extent(1)});
    auto const converted = pass.template take<T>(Shape{batch.images.extent(0), all.extent(1)});
    assign(backend, converted, rows);
    backend.download(all.data() + loader.share(step).first * all.extent(1), converted.data(),
                     converted.size() * Index{sizeof(T)});
    pass.check();
  }
  if (loader.collective() == nullptr) return all;
  auto there = upload(backend, all);  // Other processes' rows are zero.
  loader.collective()->sum(backend, there.view().flat());
  return download(backend, there);
}

}  // namespace ccnn
