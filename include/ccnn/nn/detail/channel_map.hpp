// One pass over channels-last features that does all that may follow a convolution's product.
#pragma once

#include "ccnn/core/detail/pack.hpp"
#include "ccnn/nn/relu.hpp"

namespace ccnn::detail {

/// x ← (x − mean) · unit / √(variance + ε) · scale + shift + addend · slope, and then ReLU. The
/// addend is shaped like x, and the rest have a value for each channel. Whatever is null is left
/// out.
template <Real T>
struct ChannelMap {
  T const* mean = nullptr;
  T const* unit = nullptr;
  T const* variance = nullptr;
  T epsilon = 0;
  T const* scale = nullptr;
  T const* shift = nullptr;
  T const* addend = nullptr;
  T const* slope = nullptr;
  bool relu = false;
};

template <Real T, int Width>
struct MapChannels {
  using Values = Pack<T, Width>;
  ChannelMap<T> map;
  T const* source;
  T* target;
  Index channels;

  CCNN_HD void operator()(Index row, Index pack) const {
    Index const channel = pack * Width;
    Index const at = row * channels + channel;
    Values x = Values::load(source + at);
    Values addend = map.addend != nullptr ? Values::load(map.addend + at) : Values{};
    auto const apply = [&](Values& values, T const* array, auto const& change) {
      if (array == nullptr) return;
      Values const other = Values::load(array + channel);
      CCNN_UNROLL
      for (int i = 0; i < Width; ++i) values.lane[i] = change(values.lane[i], other.lane[i]);
    };
    apply(x, map.mean, [](T a, T b) { return a - b; });
    apply(x, map.unit, [](T a, T b) { return a * b; });
    apply(x, map.variance, [&](T a, T b) { return a * (1 / std::sqrt(b + map.epsilon)); });
    apply(x, map.scale, [](T a, T b) { return a * b; });
    apply(x, map.shift, [](T a, T b) { return a + b; });
    apply(addend, map.slope, [](T a, T b) { return a * b; });
    CCNN_UNROLL
    for (int i = 0; i < Width; ++i) {
      T const sum = x.lane[i] + addend.lane[i];
      x.lane[i] = map.relu ? Rectify{}(sum) : sum;
    }
    x.store(target + at);
  }
};

/// Lays a map out for MapRuns, as (5, run): the mean, unit, scale, shift and slope of each value in
/// a run of whole rows.
template <Real T>
struct RepeatMap {
  ChannelMap<T> map;
  Index channels;
  Index run;
  T* table;

  CCNN_HD void operator()(Index c) const {
    auto const entry = [c](T const* array, T otherwise) {
      return array != nullptr ? array[c] : otherwise;
    };
    T const inverse = map.variance != nullptr ? 1 / std::sqrt(map.variance[c] + map.epsilon) : 1;
    T const column[]{entry(map.mean, 0), entry(map.unit, 1) * inverse, entry(map.scale, 1),
                     entry(map.shift, 0), entry(map.slope, 1)};
    for (int kind = 0; kind < 5; ++kind) {
      for (Index at = c; at < run; at += channels) table[kind * run + at] = column[kind];
    }
  }
};

/// For a team of one, which takes a run of rows as one loop, so that few channels fill its lanes.
template <Real T>
struct MapRuns {
  T const* table;
  Index run;
  Index size;
  T const* source;
  T const* addend;
  T* target;
  bool relu;

  CCNN_HD void operator()(auto& team) const {
    Index const first = team.index() * run;
    Index const count = smaller(run, size - first);
    T* const y = target + first;
    auto const mapped = [x = source + first, t = table, n = run](Index i) {
      return (x[i] - t[i]) * t[n + i] * t[2 * n + i] + t[3 * n + i];
    };
    if (addend == nullptr) {
      team.each(count, [=](Index i) { y[i] = mapped(i); });
    } else {
      team.each(count, [=, more = addend + first, slope = table + 4 * run](Index i) {
        y[i] = mapped(i) + more[i] * slope[i];
      });
    }
    if (relu) team.each(count, [=](Index i) { y[i] = Rectify{}(y[i]); });
  }
};

/// Both arrays are dense, and they may be the same.
template <Backend B, Real T>
void map_channels(B& backend, ChannelMap<T> const& map, In<B, T, 4> source, Out<B, T, 4> target) {
  Index const channels = target.extent(3);
  if constexpr (IsGpu<B>) {
    with_pack_width(
        channels,
        [&](auto width) {
          backend.for_each(target.shape().with(3, 1).size(), channels / width,
                           MapChannels<T, width>{map, source.data(), target.data(), channels});
        },
        source.data(), target.data(), map.mean, map.unit, map.variance, map.scale, map.shift,
        map.addend, map.slope);
  } else {
    auto const run = round_up<Index>(320, channels);
    Workspace scratch(backend);
    T* const table = scratch.template take<T>(5, run).data();
    for_each(backend, channels, RepeatMap<T>{map, channels, run, table});
    backend.for_each_team(
        {divide_up(target.size(), run)},
        MapRuns<T>{table, run, target.size(), source.data(), map.addend, target.data(), map.relu});
  }
}

}  // namespace ccnn::detail
