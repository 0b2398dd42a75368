// What the paper's t-SNE figure is drawn from: the projection distances between the test images'
// subspaces, and the singular values that pooling leaves out.
#pragma once

#include "ccnn/io/arrays/npy.hpp"
#include "ccnn/train/cached_layers.hpp"
#include "grassmann/manifold/distance.hpp"
#include "grassmann/nn/pooling.hpp"
#include "grassmann/recipes/options.hpp"

namespace grassmann::detail {

/// The distances grow as the square of the images, so it takes at most this many, evenly spaced.
inline constexpr Index most_exported = 4000;

/// Before the training, so that none is lost to an export that cannot be made.
template <Backend B>
void prepare_export(ccnn::Sequential<B> const& pooling, std::filesystem::path const& folder) {
  auto const names = pooling.names();
  require<ccnn::OptionError>(!names.empty() && pooling[names.back()].kind() == "Pooling",
                             "`export_to`: the head's pooling must end in a Pooling layer");
  create_folder(folder);
}

/// `cache` gives the backbone's maps, of shape `map`.
template <Backend B>
void export_subspaces(B& backend, ccnn::CachedLayers<B> const& cache,
                      ccnn::Sequential<B> const& pooling, Shape<4> map, ccnn::Selection const& test,
                      std::filesystem::path const& folder) {
  auto const chosen = evenly_spaced(test, most_exported);
  Index const count = chosen.size();
  Index const channels = pooling.output_shape(map)[2];
  Index const rank = pooling.output_shape(map)[3];
  auto before_pooling = pooling.names();
  before_pooling.pop_back();

  // Each image's subspace, with its singular values as one more row.
  auto const batches = cache.batches_in_order(chosen);
  auto const rows = collect(backend, *batches, [&](auto const& batch, ccnn::Pass<B>& pass) {
    auto maps = batch.images;
    for (auto const& name : before_pooling) maps = pooling[name].forward(maps, pass);
    auto const both = pass.template take<float>(maps.extent(0), channels + 1, rank);
    auto const decomposition =
        top_subspace(backend, detail::as_maps(maps), both.slice(1, 0, channels), pass);
    singular_values(backend, decomposition, both.transposed(0, 1)[channels]);
    return ccnn::download(backend, both.rows());
  });
  if (batches->collective() != nullptr && batches->collective()->index() != 0) return;

  auto const there = ccnn::upload(backend, rows);
  auto const both = there.view().reshaped(count, channels + 1, rank);
  auto const bases = both.slice(1, 0, channels);
  ccnn::TensorOn<B, float, 2> distances(backend, {count, count});
  pairwise_projection_distances(backend, bases, bases, distances.view());
  auto const files = export_files(folder);
  ccnn::NpyWriter<float> of_distances(files[0], {count, count});
  auto const append = [&](ccnn::NpyWriter<float>& file, auto const& matrix) {
    auto const values = ccnn::download(backend, matrix);
    file.append(values.view().flat());
  };
  append(of_distances, distances);
  ccnn::NpyWriter<float> of_values(files[1], {count, rank});
  append(of_values, both.transposed(0, 1)[channels]);
  std::vector<float> const labels(chosen.labels.begin(), chosen.labels.end());
  ccnn::NpyWriter<float> of_labels(files[2], {count});
  of_labels.append(ccnn::view_of(labels));
  ccnn::NpyWriter<float>::commit_together({&of_distances, &of_values, &of_labels});
}

}  // namespace grassmann::detail
