// A job sets up its data, and then hands its step to serve(), which repeats it on request.
//
// `--revision` sends today's settings to an older commit's worker, so keep their names.
#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>

#include "ccnn/ccnn.hpp"

namespace bench {

using ccnn::Index;

/// The NAME=VALUE words of the command line.
struct Settings {
  std::map<std::string, std::string> values;

  [[nodiscard]] bool has(std::string const& name) const { return values.contains(name); }

  [[nodiscard]] std::string const& word(std::string const& name) const {
    if (!has(name)) throw std::invalid_argument("this job needs " + name + "=VALUE");
    return values.at(name);
  }

  [[nodiscard]] Index integer(std::string const& name) const { return std::stoll(word(name)); }

  template <class Value>
  [[nodiscard]] Value choice(std::string const& name,
                             std::map<std::string, Value> const& choices) const {
    auto const found = choices.find(word(name));
    if (found == choices.end()) throw std::invalid_argument("unknown " + name + " " + word(name));
    return found->second;
  }
};

/// For each count on standard input, takes that many steps, and prints their seconds and the bytes
/// of the backend's workspace.
void serve(ccnn::Cpu& backend, std::function<void()> const& step);

using Job = void (*)(ccnn::Cpu& backend, Settings const& settings);

// Every job takes record=FILE, where it writes its result.

/// given=FILE with "maps" and "weights", whose names may have a prefix=. With solver= and rank= it
/// is forward alone.
void pooling_job(ccnn::Cpu& backend, Settings const& settings);
/// operation=retraction|pairs
void manifold_job(ccnn::Cpu& backend, Settings const& settings);
/// depth= strategy= batch= training=0|1, and optionally imbalance=
void tree_job(ccnn::Cpu& backend, Settings const& settings);
/// half=0|1
void gates_job(ccnn::Cpu& backend, Settings const& settings);
/// given=WEIGHTS side= batch= photos=FILE, which lists one path on each line
void backbone_job(ccnn::Cpu& backend, Settings const& settings);
/// side= photos=FILE
void reading_job(ccnn::Cpu& backend, Settings const& settings);
/// given=WEIGHTS side= batch=
void fine_tuning_job(ccnn::Cpu& backend, Settings const& settings);

}  // namespace bench
