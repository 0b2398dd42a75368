// What a model makes of each image besides its logits, and matching by it to a gallery.
#pragma once

#include "ccnn/backend/reference/reference.hpp"
#include "ccnn/metrics/accuracy.hpp"

namespace ccnn {

namespace detail {

/// Runs the model, and notes in `trace` what it makes of the images.
template <Backend B>
In<B, float, 4> traced_forward(Layer<B> const& model, In<B, float, 4> images, Trace& trace,
                               Pass<B>& pass) {
  pass.record(trace);
  auto const output = model.forward(images, pass);
  if (!trace.embeddings.empty()) return output;
  for (auto const& embed : trace.pooled) trace.embeddings.push_back(embed());
  return output;
}

/// Writes the unit embedding of a sample, and returns its end.
inline float* join_embeddings(Trace const& trace, Index sample, float* target) {
  for (auto const& part : trace.embeddings) {
    float const* const row = part.data() + sample * part.extent(1);
    double const squares = std::inner_product(row, row + part.extent(1), row, 0.0);
    double const scale =
        squares > 0 ? 1 / std::sqrt(squares * static_cast<double>(trace.embeddings.size())) : 0;
    for (Index i = 0; i < part.extent(1); ++i) *target++ = static_cast<float>(scale * row[i]);
  }
  return target;
}

inline Index embedding_length(Trace const& trace) {
  Index length = 0;
  for (auto const& part : trace.embeddings) length += part.extent(1);
  return length;
}

/// Rows of any strides, in the backend's memory.
template <Backend B>
TensorOn<B, float, 2> upload_rows(B& backend, View<float const, 2> rows) {
  if (rows.is_dense()) return upload(backend, rows);
  Reference host;
  auto const dense = detail::evaluate(host, rows);
  return upload(backend, dense);
}

}  // namespace detail

struct Match {
  Index row = 0;  ///< In the gallery.
  float cosine = -1;
};

/// The row of the gallery (m, length) with the largest cosine to each of the probes (n, length).
/// Both are on the host, and hold unit rows.
template <Backend B>
[[nodiscard]] std::vector<Match> match_to_gallery(B& backend, View<float const, 2> probes,
                                                  View<float const, 2> gallery) {
  detail::require<ShapeError>(!gallery.empty() && probes.extent(1) == gallery.extent(1),
                              "match_to_gallery: cannot match probes of shape ", probes.shape(),
                              " to a gallery of shape ", gallery.shape());
  constexpr Index block = 256;  // Of probes, so that the cosines' memory does not grow with them.
  auto const known = detail::upload_rows(backend, gallery);
  std::vector<Match> matches;
  for (Index first = 0; first < probes.extent(0); first += block) {
    auto const some = detail::upload_rows(
        backend, probes.slice(0, first, std::min(block, probes.extent(0) - first)));
    Workspace scratch(backend);
    auto const products = scratch.template take<float>(some.extent(0), known.extent(0));
    matmul(backend, some, known.view().transposed(), products);
    auto const cosines = download(backend, products);
    for (Index n = 0; Index const row : best_labels(cosines))
      matches.push_back({row, cosines(n++, row)});
  }
  return matches;
}

/// The same on the Reference backend, which suits a small gallery.
[[nodiscard]] inline std::vector<Match> match_to_gallery(View<float const, 2> probes,
                                                         View<float const, 2> gallery) {
  Reference backend;
  return match_to_gallery(backend, probes, gallery);
}

}  // namespace ccnn
