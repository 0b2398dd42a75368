// The kinds of one thing, such as heads, each described once and chosen by name.
#pragma once

#include <algorithm>
#include <concepts>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ccnn/core/error.hpp"

namespace ccnn {

/// Options that are out of range or do not fit together, whatever the data. A message names each
/// option between backticks.
class OptionError : public Error {
 public:
  using Error::Error;
};

/// Names of options, each with a value as text.
using Settings = std::map<std::string, std::string>;

namespace detail {

/// "a, b or c"
inline std::string alternatives(std::vector<std::string> const& words) {
  std::string all;
  for (std::size_t i = 0; i < words.size(); ++i)
    all += (i == 0 ? "" : i + 1 < words.size() ? ", " : " or ") + words[i];
  return all;
}

}  // namespace detail

/// A `Kind` has a `name`. Where it has `options`, they are those that it takes, with their defaults
/// in words.
template <class Kind>
class Table {
 public:
  /// `chosen_by` is the option that names a kind, for messages.
  explicit Table(std::string chosen_by) : chosen_by_(std::move(chosen_by)) {}

  /// The descriptions alone, without what builds each kind on a backend.
  template <class Buildable>
    requires std::derived_from<Buildable, Kind>
  Table(Table<Buildable> const& other)
      : chosen_by_(other.chosen_by()), kinds_(other.begin(), other.end()) {}

  void add(Kind kind) {
    detail::require(!kind.name.empty() && find(kind.name) == nullptr, "a new ", chosen_by_,
                    " needs a name of its own, not \"", kind.name, '"');
    kinds_.push_back(std::move(kind));
  }

  [[nodiscard]] auto begin() const { return kinds_.begin(); }
  [[nodiscard]] auto end() const { return kinds_.end(); }
  [[nodiscard]] std::string const& chosen_by() const { return chosen_by_; }

  /// Null if there is none of this name.
  [[nodiscard]] Kind const* find(std::string_view name) const {
    auto const found = std::find_if(begin(), end(), [&](auto& kind) { return kind.name == name; });
    return found != end() ? &*found : nullptr;
  }

  [[nodiscard]] Kind const& operator[](std::string_view name) const {
    Kind const* const found = find(name);
    if (found != nullptr) return *found;
    detail::fail<OptionError>('`', chosen_by_, "`: there is none named \"", name, "\"; choose ",
                              detail::alternatives(names()));
  }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(kinds_.size());
    for (auto const& kind : kinds_) all.push_back(kind.name);
    return all;
  }

  /// Throws unless the kind of this name takes all the options that were given.
  void require_options(std::string_view name, Settings const& given) const {
    Kind const& chosen = (*this)[name];
    for (auto const& [option, value] : given) {
      if (chosen.options.contains(option)) continue;
      std::vector<std::string> takers;
      for (auto const& kind : kinds_) {
        if (kind.options.contains(option)) takers.push_back(kind.name);
      }
      detail::fail<OptionError>('`', option, "`: only for `", chosen_by_, "` ",
                                detail::alternatives(takers));
    }
  }

 private:
  std::string chosen_by_;
  std::vector<Kind> kinds_;
};

namespace detail {

/// The kinds that the library comes with, each a type with info() and build().
template <class... Entry>
struct BuiltIn {
  /// kind_of(entry) makes a row.
  static auto table(std::string chosen_by, auto const& kind_of) {
    Table<std::common_type_t<decltype(kind_of(Entry()))...>> table(std::move(chosen_by));
    (table.add(kind_of(Entry())), ...);
    return table;
  }
  static auto descriptions(std::string chosen_by) {
    return table(std::move(chosen_by), [](auto entry) { return entry.info(); });
  }
};

}  // namespace detail
}  // namespace ccnn
