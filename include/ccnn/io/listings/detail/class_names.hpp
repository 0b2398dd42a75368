// Labels that are spelt differently, and are or may be one class.
#pragma once

#include <set>

#include "ccnn/io/listings/detail/csv_table.hpp"
#include "ccnn/io/listings/listing.hpp"

namespace ccnn::detail {

/// Equal for `cat` and `Cat`, for `sea_lion` and `sea lion`, and for `1`, `01` and `1.0`.
inline std::string likeness_of(std::string label) {
  bool const is_negative = label.starts_with('-');
  if (label.find_first_not_of("0123456789.", is_negative ? 1 : 0) != std::string::npos)
    return bare_name(label);
  if (label.find('.') != std::string::npos) label.erase(label.find_last_not_of('0') + 1);
  if (label.ends_with('.')) label.pop_back();
  label.erase(0, label.find_first_not_of("-0"));
  return (is_negative ? "-" : "+") + label;
}

/// Labels that differ only in how their accents are encoded become one. Others keep their bytes.
inline void normalise_labels(std::vector<ListedImage>& images) {
  std::map<std::string, std::set<std::string>> spellings;
  for (auto const& image : images)
    spellings[normalised_name(image.label, NormalForm::composed)].insert(image.label);
  for (auto& image : images) {
    auto composed = normalised_name(image.label, NormalForm::composed);
    if (spellings.at(composed).size() > 1) image.label = std::move(composed);
  }
}

inline void warn_of_like_names(std::vector<std::string> const& names, DataNotes& notes) {
  std::map<std::string, std::vector<std::string>> by_likeness;
  for (auto const& name : names) by_likeness[likeness_of(name)].push_back(name);
  for (auto const& [likeness, alike] : by_likeness) {
    if (likeness == "nan" || likeness == "null" || likeness == "n/a" || likeness == "#n/a")
      notes.warnings.push_back(some_of(alike) + " is a class, but may stand for a missing label");
    if (alike.size() == 1) continue;
    notes.warnings.push_back(some_of(alike) +
                             " are separate classes; if they are one, spell them alike");
  }
}

/// For a message about a label that is not among the names.
inline std::string spelling_advice(std::string const& label,
                                   std::vector<std::string> const& names) {
  for (auto const& name : names) {
    if (likeness_of(name) == likeness_of(label)) return "spell it \"" + name + '"';
  }
  return "check the spelling";
}

}  // namespace ccnn::detail
