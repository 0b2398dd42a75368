// The trainings of grassmann_classify, for a backend to run.
#pragma once

#include "grassmann/recipes/extend.hpp"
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

struct OnMaps {
  using Result = grassmann::ClassifyResult;

  ccnn::Catalogue const& data;
  ccnn::SampleSource const& maps;
  grassmann::ClassifyOptions const& options;

  template <ccnn::Backend B>
  Result run(B& backend, ccnn::Collective<B>* processes) const {
    return grassmann::train_on_maps(backend, data, maps, options, {processes}).result();
  }
};

struct Extend {
  using Result = grassmann::ExtendResult;

  std::filesystem::path model;
  ccnn::Catalogue const& data;
  ccnn::SampleSource const& source;
  grassmann::ExtendOptions const& options;
  std::filesystem::path out;

  template <ccnn::Backend B>
  Result run(B& backend) const {
    auto extended = grassmann::extend_classifier(backend, model, data, source, options);
    extended.save(out / "model.safetensors");
    return std::move(extended).result();
  }
};

}  // namespace tools
