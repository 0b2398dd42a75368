// Tells whether two items show one picture, resized or saved again, by looking at their files.
#pragma once

#include "ccnn/io/splits/detail/thumbnail.hpp"
#include "grassmann/io/stored_item.hpp"

namespace grassmann::detail {

/// For search(). An item whose file has gone, or has changed since it was stored, is no copy.
class ResizedCopies {
 public:
  bool operator()(StoredItem const& query, StoredItem const& item) {
    auto const& one = thumbnail_of(query);
    auto const& other = thumbnail_of(item);
    return one && other && ccnn::detail::look_alike(*one, *other) &&
           ccnn::detail::agree_in_detail(query.name, *one, item.name, *other);
  }

 private:
  std::optional<ccnn::detail::Thumbnail> const& thumbnail_of(StoredItem const& item) {
    using namespace ccnn::detail;
    auto const [known, is_new] = prints_.try_emplace({item.name, item.image});
    if (!is_new || item.image == 0) return known->second;
    try {
      std::string const bytes = read_image_bytes(item.name);
      if (id_of_bytes(bytes, banner_rows(item.name)) == item.image)
        known->second = ccnn::detail::thumbnail_of(bytes, item.name);
    } catch (ImageError const&) {
    }
    return known->second;
  }

  std::map<std::pair<std::string, ccnn::ImageId>, std::optional<ccnn::detail::Thumbnail>> prints_;
};

}  // namespace grassmann::detail
