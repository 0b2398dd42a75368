// The trainings, for a backend to run. Each is one call of the library.
#pragma once

#include "ccnn/recipes/verification.hpp"
#include "grassmann/recipes/classifier.hpp"

namespace tools {

struct Identify {
  using Result = ccnn::ConditionalResult;
  std::filesystem::path data;
  ccnn::ConditionalOptions const& options;

  template <ccnn::Backend B>
  Result run(B& backend, ccnn::Collective<B>* processes) const {
    return ccnn::train_conditional(backend, data, options, {processes}).result();
  }
};

struct Verify {
  using Result = ccnn::VerificationResult;
  std::filesystem::path data;
  ccnn::ConditionalOptions const& options;
  ccnn::VerificationOptions const& protocol;

  template <ccnn::Backend B>
  Result run(B& backend, ccnn::Collective<B>* processes) const {
    return ccnn::cross_validate(backend, data, options, protocol, {processes});
  }
};

struct Classify {
  using Result = grassmann::ClassifyResult;
  std::filesystem::path data;
  grassmann::ClassifyOptions const& options;

  template <ccnn::Backend B>
  Result run(B& backend, ccnn::Collective<B>* processes) const {
    return grassmann::train_classifier(backend, data, options, {processes}).result();
  }
};

struct Extend {
  using Result = grassmann::ExtendResult;
  std::filesystem::path model;
  std::filesystem::path data;
  grassmann::ExtendOptions options;
  ccnn::SavingOptions const& saving;  ///< Its folder is settled once the data is listed.

  template <ccnn::Backend B>
  Result run(B& backend) const {
    auto extended = grassmann::extend_classifier(backend, model, data, options);
    extended.save(saving.folder / "model.safetensors");
    return std::move(extended).result();
  }
};

}  // namespace tools
