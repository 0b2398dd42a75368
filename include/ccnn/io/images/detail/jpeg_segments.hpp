// The segments that a JPEG file is made of.
#pragma once

#include <algorithm>
#include <map>

#include "ccnn/io/files/detail/file.hpp"

namespace ccnn::detail {

inline constexpr std::string_view jpeg_signature = "\xff\xd8";

struct JpegSegment {
  static constexpr std::size_t end_of_image = 0xd9;
  static constexpr std::size_t start_of_scan = 0xda;
  static constexpr std::size_t metadata = 0xe1;
  static constexpr std::size_t profile = 0xe2;

  std::size_t marker = 0;  ///< 0 if the file has no more.
  std::size_t end = 0;
  std::string_view content{};

  /// The first at or after `from`. Coded pixels and stray bytes lie between segments.
  [[nodiscard]] static JpegSegment next_in(std::string_view file, std::size_t from) {
    while ((from = file.find('\xff', from)) != std::string_view::npos) {
      std::size_t const at = std::min(file.find_first_not_of('\xff', from), file.size());
      std::size_t const marker = integer_at(file, at, 1);
      if (marker == end_of_image) return {marker, at + 1};
      bool const stands_alone = marker <= 1 || (0xd0 <= marker && marker <= 0xd8);
      if (!stands_alone && at + 3 <= file.size()) {
        auto const content =
            file.substr(at + 3, std::max<std::size_t>(integer_at(file, at + 1, 2), 2) - 2);
        return {marker, at + 3 + content.size(), content};
      }
      from = at;
    }
    return {};
  }
};

/// Calls visit(segment) for each up to the image's end, or until that returns false.
inline void for_each_jpeg_segment(std::string_view file, auto const& visit) {
  auto segment = JpegSegment::next_in(file, jpeg_signature.size());
  while (segment.marker != 0 && visit(segment) && segment.marker != JpegSegment::end_of_image)
    segment = JpegSegment::next_in(file, segment.end);
}

/// The ICC profile, if there is one. It comes in parts, each with its number and their count.
inline std::string jpeg_profile(std::string_view file) {
  constexpr std::string_view start{"ICC_PROFILE\0", 12};
  std::map<std::size_t, std::string_view> parts;
  for_each_jpeg_segment(file, [&](JpegSegment const& segment) {
    std::string_view const content = segment.content;
    if (segment.marker == JpegSegment::profile && content.starts_with(start) &&
        content.size() > start.size() + 2)
      parts.emplace(integer_at(content, start.size(), 1), content.substr(start.size() + 2));
    return segment.marker != JpegSegment::start_of_scan;
  });
  std::string profile;
  for (auto const& [number, part] : parts) profile += part;
  return profile;
}

}  // namespace ccnn::detail
