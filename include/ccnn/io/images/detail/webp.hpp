// WebP, through libwebp. Its decoder of animations reads still images too.
#pragma once

#include <webp/demux.h>

#include "ccnn/io/images/detail/orientation.hpp"
#include "ccnn/io/images/detail/to_srgb.hpp"

namespace ccnn::detail {

inline std::string_view webp_chunk(WebPDemuxer const* file, char const* name) {
  WebPChunkIterator found{};
  if (WebPDemuxGetChunk(file, name, 1, &found) == 0) return {};
  std::string_view const content(reinterpret_cast<char const*>(found.chunk.bytes),
                                 found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return content;
}

/// The first frame.
inline Decoded decode_webp(std::string_view file) {
  constexpr char const* damaged = "the file is damaged or cut short";
  WebPData const data{reinterpret_cast<std::uint8_t const*>(file.data()), file.size()};
  WebPBitstreamFeatures features{};
  require<Undecodable>(WebPGetFeatures(data.bytes, data.size, &features) == VP8_STATUS_OK, damaged);
  auto image = Decoded::with_room(features.height, features.width, 4);

  std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> const decoder(
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete);
  WebPAnimInfo canvas{};
  std::uint8_t* frame = nullptr;
  int time = 0;
  require<Undecodable>(WebPAnimDecoderGetInfo(decoder.get(), &canvas) != 0 &&
                           Shape{canvas.canvas_height, canvas.canvas_width} == image.whole &&
                           WebPAnimDecoderGetNext(decoder.get(), &frame, &time) != 0,
                       damaged);
  std::copy_n(frame, image.pixels.size(), image.pixels.data());
  if (features.has_alpha == 0) image.drop_last_channel();
  WebPDemuxer const* const chunks = WebPAnimDecoderGetDemuxer(decoder.get());
  image.orientation =
      OrientationTags{webp_chunk(chunks, "EXIF"), webp_chunk(chunks, "XMP ")}.orientation();
  return to_srgb(std::move(image), {.profile = std::string(webp_chunk(chunks, "ICCP"))});
}

}  // namespace ccnn::detail
