// What a recipe returns: the network, ready to apply or to save, and how it did.
#pragma once

#include "ccnn/eval/predictor.hpp"
#include "ccnn/train/result.hpp"

namespace ccnn {

/// The backend must outlive it.
template <Backend B, std::derived_from<TrainingResult> Result = TrainingResult>
class TrainedModel {
 public:
  TrainedModel(B& backend, std::shared_ptr<Layer<B>> network, ModelInfo info, Result result)
      : backend_(&backend),
        network_(std::move(network)),
        info_(std::move(info)),
        result_(std::move(result)) {}

  /// On the test images, from 0 to 1.
  [[nodiscard]] double accuracy() const { return result_.test.overall.accuracy(); }
  [[nodiscard]] Result const& result() const& { return result_; }
  [[nodiscard]] Result& result() & { return result_; }
  [[nodiscard]] Result result() && { return std::move(result_); }
  [[nodiscard]] ModelInfo const& info() const { return info_; }
  [[nodiscard]] Layer<B>& network() const { return *network_; }

  /// As a model file, which `predict` and grassmann::load_predictor() open.
  void save(std::filesystem::path const& path) const {
    save_model(path, *backend_, *network_, info_);
  }

  [[nodiscard]] Prediction predict(Pixels image) const {
    return predictor().predict(*backend_, image);
  }

  /// For batches, for pairs and for other threads. It shares the network.
  [[nodiscard]] Predictor<B> predictor() const { return {network_, info_}; }

 private:
  B* backend_;
  std::shared_ptr<Layer<B>> network_;
  ModelInfo info_;
  Result result_;
};

}  // namespace ccnn
