// Names in JSON. A file's or a class's name is any bytes, and JSON strings are UTF-8.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace ccnn::detail {

/// A list of strings, where a name that is not UTF-8 is the list of its bytes.
inline std::string names_to_json(std::vector<std::string> const& names) {
  auto list = nlohmann::json::array();
  for (auto const& name : names) {
    try {
      static_cast<void>(nlohmann::json(name).dump());
      list.push_back(name);
    } catch (nlohmann::json::type_error const&) {
      list.push_back(std::vector<unsigned char>(name.begin(), name.end()));
    }
  }
  return list.dump();
}

inline std::vector<std::string> names_from_json(nlohmann::json const& list) {
  std::vector<std::string> names;
  for (auto const& name : list.get_ref<nlohmann::json::array_t const&>()) {
    if (name.is_string()) {
      names.push_back(name.get<std::string>());
    } else {
      auto const bytes = name.get<std::vector<unsigned char>>();
      names.emplace_back(bytes.begin(), bytes.end());
    }
  }
  return names;
}

}  // namespace ccnn::detail
