// Models and checkpoints as safetensors files. docs/formats.md describes their metadata.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/arrays/detail/json_text.hpp"
#include "ccnn/io/arrays/safetensors.hpp"
#include "ccnn/io/detail/one_branch.hpp"
#include "ccnn/nn/factory.hpp"
#include "ccnn/optim/optimiser.hpp"

namespace ccnn {

inline constexpr int model_format_version = 1;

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

/// Where a training stood.
struct TrainingState {
  Index step = 0;                         ///< The next one to take.
  std::map<std::string, double> notes{};  ///< Whatever else the loop must remember.
  Metadata settings{};                    ///< What must be the same to resume.
};

namespace detail {

inline nlohmann::json to_json(Blueprint const& blueprint) {
  nlohmann::json json{{"kind", blueprint.kind}};
  if (!blueprint.name.empty()) json["name"] = blueprint.name;
  if (!blueprint.options.empty()) json["options"] = blueprint.options;
  for (auto const& part : blueprint.parts) json["parts"].push_back(to_json(part));
  return json;
}

inline Blueprint blueprint_from(nlohmann::json const& json) {
  Blueprint blueprint{json.at("kind").get<std::string>()};
  if (json.contains("name")) json["name"].get_to(blueprint.name);
  if (json.contains("options")) json["options"].get_to(blueprint.options);
  if (!json.contains("parts")) return blueprint;
  for (auto const& part : json["parts"]) blueprint.parts.push_back(blueprint_from(part));
  return blueprint;
}

/// A header has no room for a million ids, so they are a tensor, in 16-bit parts that any Real
/// holds.
inline constexpr char const* training_ids_tensor = "__training_ids__";

template <Real T>
Tensor<T, 1> in_quarters(std::vector<std::uint64_t> const& ids) {
  Tensor<T, 1> quarters(Shape{4 * ids.size()});
  for (Index i = 0; i < quarters.size(); ++i)
    quarters(i) = static_cast<T>(ids.data()[i / 4] >> (48 - i % 4 * 16) & 0xffff);
  return quarters;
}

inline std::vector<std::uint64_t> from_quarters(Tensor<float, 1> const& quarters) {
  std::vector<std::uint64_t> ids(static_cast<std::size_t>(quarters.size() / 4));
  for (Index i = 0; i < 4 * std::ssize(ids); ++i) {
    std::uint64_t& id = ids.data()[i / 4];
    id = id << 16 | static_cast<std::uint64_t>(std::clamp(quarters(i), 0.0F, 65535.0F));
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

template <Backend B, Real T>
void write_model(std::filesystem::path const& path, B& backend, Layer<B, T>& model,
                 ModelInfo const& info, ParameterList<B, T> const& parameters, Metadata metadata) {
  metadata["format"] = "ccnn-model";
  metadata["version"] = std::to_string(model_format_version);
  metadata["architecture"] = to_json(model.blueprint()).dump();
  metadata["classes"] = names_to_json(info.classes);
  metadata["preprocessing"] = nlohmann::json{
      {"size", info.format.size},
      {"crop", info.format.crop},
      {"channels", info.format.channels},
      {"jpeg", info.format.stb_jpeg ? "stb" : "libjpeg"},
      {"sixteen_bits", info.format.all_16_bits ? "all" : "as_used"},
      {"pairs", info.pairs},
      {"mirror", info.mirror}}.dump();
  if (info.maps) metadata["maps"] = nlohmann::json{(*info.maps)[0], (*info.maps)[1]}.dump();
  if (info.channels_last) metadata["channels_last"] = nlohmann::json(*info.channels_last).dump();
  if (!info.typicality.empty()) metadata["typicality"] = nlohmann::json(info.typicality).dump();
  if (!info.feature_mean.empty()) {
    metadata["feature_mean"] = nlohmann::json(info.feature_mean).dump();
    metadata["new_class_length"] = nlohmann::json(info.new_class_length).dump();
  }
  std::vector<std::string> switched_on;
  for (auto const& [name, is_on] : ListInternals::switches(parameters)) {
    if (*is_on) switched_on.push_back(name);
  }
  metadata["switches"] = names_to_json(switched_on);
  std::vector<NamedTensor<T>> tensors;
  for (auto const& parameter : parameters) {
    tensors.push_back(
        {parameter.name, parameter.shape, [&backend, &parameter] {
           auto values = download(backend, parameter.value.flat());
           require<NumericError>(
               std::all_of(values.data(), values.data() + values.size(), is_finite<T>),
               "not saved: ", parameter.name, " holds NaN or infinity; lower the learning rate");
           return values;
         }});
  }
  if (!info.training_ids.empty()) {
    tensors.push_back({training_ids_tensor, {std::ssize(info.training_ids), 4}, [&info] {
                         return in_quarters<T>(info.training_ids);
                       }});
  }
  write_safetensors(path, tensors, metadata);
}

/// `parameters` are the model's, and any other arrays to keep.
template <Backend B, Real T>
void write_checkpoint(std::filesystem::path const& path, B& backend, Layer<B, T>& model,
                      ModelInfo const& info, TrainingState const& state, Optimiser<B, T>* optimiser,
                      ParameterList<B, T> parameters) {
  nlohmann::json training{
      {"step", state.step}, {"notes", state.notes}, {"settings", state.settings}};
  if (optimiser != nullptr) {
    parameters.add("__optimiser__", optimiser->state());
    training["updates"] = optimiser->updates();
    auto const missed = optimiser->missed_updates();
    if (std::any_of(missed.begin(), missed.end(), [](Index count) { return count > 0; }))
      training["missed_updates"] = std::vector(missed.begin(), missed.end());
  }
  write_model(path, backend, model, info, parameters, {{"training", training.dump()}});
}

}  // namespace detail

/// An earlier file survives if the write fails or is cut off.
template <Backend B, Real T>
void save_model(std::filesystem::path const& path, B& backend, Layer<B, T>& model,
                ModelInfo const& info) {
  detail::write_model(path, backend, model, info, model.parameters(), {});
}

/// A model file that also holds the training's state, and the optimiser's if one is given.
template <Backend B, Real T>
void save_checkpoint(std::filesystem::path const& path, B& backend, Layer<B, T>& model,
                     ModelInfo const& info, TrainingState const& state,
                     std::type_identity_t<Optimiser<B, T>>* optimiser) {
  detail::write_checkpoint(path, backend, model, info, state, optimiser, model.parameters());
}

/// A saved model or checkpoint. Opening reads and checks the header.
class ModelFile {
 public:
  explicit ModelFile(std::filesystem::path const& path) : file_(path) {
    auto const& metadata = file_.metadata();
    detail::require_of_file(
        metadata.contains("format") && metadata.at("format") == "ccnn-model", path,
        "this is not a ccnn model; give the model.safetensors that a training wrote to --out");
    detail::reading_json(path, "the metadata", [&] {
      detail::require_of_file(field("version") == model_format_version, path,
                              "the model's format is version ", field("version").dump(),
                              ", and this ccnn reads version ", model_format_version);
      blueprint_ = detail::blueprint_from(field("architecture"));
      auto const input = field("preprocessing");
      info_ = {detail::names_from_json(field("classes")),
               {input.at("size").get<Index>(), input.at("crop").get<double>(),
                input.at("channels").get<Index>(), input.value("jpeg", "stb") == "stb",
                input.value("sixteen_bits", "all") == "all"},
               input.at("pairs").get<bool>(),
               input.at("mirror").get<bool>()};
      if (metadata.contains("maps")) {
        auto const sides = field("maps").get<std::array<std::int32_t, 2>>();
        detail::require_of_file(sides[0] > 0 && sides[1] > 0, path, "its maps have no values");
        info_.maps = Shape<2>{sides[0], sides[1]};
      }
      if (metadata.contains("channels_last"))
        info_.channels_last = field("channels_last").get<bool>();
      if (metadata.contains("typicality")) field("typicality").get_to(info_.typicality);
      if (metadata.contains("feature_mean")) {
        field("feature_mean").get_to(info_.feature_mean);
        field("new_class_length").get_to(info_.new_class_length);
      }
      std::sort(info_.typicality.begin(), info_.typicality.end());
      if (metadata.contains("switches")) switched_on_ = detail::names_from_json(field("switches"));
    });
    if (file_.has(detail::training_ids_tensor))
      info_.training_ids = detail::from_quarters(file_.read<float>(detail::training_ids_tensor));
  }

  [[nodiscard]] std::filesystem::path const& path() const { return file_.path(); }
  [[nodiscard]] Blueprint const& blueprint() const { return blueprint_; }
  [[nodiscard]] ModelInfo const& info() const { return info_; }

  [[nodiscard]] TrainingState training_state() const {
    return detail::reading_json(path(), "the metadata", [&] {
      auto const training = field("training");
      return TrainingState{training.at("step").get<Index>(),
                           training.at("notes").get<std::map<std::string, double>>(),
                           training.at("settings").get<Metadata>()};
    });
  }

  /// Builds the network and loads its weights. They stay when a network around it is initialised.
  template <Backend B, Real T>
  [[nodiscard]] std::unique_ptr<Layer<B, T>> build(B& backend, LayerFactory<B, T> const& factory) {
    try {
      auto model = factory.build(blueprint_);
      // Values and gradients, from as little as two bytes each: an architecture cannot claim more.
      detail::WeightBudget const budget(1024 + 2 * file_.bytes());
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
    for (auto const& parameter : parameters) file_.require_shape(parameter.name, parameter.shape);
    for (auto const& parameter : parameters) values.push_back(file_.read<T>(parameter.name));
    for (auto next = values.begin(); auto const& parameter : parameters)
      upload(backend, *next++, parameter.value.flat());
    for (auto const& [name, is_on] : detail::ListInternals::switches(parameters)) {
      if (switched_on_) {
        *is_on = std::count(switched_on_->begin(), switched_on_->end(), name) > 0;
      } else if (detail::trained_one_branch(file_, name.substr(0, name.rfind('.') + 1))) {
        *is_on = true;
      }
    }
    for (auto const& layer : detail::ListInternals::layers(parameters))
      layer->change_origins(detail::Origin::drawn, detail::Origin::loaded);
  }

  /// Restores the optimiser, if one was saved.
  template <Backend B, Real T>
  void load(B& backend, Optimiser<B, T>& optimiser) {
    Index const updates = detail::reading_json(
        path(), "the metadata", [&] { return field("training").value("updates", Index{0}); });
    if (updates <= 0) return;
    auto const missed = detail::reading_json(path(), "the metadata", [&] {
      return field("training")
          .value("missed_updates", std::vector<Index>(optimiser.missed_updates().size()));
    });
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
  [[nodiscard]] nlohmann::json field(std::string const& key) const {
    detail::require_of_file(file_.metadata().contains(key), path(), "the metadata has no \"", key,
                            '"');
    return detail::parse_json(file_.metadata().at(key));
  }

  SafetensorsFile file_;
  Blueprint blueprint_;
  ModelInfo info_;
  std::optional<std::vector<std::string>> switched_on_;
};

}  // namespace ccnn
