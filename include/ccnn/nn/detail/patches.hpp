// Unfolds images into patches(sample, y, x, ky, kx, channel), a row for each output position, and
// folds patches back. A host copies whole rows; on a GPU a worker writes one pack of channels.
#pragma once

#include <climits>

#include "ccnn/backend/conv_call.hpp"
#include "ccnn/backend/workspace.hpp"
#include "ccnn/core/detail/divisor.hpp"
#include "ccnn/core/detail/pack.hpp"

namespace ccnn::detail {

/// A team takes one row of the output.
template <Real T>
struct GatherPatches {
  ConvGeometry g;
  T const* images;
  T* patches;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index() / g.out_height();
    int const top = static_cast<int>(team.index() % g.out_height()) * g.stride - g.padding;
    int const run = g.kernel * g.channels;
    int const step = g.stride * g.channels;
    int const margin = g.padding * g.channels;
    Index const taps = g.taps();
    for (int y = top; y < top + g.kernel; ++y) {
      bool const inside = 0 <= y && y < g.height;
      int const length = inside ? g.width * g.channels : 0;
      T const* const source = images + (n * g.height + (inside ? y : 0)) * g.width * g.channels;
      T* const target = patches + team.index() * g.out_width() * taps + (y - top) * run;
      team.each(g.out_width(), run, [=](int x, int i) {
        int const at = x * step - margin + i;
        target[x * taps + i] = 0 <= at && at < length ? source[at] : 0;
      });
    }
  }
};

/// The adjoint. A team takes one row of the image, and a phase one tap of the patches that cover
/// it.
template <Real T>
struct GatherFromPatches {
  ConvGeometry g;
  T const* patches;
  T* images;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index() / g.height;
    int const row = static_cast<int>(team.index() % g.height) + g.padding;
    int const step = g.stride * g.channels;
    Index const taps = g.taps();
    T* const image_row = images + team.index() * g.width * g.channels;
    team.each(g.width * g.channels, [=](int i) { image_row[i] = 0; });
    for (int ky = row % g.stride; ky < g.kernel && ky <= row; ky += g.stride) {
      int const y = (row - ky) / g.stride;
      for (int kx = 0; kx < g.kernel && y < g.out_height(); ++kx) {
        // The patches whose tap lies in the image and not in its padding.
        int const first = divide_up(larger(0, g.padding - kx), g.stride);
        int const end =
            smaller(g.out_width(), divide_up(larger(0, g.width + g.padding - kx), g.stride));
        if (first >= end) continue;
        T const* const source = patches +
                                ((n * g.out_height() + y) * g.out_width() + first) * taps +
                                (ky * g.kernel + kx) * g.channels;
        T* const target = image_row + (first * g.stride + kx - g.padding) * g.channels;
        team.each(end - first, g.channels, [=](int x, int channel) {
          target[x * step + channel] += source[x * taps + channel];
        });
      }
    }
  }
};

template <Real T, int Width>
struct GatherPatchPacks {
  using Values = Pack<T, Width>;
  ConvGeometry g;
  T const* images;
  T* patches;
  Divisor out_width{g.out_width()};
  Divisor out_height{g.out_height()};
  Divisor run{Index{g.kernel} * g.channels};

  CCNN_HD void operator()(Index position, Index pack) const {
    auto const [line, x] = out_width.split(static_cast<int>(position));
    auto const [n, y] = out_height.split(line);
    auto const [ky, offset] = run.split(static_cast<int>(pack) * Width);
    int const row = y * g.stride + ky - g.padding;
    int const at = (x * g.stride - g.padding) * g.channels + offset;
    int const length = g.width * g.channels;
    bool const inside = 0 <= row && row < g.height && 0 <= at && at < length;
    (inside ? Values::load(images + (Index{n} * g.height + row) * length + at) : Values{})
        .store(patches + position * g.taps() + pack * Width);
  }
};

template <Real T, int Width>
struct GatherFromPatchPacks {
  using Values = Pack<T, Width>;
  ConvGeometry g;
  T const* patches;
  T* images;
  Divisor width{g.width};
  Divisor height{g.height};
  Divisor stride{g.stride};
  int out_height = g.out_height();
  int out_width = g.out_width();

  CCNN_HD void operator()(Index pixel, Index pack) const {
    auto const [line, column] = width.split(pixel);
    auto const [n, row] = height.split(line);
    auto const [last_y, first_ky] = stride.split(static_cast<int>(row) + g.padding);
    auto const [last_x, first_kx] = stride.split(static_cast<int>(column) + g.padding);
    Values sum{};
    for (int y = last_y, ky = first_ky; y >= 0 && ky < g.kernel; --y, ky += g.stride) {
      for (int x = last_x, kx = first_kx; x >= 0 && kx < g.kernel; --x, kx += g.stride) {
        if (y >= out_height || x >= out_width) continue;
        Values const term =
            Values::load(patches + ((n * out_height + y) * out_width + x) * g.taps() +
                         (ky * g.kernel + kx) * g.channels + pack * Width);
        CCNN_UNROLL
        for (int i = 0; i < Width; ++i) sum.lane[i] += term.lane[i];
      }
    }
    sum.store(images + pixel * g.channels + pack * Width);
  }
};

template <Backend B, Real T>
void gather_patches(B& backend, ConvGeometry const& g, In<B, T, 4> images, Out<B, T, 2> patches) {
  T const* const source = images.flat().data();
  if constexpr (IsGpu<B>) {
    auto const launch = [&](auto width) {
      backend.for_each(patches.extent(0), g.taps() / width,
                       GatherPatchPacks<T, width>{g, source, patches.data()});
    };
    with_pack_width(g.channels, launch, source, patches.data());
  } else {
    backend.for_each_team({images.extent(0) * g.out_height()},
                          GatherPatches<T>{g, source, patches.data()});
  }
}

/// Overwrites the images.
template <Backend B, Real T>
void gather_from_patches(B& backend, ConvGeometry const& g, In<B, T, 2> patches,
                         Out<B, T, 4> images) {
  T* const target = images.flat().data();
  if constexpr (IsGpu<B>) {
    auto const launch = [&](auto width) {
      backend.for_each(images.size() / g.channels, g.channels / width,
                       GatherFromPatchPacks<T, width>{g, patches.data(), target});
    };
    with_pack_width(g.channels, launch, patches.data(), target);
  } else {
    backend.for_each_team({images.extent(0) * g.height},
                          GatherFromPatches<T>{g, patches.data(), target});
  }
}

/// Whether an image is its own patches.
inline bool is_pointwise(ConvGeometry const& g) {
  return g.kernel == 1 && g.stride == 1 && g.padding == 0;
}

/// Calls body(first, count, patches) over the batch, with room for the patches of `count` samples.
/// A host's chunks stay in its cache; a device's are large enough to keep it busy.
template <Real T, Backend B>
void for_each_patch_chunk(B& backend, ConvGeometry const& g, Index samples, auto const& body) {
  constexpr Index budget = Index{1} << (std::same_as<typename B::Space, Host> ? 18 : 26);
  Index const positions = Index{g.out_height()} * g.out_width();
  require<ShapeError>(Index{g.out_width()} * g.kernel * g.channels <= INT_MAX,
                      "conv2d: one row of patches passes the limit of 2^31 values");
  Index const chunk = std::max<Index>(1, std::min(samples, budget / (positions * g.taps())));
  Workspace scratch(backend);
  auto const patches = scratch.template take<T>(chunk * positions, g.taps());
  for (Index first = 0; first < samples; first += chunk) {
    Index const count = std::min(chunk, samples - first);
    body(first, count, patches.slice(0, 0, count * positions));
  }
}

/// Calls body(first, count, patches) with the patches of all samples, `count` at a time.
template <Real T, Backend B>
void for_each_unfolded(B& backend, ConvGeometry const& g, In<B, T, 4> images, auto const& body) {
  if (is_pointwise(g))
    return body(0, images.extent(0), images.reshaped(images.size() / g.channels, g.channels));
  for_each_patch_chunk<T>(backend, g, images.extent(0),
                          [&](Index first, Index count, Out<B, T, 2> patches) {
                            gather_patches(backend, g, images.slice(0, first, count), patches);
                            body(first, count, In<B, T, 2>(patches));
                          });
}

}  // namespace ccnn::detail
