#include "ccnn/io/arrays/detail/safetensors-inl.hpp"
#include "ccnn/io/backbones/all.hpp"
#include "ccnn/io/detail/model_file-inl.hpp"
#include "ccnn/train/trainer.hpp"
#include "grassmann/io/load.hpp"

template class ccnn::Predictor<ccnn::Cpu>;
template class ccnn::Trainer<ccnn::Cpu>;
template ccnn::Table<ccnn::BackboneKind<ccnn::Cpu>> ccnn::detail::all_backbones<ccnn::Cpu>();
template ccnn::LayerFactory<ccnn::Cpu> grassmann::all_layers<ccnn::Cpu>();
