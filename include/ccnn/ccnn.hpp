// Tensors, backends, layers, optimisers and the routing tree. It needs Eigen and nothing more.
// Under nvcc it gives ccnn::Cuda instead of ccnn::Cpu.
#pragma once

#if defined(__CUDACC__)
#include "ccnn/backend/cuda/cuda.cuh"
#else
#include "ccnn/backend/cpu/cpu.hpp"
#endif

#include "ccnn/backend/operations.hpp"
#include "ccnn/backend/reference/reference.hpp"
#include "ccnn/data/loader.hpp"
#include "ccnn/metrics/identification.hpp"
#include "ccnn/models/backbones.hpp"
#include "ccnn/models/conditional_cnn.hpp"
#include "ccnn/models/detail/vision_transformer.hpp"
#include "ccnn/models/small_backbone.hpp"
#include "ccnn/nn/average_pool.hpp"
#include "ccnn/nn/cross_entropy.hpp"
#include "ccnn/nn/detail/shift.hpp"
#include "ccnn/nn/embedding.hpp"
#include "ccnn/nn/gradient_check.hpp"
#include "ccnn/nn/hinge.hpp"
#include "ccnn/nn/pair_cosine.hpp"
#include "ccnn/nn/prepared_layer.hpp"
#include "ccnn/nn/siamese.hpp"
#include "ccnn/optim/adam.hpp"
#include "ccnn/optim/sgd.hpp"
#include "ccnn/tree/clustered_branches.hpp"
#include "ccnn/tree/forest.hpp"
#include "ccnn/tree/gated_blocks.hpp"
#include "ccnn/tree/given_routes.hpp"
#include "ccnn/tree/mirror_split.hpp"

#ifdef CCNN_COMPILED_CPU
#include "ccnn/detail/instances.hpp"
#endif
