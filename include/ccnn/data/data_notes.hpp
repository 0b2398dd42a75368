// What the reading of a data set understood, passed over, and found suspicious.
#pragma once

#include <map>
#include <vector>

#include "ccnn/core/error.hpp"

namespace ccnn {

struct DataNotes {
  struct LeftOut {
    Index count = 0;
    std::string first{};  ///< The path of one of them.
  };

  static constexpr char const* undecodable = "cannot be decoded";  ///< One of the reasons.
  static constexpr char const* copy_across_splits = "a copy of one in another split";  ///< Another.
  /// One that counts pairs.
  static constexpr char const* unscored_pair = "not scored, so that no image is on both sides";

  std::vector<std::string> understood{};      ///< Sentences, such as what was held out and why.
  std::map<std::string, LeftOut> left_out{};  ///< Files, by the reason.
  std::vector<std::string> warnings{};

  void leave_out(std::string const& reason, std::string const& path) {
    LeftOut& files = left_out[reason];
    if (files.count++ == 0) files.first = path;
  }

  void add(DataNotes const& more) {
    understood.insert(understood.end(), more.understood.begin(), more.understood.end());
    warnings.insert(warnings.end(), more.warnings.begin(), more.warnings.end());
    for (auto const& [reason, files] : more.left_out)
      left_out.try_emplace(reason, LeftOut{0, files.first}).first->second.count += files.count;
  }

  [[nodiscard]] Index files_left_out() const {
    Index count = 0;
    for (auto const& entry : left_out) count += entry.second.count;
    return count;
  }
};

namespace detail {

/// "1 image" or "2 images".
inline std::string counted(Index count, std::string const& one, std::string const& many = "") {
  return text(count, ' ', count == 1 ? one : many.empty() ? one + 's' : many);
}

/// The first few in quotes, and how many more there are.
inline std::string some_of(std::vector<std::string> const& names) {
  constexpr std::size_t most = 10;
  std::string words;
  for (std::size_t i = 0; i < names.size() && i < most; ++i)
    words += text(i == 0 ? "" : i + 1 == names.size() ? " and " : ", ", '"', names[i], '"');
  return names.size() <= most ? words : text(words, " and ", names.size() - most, " more");
}

/// For an error that the warnings may explain.
inline std::string warnings_in_brackets(DataNotes const& notes) {
  constexpr std::size_t most = 5;
  std::string words;
  for (std::size_t i = 0; i < notes.warnings.size() && i < most; ++i)
    words += " (" + notes.warnings[i] + ')';
  return words;
}

}  // namespace detail
}  // namespace ccnn
