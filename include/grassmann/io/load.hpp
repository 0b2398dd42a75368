// Loads any model that the library can save.
#pragma once

#include "ccnn/eval/predictor.hpp"
#include "grassmann/grassmann.hpp"
#include "grassmann/nn/normalise.hpp"

namespace grassmann {

template <Backend B, Real T = float>
[[nodiscard]] ccnn::LayerFactory<B, T> all_layers() {
  auto factory = ccnn::all_layers<B, T>();
  factory.template add<Bilinear<B, T>>("Bilinear");
  factory.template add<detail::ClassToken<B, T>>("ClassToken");
  factory.template add<Classifier<B, T>>("Classifier");
  factory.template add<L2Normalise<B, T>>("L2Normalise");
  factory.template add<LowRankBilinear<B, T>>("LowRankBilinear");
  factory.template add<NewtonSchulz<B, T>>("NewtonSchulz");
  factory.template add<Pooling<B, T>>("Pooling");
  factory.template add<Projection<B, T>>("Projection");
  factory.template add<RandomMaclaurin<B, T>>("RandomMaclaurin");
  factory.template add<RootBilinear<B, T>>("RootBilinear");
  factory.template add<SignedSqrt<B, T>>("SignedSqrt");
  factory.template add<SubspaceEmbedding<B, T>>("SubspaceEmbedding");
  factory.template add<TensorSketch<B, T>>("TensorSketch");
  factory.template add<Triangle<B, T>>("Triangle");
  factory.template add<detail::WeighTokens<B, T>>("WeighTokens");
  return factory;
}

template <Backend B>
[[nodiscard]] ccnn::Predictor<B> load_predictor(B& backend, std::filesystem::path const& path) {
  return {backend, path, grassmann::all_layers<B>()};
}

}  // namespace grassmann

#ifdef CCNN_COMPILED_CPU
extern template ccnn::LayerFactory<ccnn::Cpu> grassmann::all_layers<ccnn::Cpu>();
#endif
