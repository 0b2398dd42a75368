// From a file's names for its tensors to those of the bare network.
#pragma once

#include "ccnn/io/backbones/kind.hpp"

namespace ccnn::detail {

/// A network that was saved from within others has their attributes before its keys, as with
/// DataParallel's "module.". torch.compile adds one to whichever part it compiled.
class UsualKeys {
 public:
  UsualKeys(SafetensorsFile const& file, BackboneInfo const& kind) : kind_(kind) {
    for (auto const& entry : file.entries()) {
      std::string const key = uncompiled(entry.first);
      for (std::size_t start = 0; start < std::min({key.size(), best_, longest_wrapper});
           start = after_part(key, start)) {
        if (translated(key.substr(start)) != kind.first_key) continue;
        wrapper_ = key.substr(0, start);
        best_ = start;
      }
    }
    // Without its own first tensor, a ResNet still has "layer1.0.conv1.weight", which is no
    // wrapper's.
    if (!wraps_much_of(file)) {
      wrapper_.clear();
      best_ = std::string::npos;
    }
  }

  [[nodiscard]] bool has_first_key() const { return best_ != std::string::npos; }

  /// What lies beside the network, such as a wrapper's own "module.head.", loses the part that it
  /// shares with it.
  std::string operator()(std::string const& stored) const {
    std::string const key = uncompiled(stored);
    std::size_t start = 0;
    while (start < wrapper_.size() &&
           key.starts_with(wrapper_.substr(0, after_part(wrapper_, start))))
      start = after_part(wrapper_, start);
    return translated(key.substr(start));
  }

 private:
  static constexpr std::size_t longest_wrapper = 200;

  static std::size_t after_part(std::string const& key, std::size_t start) {
    return std::min(key.find('.', start), key.size()) + 1;
  }

  static std::string uncompiled(std::string key) {
    constexpr std::string_view mark = "_orig_mod.";
    for (auto at = key.find(mark); at != std::string::npos; at = key.find(mark, at))
      key.erase(at, mark.size());
    return key;
  }

  [[nodiscard]] std::string translated(std::string const& key) const {
    return kind_.usual_key ? kind_.usual_key(key) : key;
  }

  [[nodiscard]] bool wraps_much_of(SafetensorsFile const& file) const {
    auto const& entries = file.entries();
    return 4 * std::count_if(entries.begin(), entries.end(),
                             [&](auto const& entry) {
                               return uncompiled(entry.first).starts_with(wrapper_);
                             }) >
           std::ssize(entries);
  }

  BackboneInfo const& kind_;
  std::string wrapper_;
  std::size_t best_ = std::string::npos;
};

/// 3 if the file has the backbone's first tensor under its very name, and 2 if under another. It is
/// 1 if it has others like it, so that loading will name the one that is missing.
inline int likeness(SafetensorsFile const& file, BackboneInfo const& kind) {
  if (file.has(kind.first_key)) return 3;
  if (UsualKeys(file, kind).has_first_key()) return 2;
  return has_prefix(file, kind.first_key.substr(0, kind.first_key.find('.')) + '.') ? 1 : 0;
}

}  // namespace ccnn::detail
