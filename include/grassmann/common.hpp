// The names that this library shares with ccnn.
#pragma once

#include "ccnn/backend/operations.hpp"

namespace grassmann {

using ccnn::Backend;
using ccnn::In;
using ccnn::Index;
using ccnn::Out;
using ccnn::Real;
using ccnn::Shape;
using ccnn::ShapeError;
using ccnn::View;
using ccnn::Workspace;

namespace detail {
using namespace ccnn::detail;
}

}  // namespace grassmann
