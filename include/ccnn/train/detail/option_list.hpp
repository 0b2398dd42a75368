// An option is described once. The checks of its value, a program's flag and help, and the settings
// that a checkpoint holds all come from that description.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <iomanip>
#include <optional>

#include "ccnn/core/table.hpp"

namespace ccnn::detail {

struct Range {
  double least;
  double most;
  bool excludes_least = false;
  bool excludes_most = false;

  [[nodiscard]] bool contains(double x) const {
    return (excludes_least ? least < x : least <= x) && (excludes_most ? x < most : x <= most);
  }

  [[nodiscard]] std::string words() const {
    if (!excludes_least && !excludes_most)
      return text(std::setprecision(10), "from ", least, " to ", most);
    return text(excludes_least ? "over " : "at least ", least,
                excludes_most ? " and under " : " and at most ", most);
  }
};

struct OptionTraits {
  std::optional<Range> range{};
  std::vector<std::string> choices{};  ///< For an enumeration, its values' names in order.
  std::string usual{};                 ///< The default, as a value or in words.
  std::string needs{};                 ///< Another option's name.
  std::string excludes{};
  std::string only_for{};   ///< Words for OptionList::refuse().
  bool may_change = false;  ///< When a training is resumed.
  std::string flag{};       ///< By default the name, with dashes.
};

struct Option : OptionTraits {
  std::string name;
  std::string help;
  std::string group;
  std::string type{};                             ///< For the help. A flag has none.
  bool is_optional = false;                       ///< Even its default counts as given.
  std::function<std::string()> get{};             ///< Empty if it is unset.
  std::function<void(std::string const&)> set{};  ///< Throws an OptionError if that is no value.

  [[nodiscard]] bool is_given() const { return !get().empty() && (is_optional || get() != usual); }
  [[nodiscard]] bool is_recorded(std::string const& value) const {
    return !may_change && !value.empty() && value != usual;
  }
};

template <class Number>
Number number_in(std::string const& word, std::string const& option) {
  std::istringstream stream(word);
  stream.imbue(std::locale::classic());
  Number number{};
  require<OptionError>(
      stream >> number && stream.eof() && (std::is_signed_v<Number> || word[0] != '-'), '`', option,
      "`: \"", word, "\" is not a ", std::is_integral_v<Number> ? "whole " : "", "number");
  return number;
}

inline std::vector<std::string> comma_separated(std::string const& list) {
  std::istringstream stream(list);
  std::vector<std::string> words;
  for (std::string word; std::getline(stream, word, ',');) words.push_back(word);
  return words;
}

/// It refers to the fields that are added, which must outlive it.
class OptionList {
 public:
  std::string group = "Options";  ///< The heading in the help, of the options that are added next.

  template <class Field>
  Option& add(char const* name, Field& field, std::string help, OptionTraits traits = {}) {
    Option& option = options_.emplace_back(Option{std::move(traits), name, std::move(help), group});
    if (option.flag.empty())
      std::replace_copy(name, name + option.name.size(), std::back_inserter(option.flag = "--"),
                        '_', '-');
    if constexpr (requires { field.has_value(); }) {
      option.is_optional = true;
      auto const [write, read] = codec_for<typename Field::value_type>(option);
      option.get = [&field, write = write] { return field ? write(*field) : ""; };
      option.set = [&field, read = read](std::string const& word) { field = read(word); };
    } else {
      auto const [write, read] = codec_for<Field>(option);
      option.get = [&field, write = write] { return write(field); };
      option.set = [&field, read = read](std::string const& word) { field = read(word); };
    }
    return option;
  }

  [[nodiscard]] auto begin() const { return options_.begin(); }
  [[nodiscard]] auto end() const { return options_.end(); }

  /// By its name or its flag. Null if there is none.
  [[nodiscard]] Option const* find(std::string const& name) const {
    auto const found = std::find_if(
        begin(), end(), [&](auto& one) { return one.name == name || one.flag == name; });
    return found != end() ? &*found : nullptr;
  }

  /// Adds to the help what the kinds are, which of them take each option, and with what defaults.
  template <class Kind>
  void explain(Table<Kind> const& table) {
    for (Option& option : options_) {
      std::vector<std::pair<std::string, std::string>> takers_by_default;
      for (auto const& kind : table) {
        if (option.name == table.chosen_by())
          option.help += "\n  " + kind.name + ": " + kind.summary;
        auto const usual = kind.options.find(option.name);
        if (usual == kind.options.end()) continue;
        if (takers_by_default.empty() || takers_by_default.back().second != usual->second) {
          takers_by_default.emplace_back(kind.name, usual->second);
        } else {
          takers_by_default.back().first += ", " + kind.name;
        }
      }
      for (auto const& [takers, usual] : takers_by_default) {
        option.help += text("\n  for --", table.chosen_by(), ' ', takers,
                            usual.empty() || usual == option.usual ? "" : "; default: " + usual);
        option.only_for += ' ' + table.chosen_by();
      }
    }
  }

  /// Those that were given, and are only for this.
  [[nodiscard]] Settings given_for(std::string const& use) const {
    Settings given;
    for (auto const& option : options_) {
      if (option.is_given() && option.only_for.find(use) != std::string::npos)
        given[option.name] = option.get();
    }
    return given;
  }

  void refuse(std::string const& use, char const* why) const {
    for (auto const& entry : given_for(use)) fail<OptionError>('`', entry.first, "`: ", why);
  }

  /// Throws an OptionError for a value out of range, or for options that do not go together.
  void check() const {
    for (auto const& option : options_) {
      if (!option.is_given()) continue;
      for (auto const& word : comma_separated(option.range ? option.get() : "")) {
        require<OptionError>(option.range->contains(number_in<double>(word, option.name)), '`',
                             option.name, "`: it must be ", option.range->words(), ", not ", word);
      }
      require<OptionError>(option.needs.empty() || find(option.needs)->is_given(), '`', option.name,
                           "` needs `", option.needs, '`');
      require<OptionError>(option.excludes.empty() || !find(option.excludes)->is_given(), '`',
                           option.name, "`: give this or `", option.excludes, "`, not both");
    }
  }

 private:
  template <class Value>
  using Codec =
      std::pair<std::function<std::string(Value const&)>, std::function<Value(std::string const&)>>;

  /// To text and back. It also sets the option's type.
  template <class Value>
  static Codec<Value> codec_for(Option& option) {
    if constexpr (std::same_as<Value, bool>) {
      return {[](bool is_on) { return is_on ? "true" : ""; },
              [](auto const& word) { return word == "true"; }};
    } else if constexpr (std::is_enum_v<Value>) {
      option.type = "WORD";
      return {
          [words = option.choices](Value value) {
            return words.at(static_cast<std::size_t>(value));
          },
          [words = option.choices](auto const& word) {
            return static_cast<Value>(std::find(words.begin(), words.end(), word) - words.begin());
          }};
    } else if constexpr (std::is_arithmetic_v<Value>) {
      option.type = "NUMBER";
      return {[](Value number) { return text(std::setprecision(15), number); },
              [name = option.name](auto const& word) { return number_in<Value>(word, name); }};
    } else if constexpr (std::same_as<Value, std::array<Index, 3>>) {
      option.type = "N,N,N";
      return {[](Value const& three) { return text(three[0], ',', three[1], ',', three[2]); },
              [name = option.name](auto const& list) {
                auto const words = comma_separated(list);
                require<OptionError>(words.size() == 3, '`', name, "`: give three numbers");
                return Value{number_in<Index>(words[0], name), number_in<Index>(words[1], name),
                             number_in<Index>(words[2], name)};
              }};
    } else {
      option.type = "TEXT";
      return {[](Value const& word) { return std::string(word); },
              [](auto const& word) { return Value(word); }};
    }
  }

  std::vector<Option> options_;
};

}  // namespace ccnn::detail
