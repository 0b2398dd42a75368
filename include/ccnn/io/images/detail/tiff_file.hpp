// A TIFF file in memory, opened by libtiff 4.5 or later, whose handlers belong to one file and not
// to the process.
#pragma once

#include <tiffio.h>

#include <algorithm>
#include <cstdarg>
#include <cstdio>

#include "ccnn/io/images/detail/decoded.hpp"

namespace ccnn::detail {

class TiffFile {
 public:
  static constexpr Index most_block_bytes = 8 * most_image_pixels;

  /// At its first page.
  explicit TiffFile(std::string_view file) : file_(file) {
    std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> const options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_message<true>, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_message<false>, this);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), most_block_bytes);
    auto const close = [](void* /*user*/) { return 0; };
    auto const size = [](void* user) -> toff_t { return from(user).file_.size(); };
    // Unless the file is mapped, libtiff 4.5 refuses uncompressed tiles of most sizes.
    auto const map = [](void* user, void** start, toff_t* bytes) {
      *start = const_cast<char*>(from(user).file_.data());
      *bytes = from(user).file_.size();
      return 1;
    };
    tiff_.reset(TIFFClientOpenExt("TIFF", "r", this, read, read, seek, close, size, map, nullptr,
                                  options.get()));
    if (tiff_ != nullptr) fault_.clear();  // Whatever was wrong with the tags, it has got past it.
    require_sound(tiff_ != nullptr);
  }
  TiffFile(TiffFile const&) = delete;
  TiffFile& operator=(TiffFile const&) = delete;
  ~TiffFile() = default;

  [[nodiscard]] TIFF* get() const { return tiff_.get(); }

  /// T must be the type that libtiff gives the tag.
  template <class T = std::uint16_t>
  [[nodiscard]] T tag(std::uint32_t name, T otherwise = {}) const {
    TIFFGetField(get(), name, &otherwise);
    return otherwise;
  }

  /// libtiff then lists them as extra samples of no stated kind.
  [[nodiscard]] bool has_unlisted_samples() const { return has_unlisted_samples_; }

  /// Refuses the file if this does not hold, or if libtiff has reported a fault.
  void require_sound(bool holds) const {
    require<Undecodable>(!lacks_a_tag_, cut_short);
    require<Undecodable>(holds && fault_.empty(), "the file is damaged or cut short",
                         fault_.empty() ? "" : ": ", fault_);
  }

 private:
  static TiffFile& from(void* user) { return *static_cast<TiffFile*>(user); }

  /// libtiff only warns of a tag that lies past the end, and its JPEG and fax codecs of missing
  /// pixels.
  template <bool IsError>
  static int on_message(TIFF* /*tiff*/, void* user, char const* /*module*/, char const* format,
                        va_list values) {
    char message[256];
    std::vsnprintf(message, sizeof message, format, values);
    auto const says = [&](char const* word) { return std::strstr(message, word) != nullptr; };
    TiffFile& self = from(user);
    self.lacks_a_tag_ |= says("IO error");
    self.has_unlisted_samples_ |= says("ExtraSamples doesn't match");
    if (self.fault_.empty() && (IsError || says("Premature") || says("Corrupt JPEG")))
      self.fault_ = message;
    return 1;
  }

  static tmsize_t read(void* user, void* target, tmsize_t wanted) {
    TiffFile& self = from(user);
    std::size_t const count =
        self.file_.copy(static_cast<char*>(target), static_cast<std::size_t>(wanted),
                        std::min<toff_t>(self.position_, self.file_.size()));
    self.position_ += count;
    return static_cast<tmsize_t>(count);
  }

  static toff_t seek(void* user, toff_t offset, int whence) {
    TiffFile& self = from(user);
    toff_t const origin = whence == SEEK_CUR ? self.position_ : self.file_.size();
    return self.position_ = whence == SEEK_SET ? offset : origin + offset;
  }

  std::string_view file_;
  toff_t position_ = 0;
  bool lacks_a_tag_ = false;
  bool has_unlisted_samples_ = false;
  std::string fault_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

}  // namespace ccnn::detail
