// Every program, for a backend to instantiate.
#pragma once

#include "conditional/train.hpp"
#include "grassmann_classify/train.hpp"
#include "grassmann_pool/pool.hpp"
#include "grassmann_retrieve/retrieve.hpp"
#include "predict/predict.hpp"
#include "support/backends.hpp"
#include "support/processes.hpp"

namespace tools {

/// A program that trains also takes the other processes.
template <class Program, ccnn::Backend B>
typename Program::Result run_on(Program const& program, B& backend) {
  if constexpr (requires { program.run(backend); }) {
    return program.run(backend);
  } else {
    return program.run(backend, make_collective(backend).get());
  }
}

}  // namespace tools

#define INSTANTIATE_PROGRAMS(run)                                                      \
  template ccnn::ConditionalResult run(TrainConditional const&, CommonOptions const&); \
  template grassmann::ClassifyResult run(FromScratch const&, CommonOptions const&);    \
  template grassmann::ClassifyResult run(Pretrained const&, CommonOptions const&);     \
  template grassmann::ClassifyResult run(OnMaps const&, CommonOptions const&);         \
  template grassmann::ExtendResult run(Extend const&, CommonOptions const&);           \
  template Pool<float>::Result run(Pool<float> const&, CommonOptions const&);          \
  template Pool<double>::Result run(Pool<double> const&, CommonOptions const&);        \
  template Retrieve::Result run(Retrieve const&, CommonOptions const&);                \
  template Predict::Result run(Predict const&, CommonOptions const&)
