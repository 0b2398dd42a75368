// Copies of a batch that treat each sample as its summary says.
#pragma once

#include "grassmann/svd/spectrum.hpp"

namespace grassmann::detail {

/// Whether a sample may be chosen. A device does not look, since that would cost a wait.
template <class Space, Real T>
bool may_hold(Spectrum<Space, T> const& spectrum, auto const& is_chosen) {
  return !std::same_as<Space, ccnn::Host> ||
         std::any_of(spectrum.summaries, spectrum.summaries + spectrum.count(), is_chosen);
}

/// A sample with no spectrum becomes zeros, on which no solver can hang.
template <class Space, Real T, Real Work>
struct CopyScaled {
  View<T const, 3, Space> source;
  Summary const* summaries;
  Work* target;

  CCNN_HD void operator()(Index row, Index column) const {
    Index const n = row / source.extent(1);
    target[row * source.extent(2) + column] =
        summaries[n].status == Status::ok || summaries[n].rank > 0
            ? static_cast<Work>(summaries[n].scale * source(n, row % source.extent(1), column))
            : 0;
  }
};

/// s · X in the working precision, laid out as X is.
template <Real Work, Backend B, Real T>
Out<B, Work, 3> scaled_copy(Spectrum<typename B::Space, T> const& spectrum, Workspace<B>& memory) {
  using Space = typename B::Space;
  B& backend = memory.backend();
  bool const by_columns = spectrum.rows.stride(1) == 1;  // Copy along memory.
  auto const source = by_columns ? spectrum.rows.transposed() : spectrum.rows;
  auto const copy = memory.template take<Work>(source.shape());
  backend.for_each(source.extent(0) * source.extent(1), source.extent(2),
                   CopyScaled<Space, T, Work>{source, spectrum.summaries, copy.data()});
  return by_columns ? copy.transposed() : copy;
}

template <class Chosen, class Space, Real T>
struct CopySamples {
  Chosen is_chosen;
  Summary const* summaries;
  View<T const, 3, Space> source;
  View<T, 3, Space> target;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    if (!is_chosen(summaries[n])) return;
    team.each(static_cast<int>(source.extent(1)), static_cast<int>(source.extent(2)),
              [&](int i, int j) { target(n, i, j) = source(n, i, j); });
  }
};

/// target = source, for the samples whose summary is chosen.
template <Real T, Backend B, class Chosen>
void copy_samples(B& backend, Chosen is_chosen, Summary const* summaries, In<B, T, 3> source,
                  Out<B, T, 3> target) {
  backend.for_each_team({source.extent(0)}, CopySamples<Chosen, typename B::Space, T>{
                                                is_chosen, summaries, source, target});
}

}  // namespace grassmann::detail
