// The boxes that a HEIC or AVIF file is made of.
#pragma once

#include "ccnn/io/files/detail/file.hpp"

namespace ccnn::detail {

/// Takes the first box off some: its size, its type and its content. It is empty if it is not
/// whole.
inline std::string_view take_heif_box(std::string_view& boxes) {
  std::size_t const size = integer_at(boxes, 0, 4);
  if (size < 8 || size > boxes.size()) return {};
  return std::exchange(boxes, boxes.substr(size)).substr(0, size);
}

/// The first of a type that starts with a version and flags, or nothing.
inline std::string_view find_heif_box(std::string_view boxes, std::string_view type) {
  for (std::string_view box; !(box = take_heif_box(boxes)).empty();) {
    if (box.size() >= 12 && box.substr(4, 4) == type) return box;
  }
  return {};
}

inline std::string big_endian(std::size_t value, std::size_t size) {
  std::string bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> 8 * size);
  return bytes;
}

/// An iPhone ties its metadata and auxiliary images both to the photo and to an HDR rendering of
/// it, and libheif before 1.18 refuses the whole file for that. This is the file without references
/// to thumbnails and metadata, and with each shared auxiliary image tied to the photo alone.
inline std::string with_plain_references(std::string_view file) {
  std::string_view const meta = find_heif_box(file, "meta");
  if (meta.empty()) return std::string(file);
  std::string_view const handler = find_heif_box(meta.substr(12), "hdlr");
  std::string_view const primary = find_heif_box(meta.substr(12), "pitm");
  std::string_view const references = find_heif_box(meta.substr(12), "iref");
  if (handler.empty() || primary.empty() || references.empty() ||
      references.data() < handler.data())
    return std::string(file);

  auto const id_size = [](std::string_view box) -> std::size_t { return box[8] == 0 ? 2 : 4; };
  std::size_t const size = id_size(references);
  std::string const photo = big_endian(integer_at(primary, 12, id_size(primary)), size);
  std::string kept(references.substr(4, 8));
  std::string_view rest = references.substr(12);
  // Each holds the item that it starts from, a count, and the items that it leads to.
  for (std::string_view box; !(box = take_heif_box(rest)).empty();) {
    std::string_view const type = box.substr(4, 4);
    if (type != "auxl" || integer_at(box, 8 + size, 2) <= 1) {
      if (type != "cdsc" && type != "thmb") kept += box;
      continue;
    }
    for (std::size_t at = 10 + size; at < box.size(); at += size) {
      if (box.substr(at, size) != photo) continue;
      kept.append(big_endian(10 + 2 * size, 4)).append(box, 4, 4 + size);
      kept.append(big_endian(1, 2)).append(photo);
      break;
    }
  }
  // The handler's name takes up the bytes that are saved, so that the pixels stay where they are.
  std::size_t const saved = references.size() - 4 - kept.size();
  auto const start = [&](std::string_view box) {
    return static_cast<std::size_t>(box.data() - file.data());
  };
  return std::string(file)
      .replace(start(references), references.size(), big_endian(4 + kept.size(), 4) + kept)
      .insert(start(handler) + handler.size(), saved, '\0')
      .replace(start(handler), 4, big_endian(handler.size() + saved, 4));
}

}  // namespace ccnn::detail
