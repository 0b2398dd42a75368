// Whether a training step will fit in the host's memory, from trials on a few of its images.
#pragma once

#include "ccnn/io/files/detail/memory_limit.hpp"
#include "ccnn/train/stage.hpp"

namespace ccnn::detail {

/// The workspace of a forward and a backward pass over the batch's first images.
template <Backend B>
double step_bytes(B& backend, Layer<B>& network, Loss<B> const& loss, Batch<B, float> const& batch,
                  Index count) {
  Pass<B> pass(backend, {.samples = count,
                         .training = true,
                         .step = batch.step,
                         .ids = batch.ids.empty() ? batch.ids : batch.ids.slice(0, 0, count)});
  auto const scores = network.forward(batch.images.slice(0, 0, count), pass);
  network.backward(loss(scores, batch.labels.slice(0, 0, count), pass), pass);
  return static_cast<double>(WorkspaceInternals::extent(pass));
}

/// The network is left as it was, with no gradients. A GPU refuses for itself what it cannot hold.
template <Backend B>
void require_memory_for_step(B& backend, Layer<B>& network, Loss<B> const& loss,
                             Batch<B, float> const& batch) {
  if constexpr (std::same_as<typename B::Space, Host>) {
    constexpr double most_growth = 1024;  // ResNet-50 keeps about 140 times its input.
    double const limit = memory_limit();
    Index const images = batch.images.extent(0);
    if (images < 8 ||
        most_growth * sizeof(float) * static_cast<double>(batch.images.size()) < limit)
      return;
    double const held = resident_bytes();
    std::vector<Tensor<float, 3>> before;  // A training pass moves the running statistics.
    auto const parameters = network.parameters();
    for (auto const& parameter : parameters) before.push_back(download(backend, parameter.value));

    // Only once the trials are large has the scratch memory stopped growing with them.
    Index count = 1;
    double bytes = step_bytes(backend, network, loss, batch, count);
    double per_image = 0;
    do {
      double const with_half =
          std::exchange(bytes, step_bytes(backend, network, loss, batch, 2 * count));
      per_image = (bytes - with_half) / static_cast<double>(count);
      count *= 2;
    } while (bytes < limit / 16 && 8 * count <= images);

    for (auto value = before.begin(); auto const& parameter : parameters)
      upload(backend, *value++, parameter.value);
    zero_gradients(backend, parameters);
    require_memory(held + bytes + per_image * static_cast<double>(images - count),
                   text("a step on ", images, " images"), "lower `batch` or `size`");
  }
}

}  // namespace ccnn::detail
