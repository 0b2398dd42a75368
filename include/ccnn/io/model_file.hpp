// Models and checkpoints as safetensors files. docs/formats.md describes their metadata.
#pragma once

#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/arrays/safetensors.hpp"
#include "ccnn/io/detail/shared_weights.hpp"
#include "ccnn/nn/factory.hpp"
#include "ccnn/optim/optimiser.hpp"

namespace ccnn {

/// What it takes, beside the network, to apply a model to an image.
struct ModelInfo {
  std::vector<std::string> classes;
  ImageFormat format{};
  bool pairs = false;   ///< It takes two images, joined along the channels.
  bool mirror = false;  ///< Its scores are the mean of an image's and of the mirror image's.
  /// If it takes feature maps and no images, the (positions, channels) that it was trained on.
  std::optional<Shape<2>> maps{};
  /// The Prediction::typicality of held-out images of its classes, in rising order. It may be
  /// empty.
  std::vector<float> typicality{};
  /// For adding classes to a linear classifier: the mean of what it reads, which may be empty, and
  /// the length of a new class's weights as a fraction of a trained one's.
  std::vector<float> feature_mean{};
  double new_class_length = 1;
  /// The image_id() of each file that it was trained on, or a map's key, in rising order. Empty if
  /// they are not known.
  std::vector<std::uint64_t> training_ids{};
  std::optional<bool> channels_last{};  ///< Of the array of maps that it was trained on, if known.

  [[nodiscard]] bool was_trained_on(std::uint64_t id) const {
    return std::binary_search(training_ids.begin(), training_ids.end(), id);
  }

  /// Of the network's input, for one sample.
  [[nodiscard]] Shape<4> sample_shape() const {
    if (maps) return {1, 1, (*maps)[0], (*maps)[1]};
    Shape<3> const image = format.shape();
    return {1, image[0], image[1], image[2] * (pairs ? 2 : 1)};
  }
};

namespace detail {

/// Where a training stood.
struct TrainingState {
  Index step = 0;                         ///< The next one to take.
  std::map<std::string, double> notes{};  ///< Whatever else the loop must remember.
  Settings settings{};                    ///< What must be the same to resume.
  /// Of the optimiser, if it is saved: its updates, and those that each parameter has missed.
  Index updates = 0;
  std::vector<Index> missed_updates{};
};

CCNN_API void write_model_file(std::filesystem::path const& path, Blueprint const& blueprint,
                               ModelInfo const& info, std::vector<NamedTensor> tensors,
                               std::vector<std::string> const& switched_on,
                               TrainingState const* state);

/// `parameters` are the model's, and any other arrays to keep. With a `state` it is a checkpoint.
template <Backend B, Real T>
void write_model(std::filesystem::path const& path, B& backend, Layer<B, T>& model,
                 ModelInfo const& info, ParameterList<B, T> const& parameters,
                 TrainingState const* state) {
  std::vector<std::string> switched_on;
  for (auto const& [name, is_on] : ListInternals::switches(parameters)) {
    if (*is_on) switched_on.push_back(name);
  }
  std::vector<NamedTensor> tensors;
  for (auto const& parameter : parameters) {
    auto const fetch = [&backend, &parameter](void* target) {
      T* const values = static_cast<T*>(target);
      backend.download(values, parameter.value.flat().data(),
                       parameter.value.size() * Index{sizeof(T)});
      require<NumericError>(std::all_of(values, values + parameter.value.size(), is_finite<T>),
                            "not saved: ", parameter.name,
                            " holds NaN or infinity; lower the learning rate");
    };
    tensors.push_back({parameter.name, parameter.shape, sizeof(T), fetch});
  }
  write_model_file(path, model.blueprint(), info, std::move(tensors), switched_on, state);
}

/// The optimiser may be null.
template <Backend B, Real T>
void write_checkpoint(std::filesystem::path const& path, B& backend, Layer<B, T>& model,
                      ModelInfo const& info, TrainingState state,
                      std::type_identity_t<Optimiser<B, T>>* optimiser,
                      ParameterList<B, T> parameters) {
  state.updates = 0;
  state.missed_updates.clear();
  if (optimiser != nullptr) {
    parameters.add("__optimiser__", optimiser->state());
    state.updates = optimiser->updates();
    state.missed_updates.assign(optimiser->missed_updates().begin(),
                                optimiser->missed_updates().end());
  }
  write_model(path, backend, model, info, parameters, &state);
}

}  // namespace detail

/// An earlier file survives if the write fails or is cut off.
template <Backend B, Real T>
void save_model(std::filesystem::path const& path, B& backend, Layer<B, T>& model,
                ModelInfo const& info) {
  detail::write_model(path, backend, model, info, model.parameters(), nullptr);
}

/// A saved model or checkpoint. Opening reads and checks the header. The checkpoint of a finished
/// training may take some of its weights from the model.safetensors beside it.
class ModelFile {
 public:
  explicit ModelFile(std::filesystem::path const& path);

  [[nodiscard]] std::filesystem::path const& path() const { return file_.path(); }
  [[nodiscard]] Blueprint const& blueprint() const { return blueprint_; }
  [[nodiscard]] ModelInfo const& info() const { return info_; }

  [[nodiscard]] detail::TrainingState training_state() const;

  /// Builds the network and loads its weights. They stay when a network around it is initialised.
  template <Backend B, Real T>
  [[nodiscard]] std::unique_ptr<Layer<B, T>> build(B& backend, LayerFactory<B, T> const& factory) {
    require_shared_weights(!shares_weights() || beside_.has_value());
    try {
      auto model = factory.build(blueprint_);
      // Values and gradients, from as little as two bytes each: an architecture cannot claim more.
      detail::WeightBudget const budget(1024 +
                                        2 * (file_.bytes() + (beside_ ? beside_->bytes() : 0)));
      model->initialise(backend, 0);
      load(backend, model->parameters());
      return model;
    } catch (FileError const&) {
      throw;
    } catch (BackendError const&) {
      throw;
    } catch (Error const& error) {
      detail::fail<FileError>(path().string(),
                              ": the architecture cannot be built: ", error.what());
    }
  }

  /// Loads into a model that exists. If anything is wrong with the file, nothing is changed.
  template <Backend B, Real T>
  void load(B& backend, ParameterList<B, T> const& parameters) {
    std::vector<Tensor<T, 1>> values;
    auto const is_shared = [&](auto const& one) {
      return shares_weights() && !file_.has(one.name);
    };
    for (auto const& parameter : parameters) {
      if (!is_shared(parameter)) file_.require_shape(parameter.name, parameter.shape);
    }
    detail::WeightsDigest digest;
    for (auto const& parameter : parameters) {
      values.push_back(is_shared(parameter) ? shared_values(backend, parameter)
                                            : file_.read<T>(parameter.name));
      if (is_shared(parameter)) digest.add(parameter.name, values.back());
    }
    require_shared_weights(std::none_of(parameters.begin(), parameters.end(), is_shared) ||
                           digest.hex() == file_.metadata().at(detail::shared_weights_key));
    for (auto next = values.begin(); auto const& parameter : parameters)
      upload(backend, *next++, parameter.value.flat());
    for (auto const& [name, is_on] : detail::ListInternals::switches(parameters))
      *is_on = std::count(switched_on_.begin(), switched_on_.end(), name) > 0;
    for (auto const& layer : detail::ListInternals::layers(parameters))
      layer->change_origins(detail::Origin::drawn, detail::Origin::loaded);
  }

  /// Restores the optimiser, if one was saved.
  template <Backend B, Real T>
  void load(B& backend, Optimiser<B, T>& optimiser) {
    auto [step, notes, settings, updates, missed] = training_state();
    if (updates <= 0) return;
    if (missed.empty()) missed.resize(optimiser.missed_updates().size());
    detail::require_of_file(missed.size() == optimiser.missed_updates().size(), path(),
                            "its optimiser had ", missed.size(), " parameters, and this one has ",
                            optimiser.missed_updates().size());
    ParameterList<B, T> state;
    state.add("__optimiser__", optimiser.state());
    load(backend, state);
    optimiser.set_updates(updates);
    std::copy(missed.begin(), missed.end(), optimiser.missed_updates().begin());
  }

 private:
  [[nodiscard]] bool shares_weights() const {
    return file_.metadata().contains(detail::shared_weights_key);
  }

  void require_shared_weights(bool are_there) const {
    detail::require_of_file(are_there, path(), "the backbone of this finished run is in the ",
                            detail::model_file_name,
                            " that was saved beside it; put that file back, or use it instead");
  }

  /// Without the model file, a frozen backbone that is loaded already serves as well.
  template <Backend B>
  [[nodiscard]] auto shared_values(B& backend, auto const& parameter) {
    auto values = download(backend, parameter.value.flat());
    if (beside_ && beside_->has(parameter.name) &&
        beside_->entry(parameter.name).shape == parameter.shape)
      return beside_->read<std::remove_cvref_t<decltype(values(0))>>(parameter.name);
    return values;
  }

  SafetensorsFile file_;
  std::optional<SafetensorsFile> beside_;  ///< The model file, if it has some of the weights.
  Blueprint blueprint_;
  ModelInfo info_;
  std::vector<std::string> switched_on_;
};

}  // namespace ccnn

#ifndef CCNN_COMPILED
#include "ccnn/io/detail/model_file-inl.hpp"
#endif
