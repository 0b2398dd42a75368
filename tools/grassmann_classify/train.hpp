// The two trainings of grassmann_classify, for a backend to run.
#pragma once

#include "grassmann/recipes/from_scratch.hpp"
#include "grassmann/recipes/pretrained.hpp"

namespace tools {

struct FromScratch {
  using Result = grassmann::ClassifyResult;

  ccnn::Dataset const& data;
  ccnn::ImageFormat format;
  grassmann::ClassifyOptions const& options;

  template <ccnn::Backend B>
  Result run(B& backend, ccnn::Collective<B>* processes) const {
    return grassmann::train_from_scratch(backend, data, format, options, {processes}).result();
  }
};

struct Pretrained {
  using Result = grassmann::ClassifyResult;

  ccnn::Catalogue const& data;
  ccnn::SampleSource const& images;
  ccnn::ImageFormat format;
  grassmann::ClassifyOptions const& options;

  template <ccnn::Backend B>
  Result run(B& backend, ccnn::Collective<B>* processes) const {
    return grassmann::train_on_pretrained(backend, data, images, format, options, {processes})
        .result();
  }
};

}  // namespace tools
