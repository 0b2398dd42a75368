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

/// What describe() gives. Each has a row for each sample.
struct Description {
  Tensor<float, 2> logits;
  /// Of unit length. A forest's are joined, so that a dot product is the trees' mean cosine.
  Tensor<float, 2> embeddings;
  Tensor<float, 2> leaves;       ///< A column for each time that a layer routed the sample.
  Tensor<float, 2> gate_share;   ///< For each gated convolution, the fraction of its filters on.
  std::vector<Guess> guesses{};  ///< From the logits.
};

/// Runs the model over an epoch. Without `keeps_logits` the logits have no columns, which saves
/// memory.
template <Backend B>
[[nodiscard]] Description describe(B& backend, Layer<B> const& model, Batches<B>& loader,
                                   bool keeps_logits = true) {
  Index widths[4]{};
  auto const table = detail::collect(backend, loader, [&](Batch<B> const& batch, Pass<B>& pass) {
    Trace trace;
    auto const logits =
        download(backend, detail::traced_forward(model, batch.images, trace, pass).rows());
    widths[0] = keeps_logits ? logits.extent(1) : 0;
    widths[1] = detail::embedding_length(trace);
    widths[2] = std::ssize(trace.leaves);
    widths[3] = std::ssize(trace.gates);
    Tensor<float, 2> notes(
        {logits.extent(0), std::accumulate(widths, widths + 4, detail::guess_width)});
    for (Index n = 0; n < notes.extent(0); ++n) {
      float* next = detail::write_guess(logits.view()[n], &notes(n, 0));
      next = detail::join_embeddings(trace, n, std::copy_n(&logits(n, 0), widths[0], next));
      for (auto const& leaves : trace.leaves) *next++ = static_cast<float>(leaves(n));
      for (auto const& gates : trace.gates) {
        *next++ = std::accumulate(&gates(n, 0), &gates(n, 0) + gates.extent(1), 0.0F) /
                  static_cast<float>(gates.extent(1));
      }
    }
    return notes;
  });
  Description found;
  found.guesses = detail::read_guesses(table);
  Index first = detail::guess_width;
  Index const* width = widths;
  for (auto* const part : {&found.logits, &found.embeddings, &found.leaves, &found.gate_share}) {
    *part = Tensor<float, 2>({table.extent(0), *width});
    for (Index n = 0; n < table.extent(0); ++n)
      std::copy_n(&table(n, 0) + first, *width, part->data() + n * *width);
    first += *width++;
  }
  return found;
}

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
