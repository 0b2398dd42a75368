// What a layer says of itself so that it can be built again: its kind, its options and its parts.
//
// An options struct lists its members once, as `void fields(auto&& visit) { visit("name", x); }`.
// One call of visit() may take several names, each followed by its member.
#pragma once

#include <array>
#include <cmath>
#include <map>
#include <type_traits>
#include <vector>

#include "ccnn/core/shape.hpp"

namespace ccnn {
namespace detail {

/// Calls visit(name, number) on every number in the named values, naming nested ones "outer.inner".
template <class Value>
void visit_numbers(auto const& visit, std::string const& outer, std::string const& inner,
                   Value& value, auto&... others) {
  std::string const name = outer.empty() ? inner : outer + '.' + inner;
  if constexpr (std::is_arithmetic_v<Value> || std::is_enum_v<Value>) {
    visit(name, value);
  } else if constexpr (requires { value[0]; }) {
    for (int i = 0; i < static_cast<int>(sizeof value / sizeof value[0]); ++i)
      visit_numbers(visit, name, std::to_string(i), value[i]);
  } else {
    value.fields([&](auto&&... fields) { visit_numbers(visit, name, fields...); });
  }
  if constexpr (sizeof...(others) > 0) visit_numbers(visit, outer, others...);
}

}  // namespace detail

struct Blueprint {
  std::string kind;
  std::map<std::string, double> options{};
  std::vector<Blueprint> parts{};
  std::string name{};  ///< Within the layer that holds this one.

  /// A blueprint with the numbers that the options list in fields().
  template <class Options>
  [[nodiscard]] static Blueprint of(std::string_view kind, Options options) {
    Blueprint blueprint{std::string(kind)};
    auto const write = [&](std::string const& option, auto number) {
      blueprint.options[option] = static_cast<double>(number);
    };
    detail::visit_numbers(write, "", "", options);
    return blueprint;
  }

  // NOLINTNEXTLINE(performance-unnecessary-value-param): the name is moved.
  void add_part(std::string part_name, Blueprint part) {
    part.name = std::move(part_name);
    parts.push_back(std::move(part));
  }

  /// The options as a struct. One that is not listed keeps its default, so a struct may gain
  /// members.
  template <class Options>
  [[nodiscard]] Options read() const {
    Options result{};
    std::size_t known = 0;
    auto const take = [&]<class Number>(std::string const& option, Number& number) {
      auto const found = options.find(option);
      if (found == options.end()) return;
      ++known;
      double const value = found->second;
      if constexpr (std::is_floating_point_v<Number>) {
        number = static_cast<Number>(value);
      } else {
        detail::require(std::abs(value) < 0x1p30 && value == std::round(value), kind, ": ", option,
                        " must be a whole number under 2^30, not ", value);
        number = static_cast<Number>(static_cast<int>(value));
      }
    };
    detail::visit_numbers(take, "", "", result);
    detail::require(known == options.size(), kind,
                    ": there is an option that this version does not know; use a newer one");
    return result;
  }

  friend bool operator==(Blueprint const&, Blueprint const&) = default;
};

}  // namespace ccnn
