// Brings the settings in a checkpoint of version 0.1 up to date. A program wrote its flags as they
// were typed, and a recipe its options under other names.
#pragma once

#include "ccnn/io/model_file.hpp"
#include "ccnn/train/detail/option_list.hpp"

namespace ccnn::detail {

inline Settings format_settings(ImageFormat const& format) {
  return {{"size", text(format.size)},
          {"crop", text(std::setprecision(15), format.crop)},
          {"colour", format.channels == 3 ? "rgb" : "grey"}};
}

inline bool is_of_version_0_1(Settings const& saved) {
  return saved.contains("the data") && !saved.contains("size");
}

/// Its recipe hashed the pixels of image files, which another decoder or -march rounds otherwise.
inline bool has_hash_of_pixels(Settings const& saved) {
  return saved.contains("the image") && is_of_version_0_1(saved);
}

inline Settings renamed_settings(Settings const& saved, OptionList const& list) {
  Settings renamed;
  for (auto [name, value] : saved) {
    if (Option const* const option = list.find(name)) {
      if (option->type.empty()) value = value == "false" || value == "0" ? "" : "true";
      bool const is_whole = value.find_first_of(".eE") == std::string::npos;
      if (option->type == "NUMBER" && !is_whole)
        value = text(std::setprecision(15), number_in<double>(value, name));
      if (option->type == "NUMBER" && is_whole && value[0] == '0')
        value = text(std::stoull(value, nullptr, 0));
      if (value == "from_data" || value == "within_class") value = option->choices.at(0);
      if (option->is_recorded(value)) renamed[option->name] = value;
    } else if (name != "the image" && name != "--channels-last") {
      renamed[name == "--occlude" ? "occlude" : name] = value;
    }
  }
  std::string& data = renamed["the data"];
  if (auto const at = data.find(", of maps "); at != std::string::npos) {
    renamed["the maps"] =
        text(std::hex, number_in<std::uint64_t>(data.substr(data.rfind(' ') + 1), "the maps"));
    data.resize(at);
  }
  return renamed;
}

/// The settings of an old checkpoint, as today's recipe would have recorded them. Its network and
/// its optimiser may rest on defaults that have changed, so this sets those options unless they are
/// given.
inline Settings upgrade(ModelFile const& checkpoint, OptionList const& list) {
  auto state = checkpoint.training_state();
  Settings saved = renamed_settings(state.settings, list);
  saved.merge(format_settings(checkpoint.info().format));
  auto const imply = [&](char const* name, std::string const& value) {
    Option const& option = *list.find(name);
    if (saved.emplace(name, value).second && !option.is_given()) option.set(value);
  };
  bool const has_flags = !state.settings.contains("the image");
  if (Option const& held = *list.find("validation"); !has_flags && held.is_given())
    saved[held.name] = held.get();
  if (list.find("depth") != nullptr && state.notes["defaults version"] < 2) {
    std::string const model = list.find("model")->get();
    if (model != "gated" && !model.starts_with("cnn")) imply("depth", "3");
    if (!saved.contains("recipe")) imply("dropout", "0.2");
    if (!saved.contains("recipe")) imply("grow_after", "0.25");
  }
  if (list.find("depth") != nullptr && !saved.contains("recipe")) {
    imply("norm", "none");
    imply("loss", "softmax");
    imply("exposure", "keep");
    if (!checkpoint.info().pairs) imply("mirror", "none");
    if (std::string const model = list.find("model")->get(); model == "ccnn" || model == "forest")
      imply("filters", "20,20,40");
  }
  if (!saved.contains("finetune")) return saved;
  if (has_flags && !state.settings.contains("--finetune-epochs")) imply("finetune_epochs", "3");
  if (state.notes["fine-tunes the last layers"] == 0) {
    imply("finetune_from", checkpoint.blueprint().parts.at(0).parts.at(0).name);
    imply("batch", "32");
  }
  return saved;
}

}  // namespace ccnn::detail
