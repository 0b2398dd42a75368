// Grassmann pooling, its manifolds, its layers and its baselines, with all of <ccnn/ccnn.hpp>.
#pragma once

#include "ccnn/ccnn.hpp"
#include "grassmann/manifold/mean.hpp"
#include "grassmann/nn/classifier.hpp"
#include "grassmann/nn/embedding.hpp"
#include "grassmann/nn/low_rank_bilinear.hpp"
#include "grassmann/nn/newton_schulz.hpp"
#include "grassmann/nn/normalise.hpp"
#include "grassmann/nn/pooling.hpp"
#include "grassmann/nn/projection.hpp"
#include "grassmann/nn/root_bilinear.hpp"
#include "grassmann/nn/sketches.hpp"
#include "grassmann/nn/tokens.hpp"
#include "grassmann/optim/conjugate_gradient.hpp"
#include "grassmann/optim/trust_region.hpp"
#include "grassmann/svd/gradient.hpp"

#if !defined(__CUDACC__)
#include "grassmann/manifold/matrices.hpp"
#include "grassmann/manifold/matrix_geometry.hpp"
#include "grassmann/manifold/matrix_means.hpp"
#include "grassmann/optim/matrices.hpp"
#include "grassmann/svd/matrices.hpp"
#endif
