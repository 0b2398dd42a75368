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
#include "ccnn/eval/accuracy.hpp"
#include "ccnn/io/loader.hpp"
#include "ccnn/models/conditional_cnn.hpp"
#include "ccnn/models/small_backbone.hpp"
#include "ccnn/nn/cross_entropy.hpp"
#include "ccnn/nn/gradient_check.hpp"
#include "ccnn/optim/adam.hpp"
#include "ccnn/optim/sgd.hpp"
