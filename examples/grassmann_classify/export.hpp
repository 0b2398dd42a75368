// What the paper's t-SNE figure is drawn from: the projection distances between the test images'
// subspaces, and the singular values that pooling leaves out.
#pragma once

#include "grassmann_classify/cached_stages.hpp"
#include "grassmann_classify/heads.hpp"

namespace examples {

/// The distances grow as the square of the images, so it takes at most this many, evenly spaced.
inline constexpr Index most_exported = 4000;

/// `stages` has the backbone frozen, and nothing else.
template <ccnn::Backend B>
void export_subspaces(B& backend, CachedStages<B> const& stages, Head<B> const& head,
                      ccnn::Selection const& test, std::filesystem::path const& folder) {
  Index const count = std::min(test.size(), most_exported);
  std::vector<Index> positions;
  positions.reserve(static_cast<std::size_t>(count));
  for (Index i = 0; i < count; ++i) positions.push_back(i * test.size() / count);
  auto const chosen = test.select(positions);

  // Each image's subspace, with its singular values as one more row.
  auto const reduce = stages.rest("pooling");
  auto const& pooling = static_cast<ccnn::Sequential<B> const&>(reduce["pooling"]);
  auto loader = stages.stream_for_inference(chosen);
  auto const rows = ccnn::collect(backend, loader, [&](auto const& batch, ccnn::Pass<B>& pass) {
    auto const maps = pooling.names().front() == "reduce"
                          ? pooling["reduce"].forward(batch.images, pass)
                          : batch.images;
    auto const both = pass.template take<float>(maps.extent(0), head.channels + 1, head.rank);
    auto const decomposition = grassmann::top_subspace(backend, grassmann::as_maps(maps),
                                                       both.slice(1, 0, head.channels), pass);
    grassmann::singular_values(backend, decomposition, both.transposed(0, 1)[head.channels]);
    return both;
  });
  if (!is_first_process()) return;

  auto const there = ccnn::upload(backend, rows);
  auto const both = there.view().reshaped(count, head.channels + 1, head.rank);
  auto const bases = both.slice(1, 0, head.channels);
  ccnn::TensorOn<B, float, 2> distances(backend, {count, count});
  grassmann::pairwise_projection_distances(backend, bases, bases, distances.view());
  auto const write = [&](char const* name, auto const& values, std::vector<Index> const& shape) {
    ccnn::write_npy<float>(folder / name, ccnn::view_of(values).flat(), shape);
  };
  auto const on_host = [&](auto const& array) {
    auto const values = ccnn::download(backend, array);
    return std::vector<float>(values.data(), values.data() + values.size());
  };
  create_directories(folder);
  write("distances.npy", on_host(distances), {count, count});
  write("singular_values.npy", on_host(both.transposed(0, 1)[head.channels]), {count, head.rank});
  write("labels.npy", std::vector<float>(chosen.labels.begin(), chosen.labels.end()), {count});
}

}  // namespace examples
