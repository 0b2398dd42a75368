// The CPU backend, with its tuned convolutions.
#pragma once

#include "ccnn/backend/cpu/backend.hpp"
#include "ccnn/backend/cpu/conv_block.hpp"
#include "ccnn/backend/cpu/detail/panel_convolution.hpp"

namespace ccnn::inline CCNN_ISA {

/// The layers call this; see TunesConvolution.
template <Real T>
void tuned_convolution(Cpu& backend, ConvCall<T> const& call) {
  detail::fused_convolution(backend, detail::FusedConvCall<T>{call});
}

}  // namespace ccnn::inline CCNN_ISA
