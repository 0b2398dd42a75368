// Grassmann pooling, its manifolds and its layers, with all of <ccnn/ccnn.hpp>.
#pragma once

#include "ccnn/ccnn.hpp"
#include "grassmann/manifold/distance.hpp"
#include "grassmann/manifold/manifolds.hpp"
#include "grassmann/nn/classifier.hpp"
#include "grassmann/nn/pooling.hpp"
#include "grassmann/nn/projection.hpp"
#include "grassmann/svd/gradient.hpp"
