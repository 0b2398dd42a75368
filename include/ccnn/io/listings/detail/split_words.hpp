// What the name of a folder or a column says of splits.
#pragma once

#include <cctype>
#include <set>

#include "ccnn/io/listings/listing.hpp"

namespace ccnn::detail {

/// "seg_train" gives the training split and the pattern "seg_*". A plain name has an empty pattern.
inline std::optional<std::pair<Split, std::string>> split_within(std::string const& name) {
  if (auto const split = split_named(name)) return {{*split, ""}};
  std::string pattern = lower_case(name);
  for (std::string const word :
       {"training", "train", "testing", "test", "validation", "valid", "val", "gallery"}) {
    auto const at = pattern.find(word);
    if (at == std::string::npos) continue;
    bool const ends_a_word =
        at > 0 && name[at] == word[0] && 'a' <= pattern[at - 1] && pattern[at - 1] <= 'z';
    if (ends_a_word) continue;  // As in "eval" and "contest", but not "SegTest".
    return {{*split_named(word), pattern.replace(at, word.size(), "*")}};
  }
  return std::nullopt;
}

/// The splits that the whole words of a name such as "use_for_training" or "HoldOut2" hint at.
inline std::set<Split> splits_hinted_by(std::string const& name) {
  std::set<Split> splits;
  std::string word;
  std::string last;
  for (char const letter : name + ' ') {
    auto const code = static_cast<unsigned char>(letter);
    bool const starts_one =
        std::isupper(code) != 0 && !word.empty() && std::islower(word.back()) != 0;
    if (std::isalpha(code) == 0 || starts_one) {
      std::string const lower = lower_case(std::exchange(word, {}));
      std::string const two = std::exchange(last, lower) + lower;
      if (auto const split = split_named(lower); split && split != Split::gallery)
        splits.insert(*split);
      if (lower == "eval" || lower == "evaluation" || two.ends_with("holdout") ||
          two.ends_with("heldout"))
        splits.insert(Split::test);
    }
    if (std::isalpha(code) != 0) word += letter;
  }
  return splits;
}

}  // namespace ccnn::detail
