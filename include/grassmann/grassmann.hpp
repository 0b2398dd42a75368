// Grassmann pooling, its manifolds, its layers and its baselines, with all of <ccnn/ccnn.hpp>.
#pragma once

#include "ccnn/ccnn.hpp"
#include "grassmann/manifold/k_means.hpp"
#include "grassmann/manifold/mean.hpp"
#include "grassmann/nn/classifier.hpp"
#include "grassmann/nn/detail/tokens.hpp"
#include "grassmann/nn/embedding.hpp"
#include "grassmann/nn/low_rank_bilinear.hpp"
#include "grassmann/nn/newton_schulz.hpp"
#include "grassmann/nn/normalise.hpp"
#include "grassmann/nn/pooling.hpp"
#include "grassmann/nn/projection.hpp"
#include "grassmann/nn/root_bilinear.hpp"
#include "grassmann/nn/sketches.hpp"
#include "grassmann/optim/check_gradient.hpp"
#include "grassmann/optim/conjugate_gradient.hpp"
#include "grassmann/optim/lbfgs.hpp"
#include "grassmann/optim/trust_region.hpp"
#include "grassmann/svd/eigenpairs.hpp"
#include "grassmann/svd/gradient.hpp"
#include "grassmann/svd/tracking.hpp"
#include "grassmann/svd/truncated.hpp"

#if !defined(__CUDACC__)
#include "grassmann/manifold/matrices.hpp"
#include "grassmann/manifold/matrix_geometry.hpp"
#include "grassmann/manifold/matrix_k_means.hpp"
#include "grassmann/manifold/matrix_means.hpp"
#include "grassmann/optim/matrices.hpp"
#include "grassmann/svd/matrices.hpp"
#include "grassmann/svd/matrix_decompositions.hpp"
#include "grassmann/svd/matrix_tracker.hpp"
#endif

#ifdef CCNN_COMPILED_CPU
#define GRASSMANN_LAYERS(declare)                                                                \
  declare void detail::pool<TopK, float>(ccnn::Cpu&, detail::Spectrum<ccnn::Host, float> const&, \
                                         View<float, 3>, Status*, bool);                         \
  declare void detail::pool_backward<TopK, float>(                                               \
      ccnn::Cpu&, detail::Spectrum<ccnn::Host, float> const&, View<float const, 3>,              \
      View<float const, 3>, View<float const, 3>, View<float, 3>, View<float const, 2>);         \
  declare class Pooling<ccnn::Cpu>;                                                              \
  declare class Projection<ccnn::Cpu>;                                                           \
  declare class Classifier<ccnn::Cpu>;                                                           \
  declare class SubspaceEmbedding<ccnn::Cpu>;                                                    \
  declare class SecondMoments<ccnn::Cpu>;                                                        \
  declare class Bilinear<ccnn::Cpu>;                                                             \
  declare class Triangle<ccnn::Cpu>;                                                             \
  declare class LowRankBilinear<ccnn::Cpu>;                                                      \
  declare class NewtonSchulz<ccnn::Cpu>;                                                         \
  declare class RootBilinear<ccnn::Cpu>;                                                         \
  declare class SignedSqrt<ccnn::Cpu>;                                                           \
  declare class L2Normalise<ccnn::Cpu>;                                                          \
  declare class RandomMaclaurin<ccnn::Cpu>;                                                      \
  declare class TensorSketch<ccnn::Cpu>;                                                         \
  declare class detail::ClassToken<ccnn::Cpu>;                                                   \
  declare class detail::WeighTokens<ccnn::Cpu>

namespace grassmann {
GRASSMANN_LAYERS(extern template);
}
#endif
