// The metadata of a model file, which docs/formats.md describes.
#pragma once

#include "ccnn/io/arrays/detail/json_text.hpp"
#include "ccnn/io/model_file.hpp"  // NOLINT(misc-header-include-cycle)

namespace ccnn {

namespace detail {

inline constexpr int model_format_version = 1;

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

/// A header has no room for a million ids, so they are a tensor, in 16-bit parts that a float
/// holds.
inline constexpr char const* training_ids_tensor = "__training_ids__";

inline std::vector<std::uint64_t> from_quarters(Tensor<float, 1> const& quarters) {
  std::vector<std::uint64_t> ids(static_cast<std::size_t>(quarters.size() / 4));
  for (Index i = 0; i < 4 * std::ssize(ids); ++i) {
    std::uint64_t& id = ids.data()[i / 4];
    id = id << 16 | static_cast<std::uint64_t>(std::clamp(quarters(i), 0.0F, 65535.0F));
  }
  std::sort(ids.begin(), ids.end());
  return ids;
}

inline nlohmann::json json_field(SafetensorsFile const& file, std::string const& key) {
  require_of_file(file.metadata().contains(key), file.path(), "the metadata has no \"", key, '"');
  return parse_json(file.metadata().at(key));
}

inline bool has_trained(SafetensorsFile& file, std::string const& prefix, std::string_view suffix) {
  return std::any_of(file.entries().begin(), file.entries().end(), [&](auto const& entry) {
    if (!entry.first.starts_with(prefix) || !entry.first.ends_with(suffix)) return false;
    auto const values = file.read<double>(entry.first);
    return std::any_of(values.data(), values.data() + values.size(),
                       [](double x) { return x != 0; });
  });
}

/// For a file without "switches": those of the trees that were saved before they grew. Biases start
/// at zero, so the root's left child has trained, while its right child and its hyperplane have
/// never seen a sample.
inline std::vector<std::string> ungrown_trees(SafetensorsFile& file) {
  constexpr std::string_view root = "level0.split.batches";
  std::vector<std::string> switches;
  for (auto const& [name, entry] : file.entries()) {
    if (!name.ends_with(root)) continue;
    std::string const tree = name.substr(0, name.size() - root.size());
    if (has_trained(file, tree + "level1.node0.", "bias") &&
        !has_trained(file, tree + "level1.node1.", "bias") && !has_trained(file, name, ""))
      switches.push_back(tree + "one_branch");
  }
  return switches;
}

CCNN_API void write_model_file(std::filesystem::path const& path, Blueprint const& blueprint,
                               ModelInfo const& info, std::vector<NamedTensor> tensors,
                               std::vector<std::string> const& switched_on,
                               TrainingState const* state) {
  Settings metadata{{"format", "ccnn-model"}};
  metadata["version"] = std::to_string(model_format_version);
  metadata["architecture"] = to_json(blueprint).dump();
  metadata["classes"] = names_to_json(info.classes);
  metadata["preprocessing"] = nlohmann::json{
      {"size", info.format.size},
      {"crop", info.format.crop},
      {"channels", info.format.channels},
      {"jpeg", "libjpeg"},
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
  metadata["switches"] = names_to_json(switched_on);
  if (state != nullptr) {
    nlohmann::json training{
        {"step", state->step}, {"notes", state->notes}, {"settings", state->settings}};
    auto const& missed = state->missed_updates;
    if (state->updates > 0) training["updates"] = state->updates;
    if (std::count(missed.begin(), missed.end(), 0) < std::ssize(missed))
      training["missed_updates"] = missed;
    metadata["training"] = training.dump();
  }
  auto const& ids = info.training_ids;
  auto const in_quarters = [&](void* target) {
    for (std::size_t i = 0; i < 4 * ids.size(); ++i)
      static_cast<float*>(target)[i] = static_cast<float>(ids[i / 4] >> (48 - i % 4 * 16) & 0xffff);
  };
  if (!ids.empty())
    tensors.push_back({training_ids_tensor, {std::ssize(ids), 4}, sizeof(float), in_quarters});
  write_safetensors(path, tensors, metadata);
}

}  // namespace detail

CCNN_API ModelFile::ModelFile(std::filesystem::path const& path) : file_(path) {
  auto const& metadata = file_.metadata();
  detail::require_of_file(
      metadata.contains("format") && metadata.at("format") == "ccnn-model", path,
      "this is not a ccnn model; give the model.safetensors that a training wrote to --out");
  auto const field = [&](char const* key) { return detail::json_field(file_, key); };
  detail::reading_json(path, "the metadata", [&] {
    detail::require_of_file(field("version") == detail::model_format_version, path,
                            "the model's format is version ", field("version").dump(),
                            ", and this ccnn reads version ", detail::model_format_version);
    blueprint_ = detail::blueprint_from(field("architecture"));
    auto const input = field("preprocessing");
    info_ = {detail::names_from_json(field("classes")),
             {input.at("size").get<Index>(), input.at("crop").get<double>(),
              input.at("channels").get<Index>(), input.value("sixteen_bits", "all") == "all"},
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
    switched_on_ = metadata.contains("switches") ? detail::names_from_json(field("switches"))
                                                 : detail::ungrown_trees(file_);
  });
  if (shares_weights()) {
    try {
      beside_.emplace(canonical(path).replace_filename(detail::model_file_name));
    } catch (FileError const&) {  // Loading says so, if it needs that file.
    }
  }
  if (file_.has(detail::training_ids_tensor))
    info_.training_ids = detail::from_quarters(file_.read<float>(detail::training_ids_tensor));
}

CCNN_API detail::TrainingState ModelFile::training_state() const {
  return detail::reading_json(path(), "the metadata", [&] {
    auto const training = detail::json_field(file_, "training");
    return detail::TrainingState{
        training.at("step").get<Index>(), training.at("notes").get<std::map<std::string, double>>(),
        training.at("settings").get<Settings>(), training.value("updates", Index{0}),
        training.value("missed_updates", std::vector<Index>())};
  });
}

}  // namespace ccnn
