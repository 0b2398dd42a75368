// What ccnn::compiled builds of <ccnn/ccnn.hpp>, for Cpu and float. Each list is declared `extern`
// here, and defined by one file of src/.
#pragma once

#include "ccnn/backend/cpu/cpu.hpp"
#include "ccnn/data/loader.hpp"
#include "ccnn/models/all_layers.hpp"
#include "ccnn/optim/adam.hpp"
#include "ccnn/optim/sgd.hpp"

#define CCNN_KERNELS(declare)                                                                    \
  declare void Cpu::matmul(View<float const, 3>, View<float const, 3>, View<float, 3>, Product); \
  declare void Cpu::top_eigenpairs(View<float const, 3>, View<float, 2>, View<float, 3>) const;  \
  declare void detail::fused_convolution(Cpu&, detail::FusedConvCall<float> const&);             \
  declare void detail::fused_conv_block(Cpu&, detail::ConvBlockForward<float> const&);           \
  declare void detail::fused_conv_block(Cpu&, detail::ConvBlockBackward<float> const&);          \
  declare void detail::tuned_gated_block(Cpu&, detail::GatedBlockCall<float> const&)

#define CCNN_LAYERS(declare)                     \
  declare class Layer<Cpu>;                      \
  declare class Sequential<Cpu>;                 \
  declare class AveragePool<Cpu>;                \
  declare class BatchNorm<Cpu>;                  \
  declare class detail::FilterLayer<Cpu, float>; \
  declare class Conv2d<Cpu>;                     \
  declare class ConvBlock<Cpu>;                  \
  declare class detail::ConvNorm<Cpu>;           \
  declare class CosineLogits<Cpu>;               \
  declare class Dropout<Cpu>;                    \
  declare class Embedding<Cpu>;                  \
  declare class ImageNorm<Cpu>;                  \
  declare class Linear<Cpu>;                     \
  declare class MaxPool<Cpu>;                    \
  declare class PairCosine<Cpu>;                 \
  declare class Relu<Cpu>;                       \
  declare class Residual<Cpu>;                   \
  declare class Siamese<Cpu>;                    \
  declare class detail::Shift<Cpu>;              \
  declare class detail::Standardise<Cpu>;        \
  declare class detail::LayerNorm<Cpu>;          \
  declare class detail::PatchTokens<Cpu>;        \
  declare class detail::TransformerBlock<Cpu>

#define CCNN_TREES_AND_OPTIMISERS(declare) \
  declare class RoutingTree<Cpu>;          \
  declare class ConditionalCnn<Cpu>;       \
  declare class ClusteredBranches<Cpu>;    \
  declare class Forest<Cpu>;               \
  declare class GatedBlocks<Cpu>;          \
  declare class MirrorSplit<Cpu>;          \
  declare class Adam<Cpu>;                 \
  declare class Sgd<Cpu>;                  \
  declare class Loader<Cpu>

namespace ccnn {

namespace detail::inline CCNN_ISA {
/// If this is undefined, the linker's error says what to do.
bool give_ccnn_compiled_the_same_march_as_this_file() noexcept;
inline bool const has_the_same_march = give_ccnn_compiled_the_same_march_as_this_file();
}  // namespace detail::inline CCNN_ISA

CCNN_KERNELS(extern template);
CCNN_LAYERS(extern template);
CCNN_TREES_AND_OPTIMISERS(extern template);

}  // namespace ccnn
