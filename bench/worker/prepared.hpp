// The fastest way to infer that the revision being built has.
#pragma once

#include <utility>

#include "ccnn/ccnn.hpp"

namespace ccnn {

template <Backend B, Real T>
class PreparedLayer;  // An older revision never defines it.

}  // namespace ccnn

namespace bench {

/// It keeps its packed filters from pass to pass, as the programs do while they make features.
template <class Net, class B = ccnn::Cpu>
auto prepared(Net net) {
  if constexpr (requires { sizeof(ccnn::PreparedLayer<B, float>); }) {
    return ccnn::PreparedLayer<B, float>(std::move(net));
  } else {
    return net;
  }
}

}  // namespace bench
