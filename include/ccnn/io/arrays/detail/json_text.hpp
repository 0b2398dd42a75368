// JSON in the headers of files. A file's or a class's name is any bytes, and JSON strings are
// UTF-8.
#pragma once

#include <nlohmann/json.hpp>  // On Debian or Ubuntu: sudo apt install nlohmann-json3-dev

#include "ccnn/io/files/detail/file.hpp"

namespace ccnn::detail {

/// Nesting is limited, because whatever walks the result recurses.
inline nlohmann::json parse_json(std::string const& text) {
  return nlohmann::json::parse(text, [](int depth, auto /*event*/, nlohmann::json& /*value*/) {
    if (depth >= 100) throw std::length_error("it is nested more than 100 deep");
    return true;
  });
}

/// Runs read(), and blames the file for JSON that is malformed or lacks what is asked of it.
inline auto reading_json(std::filesystem::path const& path, std::string_view what,
                         auto const& read) {
  try {
    return read();
  } catch (nlohmann::json::exception const& error) {
    fail<FileError>(path.string(), ": ", what, " is malformed: ", error.what());
  } catch (std::length_error const& error) {
    fail<FileError>(path.string(), ": ", what, " is malformed: ", error.what());
  }
}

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
