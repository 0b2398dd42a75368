// Some of a store's items, chosen by path and by label.
#pragma once

#include <optional>

#include "ccnn/data/data_notes.hpp"
#include "ccnn/io/files/detail/unicode.hpp"
#include "grassmann/common.hpp"
#include "grassmann/io/detail/places.hpp"
#include "grassmann/io/stored_item.hpp"

namespace grassmann::detail {

/// For SubspaceStore::remove(); pass it by std::ref to keep its notes.
class ItemChoice {
 public:
  /// A path is an image, a folder of them at any depth, an npy file, or one map as "maps.npy#7". It
  /// need not exist. With no paths, the label alone chooses. An item is also chosen by where its
  /// name leads through links.
  explicit ItemChoice(std::vector<std::filesystem::path> const& paths,
                      std::optional<std::string> label = {})
      : label_(std::move(label)) {
    for (auto const& path : paths) {
      require<ccnn::FileError>(!path.empty(), "the path of an item must not be empty");
      auto const whole =
          weakly_canonical(std::filesystem::path(places_.of(absolute(path).string())));
      auto const& chosen =
          counts_.try_emplace(whole.has_filename() ? whole : whole.parent_path()).first->first;
      // An item is named for the file that a link leads to.
      std::error_code error;
      for (auto const& entry : std::filesystem::recursive_directory_iterator(
               chosen, std::filesystem::directory_options::skip_permission_denied, error)) {
        if (entry.is_symlink(error)) linked_from_[weakly_canonical(entry.path(), error)] = chosen;
      }
    }
  }

  bool operator()(StoredItem const& item) {
    if (label_ && !are_same_name(item.label, *label_)) return false;
    bool is_chosen = counts_.empty();
    auto const look_up = [&](std::filesystem::path const& path) {
      auto const link = linked_from_.find(path);
      auto const found =
          counts_.find(link != linked_from_.end() && !counts_.contains(path) ? link->second : path);
      if (found == counts_.end()) return;
      ++found->second;
      is_chosen = true;
    };
    // A file that has become a link is still in the folder that it was stored from.
    for (std::string const& name : {item.name, places_.of(item.name)}) {
      for (std::filesystem::path path = name; path.has_filename(); path = path.parent_path())
        look_up(path);
      look_up(file_in_name(name));
    }
    chosen_ += is_chosen ? 1 : 0;
    return is_chosen;
  }

  /// A warning of each path, or of the label, that has chosen nothing so far.
  [[nodiscard]] ccnn::DataNotes notes() const {
    ccnn::DataNotes notes;
    std::string const none = label_ ? "no item with the label \"" + *label_ + '"' : "no item";
    for (auto const& [path, count] : counts_) {
      if (count == 0) notes.warnings.push_back(text("the store has ", none, " at ", path.string()));
    }
    if (counts_.empty() && chosen_ == 0) notes.warnings.push_back("the store has " + none);
    return notes;
  }

 private:
  std::map<std::filesystem::path, Index> counts_;
  std::map<std::filesystem::path, std::filesystem::path> linked_from_;
  std::optional<std::string> label_;
  Places places_;
  Index chosen_ = 0;
};

}  // namespace grassmann::detail
