// The backend's eigensolver in float, as accurate as TopK, whose kernels redo in double the few
// samples that need it.
//
// With X = X₀ + m 1ᵀ, only G₀ = X₀ X₀ᵀ is a float product. The mean gives G = G₀ + depth · m mᵀ one
// eigenpair (λ, u) that dwarfs the rest. Power iteration in double finds it, and the eigensolver
// gets G − (λ + floor) u uᵀ: the other eigenpairs are G's, and its rounding scales with G₀.
#pragma once

#include "grassmann/svd/gram_eigen.hpp"
#include "grassmann/svd/top_k.hpp"

namespace grassmann::detail {

/// A team takes one sample, and turns G₀ into the eigensolver's matrix.
template <class Space>
struct TakeOutMean {
  static constexpr int most_rounds = 16;  ///< If they are too few, λ is not far above the rest.
  View<float, 3, Space> grams;
  View<float const, 2, Space> means;
  double depth;
  View<double, 2, Space> tops;  ///< (n, side + 1): u and λ, or λ = 0 if it was left in
  View<double, 2, Space> images;

  CCNN_HD void operator()(auto& team) const {
    auto const side = static_cast<int>(grams.extent(1));
    float* const gram = &grams(team.index(), 0, 0);
    float const* const m = &means(team.index(), 0);
    double* const u = &tops(team.index(), 0);
    double* const image = &images(team.index(), 0);

    double const spike = depth * team.sum(side, [&](int i) { return square(image[i] = m[i]); });
    double const floor =
        larger(spike / 65536, team.max(side, [&](int i) -> double { return gram[i * side + i]; }));
    double value = 0;
    bool found = false;
    for (int round = 0; round < most_rounds && spike > floor && !found; ++round) {
      double const norm = std::sqrt(team.sum(side, [&](int i) { return square(image[i]); }));
      double const along =
          depth * team.sum(side, [&](int i) { return m[i] * (u[i] = image[i] / norm); });
      value = team.sum(side, [&](int i) {
        double sum = along * m[i];
        for (int j = 0; j < side; ++j) sum += gram[j * side + i] * u[j];
        return u[i] * (image[i] = sum);
      });
      double const residual =
          team.sum(side, [&](int i) { return square(image[i] - value * u[i]); });
      found = residual <= square(epsilon<float> * floor / 4);
    }
    team.each(side, side, [&](int i, int j) {
      double const lowered = found ? (value + floor) * u[i] * u[j] : 0;
      gram[i * side + j] = static_cast<float>(gram[i * side + j] + (depth * m[i] * m[j] - lowered));
    });
    team.once([&] { u[side] = found ? value : 0; });
  }
};

/// The eigensolver put a pair that was taken out last. This puts it first, and judges the result.
template <class Space>
struct PutBackMean {
  Spectrum<Space, float> spectrum;
  View<double const, 2, Space> tops;
  View<float const, 2, Space> found_values;
  View<float const, 3, Space> found_vectors;
  View<float, 2, Space> all_values;
  View<float, 3, Space> all_vectors;

  CCNN_HD void operator()(auto& team) const {
    Index const n = team.index();
    int const side = spectrum.side();
    int const k = spectrum.k();
    double const top = tops(n, side);
    int const shift = top > 0 ? 1 : 0;
    team.each(side, side, [&](int i, int j) {
      all_vectors(n, i, j) =
          j < shift ? static_cast<float>(tops(n, i)) : found_vectors(n, i, j - shift);
      if (j < k) spectrum.vectors(n, i, j) = all_vectors(n, i, j);
      if (i == 0)
        all_values(n, j) = j < shift ? static_cast<float>(top) : found_values(n, j - shift);
    });
    team.once([&] {
      double* const values = &spectrum.values(n, 0);
      for (int j = 0; j <= k; ++j) values[j] = j < side ? all_values(n, j) : 0;
      Summary& summary = spectrum.summaries[n];
      if (summary.status != Status::ok) return;
      double const bound = 2 * larger(found_values(n, 0), -found_values(n, side - 1));
      summary = summarise_in_float(values, k, summary.scale, bound);
      if (shift == 1 && top < found_values(n, 0)) summary.in_double = true;  // Not the top pair.
    });
  }
};

struct IsDoneInFloat {
  CCNN_HD bool operator()(Summary const& summary) const { return !summary.in_double; }
};

class CentredEigen {
  using InFloat = FullSpectrum<float, ByGramMatrix>;

 public:
  [[nodiscard]] static Index state_size(Index side, Index k) {
    return TopK::state_size(side, k);  // Which has room for InFloat's floats too.
  }

  template <Backend B>
  static void decompose(B& backend, Spectrum<typename B::Space, float> const& spectrum) {
    using Space = typename B::Space;
    Index const count = spectrum.count();
    Index const side = spectrum.side();
    Workspace scratch(backend);
    auto const means = scratch.template take<float>(count, side, 1);
    auto const grams = scratch.template take<float>(count, side, side);
    find_centred_grams(backend, spectrum, means, grams);

    auto const tops = scratch.template take<double>(count, side + 1);
    backend.for_each_team(
        {count, 256},
        TakeOutMean<Space>{grams, means.rows(), static_cast<double>(spectrum.rows.extent(2)), tops,
                           scratch.template take<double>(count, side)});
    auto const values = scratch.template take<float>(count, side);
    auto const vectors = scratch.template take<float>(grams.shape());
    ccnn::top_eigenpairs(backend, grams, values, vectors);
    backend.for_each_team({count, 256}, PutBackMean<Space>{spectrum, tops, values, vectors,
                                                           InFloat::all_values(spectrum),
                                                           InFloat::all_vectors(spectrum)});
    TopKLaunches::decompose<double>(backend, spectrum);
  }

  template <Backend B>
  static void resolve(B& backend, Spectrum<typename B::Space, float> const& spectrum,
                      Out<B, float, 3> columns, bool over_shift) {
    Workspace scratch(backend);
    auto const in_float = scratch.template take<float>(columns.shape());
    InFloat::resolve_into(backend, spectrum, columns, in_float, over_shift);
    copy_samples<float>(backend, IsDoneInFloat{}, spectrum.summaries, in_float, columns);
    TopKLaunches::resolve<double>(backend, spectrum, columns, over_shift);
  }

 private:
  template <Backend B>
  static void find_centred_grams(B& backend, Spectrum<typename B::Space, float> const& spectrum,
                                 Out<B, float, 3> means, Out<B, float, 3> grams) {
    Workspace scratch(backend);
    find_scales(backend, spectrum);
    auto const maps = scaled_copy<float>(spectrum, scratch);
    auto const weights = scratch.template take<float>(maps.extent(2), 1);
    ccnn::assign(backend, weights, 1 / static_cast<double>(weights.size()));
    ccnn::matmul(backend, maps, weights.repeated(spectrum.count()), means);
    if (maps.is_dense()) {
      ccnn::assign(backend, maps, maps - means);
    } else {  // Along memory.
      ccnn::assign(backend, maps.transposed(), maps.transposed() - means.transposed());
    }
    ccnn::matmul(backend, maps, maps.transposed(), grams);
  }
};

}  // namespace grassmann::detail
