// The CPU backend, with its tuned convolutions.
#pragma once

#include "ccnn/backend/cpu/backend.hpp"
#include "ccnn/backend/cpu/conv_block.hpp"
#include "ccnn/backend/cpu/detail/direct_convolution.hpp"
#include "ccnn/backend/cpu/detail/winograd.hpp"

namespace ccnn::inline CCNN_ISA {

/// The layers call this; see TunesConvolution.
template <Real T>
void tuned_convolution(Cpu& backend, ConvCall<T> const& call) {
  if (detail::Winograd<T>::suits(call.geometry)) return detail::Winograd<T>(backend, call).run();
  detail::DirectConvolution<T>(backend, call).run();
}

}  // namespace ccnn::inline CCNN_ISA
