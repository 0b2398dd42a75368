// TIFF, through libtiff. It unpacks the strips or tiles, and we read their samples: its own RGBA
// interface shears clipped tiles, and drops bands, alpha and low bits.
#pragma once

#include <cstdlib>

#include "ccnn/data/preprocess.hpp"
#include "ccnn/io/images/detail/tiff_file.hpp"
#include "ccnn/io/images/detail/to_srgb.hpp"

namespace ccnn::detail {

static_assert(std::endian::native == std::endian::little,
              "ccnn: libtiff packs red in the low byte");

class TiffDecoder {
 public:
  explicit TiffDecoder(std::string_view file)
      : tiff_(file),
        height_(tiff_.tag<std::uint32_t>(TIFFTAG_IMAGELENGTH)),
        width_(tiff_.tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH)),
        bits_(tiff_.tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1)),
        band_count_(tiff_.tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1)),
        photometric_(tiff_.tag(TIFFTAG_PHOTOMETRIC, usual_photometric())) {}

  /// The first page.
  [[nodiscard]] Decoded decode(SixteenBits sixteen_bits) {
    require_within_limit(height_, width_);
    auto const format = tiff_.tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    require<Undecodable>(
        (format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID) && 0 < bits_ && bits_ <= 16,
        "its samples are signed, floating-point or over 16 bits, and so have no fixed range");
    choose_bands();
    std::uint32_t size = 0;
    char const* profile = nullptr;
    if (TIFFGetField(tiff_.get(), TIFFTAG_ICCPROFILE, &size, &profile) != 0)
      colours_.profile.assign(profile, size);
    colours_.bits = stated_bits(sixteen_bits);

    Decoded image = photometric_ == PHOTOMETRIC_PALETTE ? to_srgb(through_palette(), colours_)
                    : is_luma_and_chroma()              ? to_srgb(from_luma_and_chroma(), colours_)
                    : bits_ <= 8                        ? from_samples<std::uint8_t>()
                                                        : from_samples<std::uint16_t>();
    if (tiff_.has_unlisted_samples() && has_padding(image.pixels)) image.drop_last_channel();
    if (int const turn = tiff_.tag(TIFFTAG_ORIENTATION); 1 <= turn && turn <= 8)
      image.orientation = turn;
    return image;
  }

 private:
  /// For a file that lacks the tag.
  [[nodiscard]] std::uint16_t usual_photometric() const {
    int const compression = tiff_.tag(TIFFTAG_COMPRESSION);
    if (COMPRESSION_CCITTRLE <= compression && compression <= COMPRESSION_CCITTFAX4)
      return PHOTOMETRIC_MINISWHITE;
    return band_count_ < 3 ? PHOTOMETRIC_MINISBLACK : PHOTOMETRIC_RGB;
  }

  [[nodiscard]] bool is_luma_and_chroma() const {
    return photometric_ == PHOTOMETRIC_YCBCR && band_count_ > 1;
  }

  [[nodiscard]] ColourModel stated_model() const {
    switch (photometric_) {
      case PHOTOMETRIC_MINISWHITE:
      case PHOTOMETRIC_MINISBLACK:
        return ColourModel::grey;
      case PHOTOMETRIC_RGB:
      case PHOTOMETRIC_PALETTE:
        return ColourModel::rgb;
      case PHOTOMETRIC_YCBCR:
        return colour_model_of(band_count_);
      case PHOTOMETRIC_CIELAB:
      case PHOTOMETRIC_ICCLAB:
        return ColourModel::lab;
      case PHOTOMETRIC_SEPARATED:
        require<Undecodable>(tiff_.tag<std::uint16_t>(TIFFTAG_INKSET, INKSET_CMYK) == INKSET_CMYK,
                             "its inks are not CMYK");
        return ColourModel::cmyk;
      default:
        fail<Undecodable>("its photometric interpretation is ", photometric_,
                          ", and not grey, a palette, RGB, YCbCr, CMYK or Lab");
    }
  }

  /// Those of the colours, and then any of alpha.
  void choose_bands() {
    std::uint16_t extra_count = 0;
    std::uint16_t const* kinds = nullptr;
    TIFFGetField(tiff_.get(), TIFFTAG_EXTRASAMPLES, &extra_count, &kinds);
    std::span const extras(kinds, extra_count);
    auto const found = std::find_if(extras.begin(), extras.end(), [](std::uint16_t kind) {
      return kind == EXTRASAMPLE_ASSOCALPHA || kind == EXTRASAMPLE_UNASSALPHA;
    });
    Index alpha = band_count_ - (extras.end() - found);
    // OpenCV writes RGBA so.
    if (tiff_.has_unlisted_samples() && photometric_ == PHOTOMETRIC_RGB && band_count_ == 4)
      alpha = 3;
    bool const has_alpha = alpha < band_count_;
    colours_.is_premultiplied = found != extras.end() && *found == EXTRASAMPLE_ASSOCALPHA;
    colours_.is_inverted = photometric_ == PHOTOMETRIC_MINISWHITE;
    colours_.model = stated_model();

    // GDAL and others call any stack of bands grey. Beside real colours, further bands are no part
    // of the picture.
    if (Index const others = band_count_ - (has_alpha ? 1 : 0);
        colours_.model == ColourModel::grey && others > 1) {
      require<Undecodable>(others == 3 && alpha == 3, "it has ", others,
                           " bands, and does not say which of them make the picture");
      colours_.model = ColourModel::rgb;
    }
    Index const count = photometric_ == PHOTOMETRIC_PALETTE ? 1 : channels_of(colours_.model);
    require<Undecodable>(count <= alpha, "it has too few bands for its kind of colour");
    for (Index band = 0; band < count; ++band) bands_.push_back(band);
    if (has_alpha) bands_.push_back(alpha);
  }

  /// MaxSampleValue counts if it is that of some bits. It may also be just the brightest sample.
  [[nodiscard]] int stated_bits(SixteenBits sixteen_bits) const {
    if (bits_ < 16 || sixteen_bits == SixteenBits::all) return static_cast<int>(bits_);
    unsigned const levels = tiff_.tag(TIFFTAG_MAXSAMPLEVALUE) + 1U;
    return std::has_single_bit(levels) && levels < 1 << 16 ? std::countr_zero(levels) : 0;
  }

  /// Sample `i` of a row. libtiff has put whole bytes in our order; other sizes start at the top.
  [[nodiscard]] unsigned sample_at(std::uint8_t const* row, Index i) const {
    if (bits_ == 8) return row[i];
    if (bits_ == 16) return row[2 * i] | unsigned{row[2 * i + 1]} << 8;
    Index const end = (i + 1) * bits_;
    unsigned bytes = 0;
    for (Index at = i * bits_ / 8; 8 * at < end; ++at) bytes = bytes << 8 | row[at];
    return bytes >> (-end & 7) & ((1U << bits_) - 1);
  }

  /// Copies the chosen bands from a row of a block, which has `stored` bands from `first` on.
  template <class Sample>
  void copy_row(std::uint8_t const* row, Index first, Index stored, View<Sample, 2> target) const {
    if (bits_ == 8 * sizeof(Sample) && stored == target.extent(1) && stored == band_count_) {
      std::memcpy(target.data(), row, static_cast<std::size_t>(target.size()) * sizeof(Sample));
      return;
    }
    for (Index c = 0; c < target.extent(1); ++c) {
      Index const band = bands_.data()[c] - first;
      for (Index x = 0; 0 <= band && band < stored && x < target.extent(0); ++x)
        target(x, c) = static_cast<Sample>(sample_at(row, x * stored + band));
    }
  }

  /// A strip is a block as wide as the image.
  template <class Sample>
  [[nodiscard]] Raster<Sample> read_samples() const {
    TIFF* const tiff = tiff_.get();
    bool const is_tiled = TIFFIsTiled(tiff) != 0;
    bool const is_planar = tiff_.tag(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    Index const stored = is_planar ? 1 : band_count_;
    Index const columns = is_tiled ? tiff_.tag<std::uint32_t>(TIFFTAG_TILEWIDTH) : width_;
    Index const rows =
        is_tiled ? tiff_.tag<std::uint32_t>(TIFFTAG_TILELENGTH)
                 : std::min<Index>(height_, tiff_.tag<std::uint32_t>(TIFFTAG_ROWSPERSTRIP, ~0U));
    Index const row_bytes = (columns * stored * bits_ + 7) / 8;
    tiff_.require_sound(rows > 0 && columns > 0 && rows <= TiffFile::most_block_bytes / row_bytes);
    std::unique_ptr<std::uint8_t, void (*)(void*)> const block(
        static_cast<std::uint8_t*>(std::calloc(static_cast<std::size_t>(rows * row_bytes), 1)),
        std::free);
    if (block == nullptr) throw std::bad_alloc();

    auto image = Raster<Sample>::with_room(height_, width_, std::ssize(bands_));
    auto const read_block = [&](Index top, Index left, Index band) {
      auto const y = static_cast<std::uint32_t>(top);
      auto const x = static_cast<std::uint32_t>(left);
      auto const plane = static_cast<std::uint16_t>(band);
      Index const used = std::min(rows, height_ - top);
      Index const bytes = is_tiled
                              ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, x, y, 0, plane),
                                                    block.get(), rows * row_bytes)
                              : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, y, plane),
                                                     block.get(), rows * row_bytes);
      tiff_.require_sound(bytes >= used * row_bytes);
      auto const target = image.pixels.slice(1, left, std::min(columns, width_ - left));
      for (Index row = 0; row < used; ++row)
        copy_row(block.get() + row * row_bytes, band, stored, target[top + row]);
    };
    for (Index const band : std::span(bands_).first(is_planar ? bands_.size() : 1)) {
      for (Index top = 0; top < height_; top += rows) {
        for (Index left = 0; left < width_; left += columns) read_block(top, left, band);
      }
    }
    return image;
  }

  [[nodiscard]] std::uint8_t byte_of(unsigned sample) const {
    return static_cast<std::uint8_t>(sample * 255 / ((1U << bits_) - 1));
  }

  template <class Sample>
  [[nodiscard]] Decoded from_samples() const {
    auto image = read_samples<Sample>();
    Sample* const samples = image.pixels.data();
    for (Index i = 0; photometric_ == PHOTOMETRIC_CIELAB && i < image.pixels.size();
         i += image.pixels.extent(2)) {
      for (Index c : {1, 2}) samples[i + c] ^= static_cast<Sample>(1U << (bits_ - 1));  // Signed.
    }
    for (Index i = 0; bits_ < 8 && i < image.pixels.size(); ++i) samples[i] = byte_of(samples[i]);
    // Little CMS has 16-bit a and b in 257ths, and TIFF in 256ths.
    for (Index i = 0; colours_.model == ColourModel::lab && bits_ == 16 && i < image.pixels.size();
         i += image.pixels.extent(2)) {
      for (Index c : {1, 2})
        samples[i + c] = static_cast<Sample>(std::min(samples[i + c] * 257 / 256, 0xffff));
    }
    return to_srgb(std::move(image), colours_);
  }

  [[nodiscard]] Decoded through_palette() const {
    std::uint16_t const* palette[3]{};
    tiff_.require_sound(
        TIFFGetField(tiff_.get(), TIFFTAG_COLORMAP, palette, palette + 1, palette + 2) != 0);
    // Some writers put bytes where 16 bits belong.
    bool const has_bytes = std::all_of(palette, palette + 3, [&](std::uint16_t const* levels) {
      return *std::max_element(levels, levels + (1 << bits_)) < 256;
    });
    auto const indices = read_samples<std::uint16_t>();
    Index const stored = indices.pixels.extent(2);
    auto image = Decoded::with_room(height_, width_, stored + 2);
    for (Index i = 0; i < height_ * width_; ++i) {
      std::uint16_t const* const from = indices.pixels.data() + i * stored;
      std::uint8_t* const to = image.pixels.data() + i * (stored + 2);
      for (int c = 0; c < 3; ++c)
        to[c] = static_cast<std::uint8_t>(palette[c][from[0]] >> (has_bytes ? 0 : 8));
      if (stored == 2) to[3] = byte_of(from[1]);
    }
    return image;
  }

  /// Only the RGBA interface undoes the subsampling.
  [[nodiscard]] Decoded from_luma_and_chroma() const {
    require<Undecodable>(band_count_ == 3, "it has further bands beside YCbCr");
    char why[1024]{};
    TIFFRGBAImage page{};
    require<Undecodable>(TIFFRGBAImageBegin(&page, tiff_.get(), /*stop on error=*/1, why) != 0,
                         why);
    std::unique_ptr<TIFFRGBAImage, void (*)(TIFFRGBAImage*)> const end(&page, TIFFRGBAImageEnd);
    // It is asked for whole tiles, so that it clips none.
    Index const tile = std::max<Index>(1, tiff_.tag<std::uint32_t>(TIFFTAG_TILEWIDTH));
    auto const rgba = Decoded::with_room(height_, (width_ + tile - 1) / tile * tile, 4);
    page.orientation = page.req_orientation;  // libtiff would mirror, but never transpose.
    page.width = static_cast<std::uint32_t>(rgba.whole[1]);
    auto* const pixels = reinterpret_cast<std::uint32_t*>(rgba.pixels.data());
    tiff_.require_sound(TIFFRGBAImageGet(&page, pixels, page.width, page.height) != 0);
    return Decoded::copy_of(rgba.pixels.slice(1, 0, width_).slice(2, 0, 3));
  }

  TiffFile tiff_;
  Index height_;
  Index width_;
  Index bits_;
  Index band_count_;
  int photometric_;
  std::vector<Index> bands_;
  Colours colours_;
};

}  // namespace ccnn::detail
