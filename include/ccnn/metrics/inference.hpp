// Runs a model over the batches of an epoch.
#pragma once

#include "ccnn/data/batches.hpp"
#include "ccnn/nn/layer.hpp"

namespace ccnn {

namespace detail {

/// Calls visit(batch, pass) in inference on each batch of one epoch. The weights must stand still,
/// since the convolutions pack their filters once, into `kept` if it is given.
template <Backend B, Real T>
void for_each_batch(B& backend, Batches<B, T>& loader,
                    std::type_identity_t<std::function<void(Batch<B, T>, Pass<B>&)>> const& visit,
                    std::type_identity_t<KeptFilters<B>>* kept = nullptr) {
  KeptFilters<B> own;
  if (kept == nullptr && loader.steps_per_epoch() > 1) kept = &own;
  for (Index step = 0; step < loader.steps_per_epoch(); ++step) {
    auto const batch = loader.batch(step);
    auto pass = inference_pass(backend, batch);
    KeepingFilters<B> const keeping(pass, kept);
    visit(batch, pass);
    pass.check();
  }
}

/// compute(batch, pass) gives a row for each sample, on the host. Processes divide the work, and
/// each gets all the rows, in the epoch's order.
template <Backend B, Real T>
Tensor<T, 2> collect(
    B& backend, Batches<B, T>& loader,
    std::type_identity_t<std::function<Tensor<T, 2>(Batch<B, T>, Pass<B>&)>> const& compute) {
  Tensor<T, 2> all;
  for_each_batch(backend, loader, [&](Batch<B, T> const& batch, Pass<B>& pass) {
    auto const rows = compute(batch, pass);
    if (batch.step == 0) all = Tensor<T, 2>({loader.size(), rows.extent(1)});
    std::copy_n(rows.data(), rows.size(),
                all.data() + loader.share(batch.step).first * all.extent(1));
  });
  if (loader.collective() == nullptr) return all;
  auto there = upload(backend, all);  // Other processes' rows are zero.
  loader.collective()->sum(backend, there.view().flat());
  return download(backend, there);
}

/// Makes each value of `mean` the mean of itself and of the other's.
template <Real T>
void average_into(Tensor<T, 2>& mean, Tensor<T, 2> const& other) {
  for (Index i = 0; i < mean.size(); ++i) mean.data()[i] = (mean.data()[i] + other.data()[i]) / 2;
}

template <Backend B, Real T>
Tensor<T, 2> mean_output(Layer<B, T> const& model, Batch<B, T> const& batch, Pass<B>& pass,
                         Batches<B, T>* mirrored) {
  auto const output_for = [&](In<B, T, 4> images) {
    return download(pass.backend(), model.forward(images, pass).rows());
  };
  auto output = output_for(batch.images);
  if (mirrored != nullptr) average_into(output, output_for(mirrored->batch(batch.step).images));
  return output;
}

}  // namespace detail

/// The model's output for each sample, as a row. With `mirrored`, which has the same samples, it is
/// the mean over both.
template <Backend B, Real T>
[[nodiscard]] Tensor<T, 2> outputs_of(B& backend, Layer<B, T> const& model, Batches<B, T>& loader,
                                      std::type_identity_t<Batches<B, T>>* mirrored = nullptr) {
  return detail::collect(backend, loader, [&](Batch<B, T> const& batch, Pass<B>& pass) {
    return detail::mean_output(model, batch, pass, mirrored);
  });
}

}  // namespace ccnn
