#include "core/io/tensors/image_codecs.h"

#include <libexif/exif-data.h>
#include <spng.h>
#include <stb_image.h>

#include <algorithm>
#include <climits>

#include "core/error.h"
#include "core/text.h"

namespace systola {
namespace {

constexpr const char* kDamagedImage = "the image is damaged, cut short or too large";

void check_image_size(int64_t height, int64_t width) {
  constexpr int64_t kMostPixels = 1 << 28;
  // As in a JPEG. Resizing keeps every row at the new width, however narrow the image was.
  constexpr int kLongestSide = 65535;
  if (height * width > kMostPixels || std::max(height, width) > kLongestSide) {
    refuse("it is {} high and {} wide, and the limit is {} pixels, {} on a side", height, width,
           with_commas(kMostPixels), with_commas(kLongestSide));
  }
}

// Of a JPEG, or of EXIF data behind its mark.
int exif_orientation(std::string_view bytes) {
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(bytes.data()),
                              static_cast<unsigned>(bytes.size())),
      exif_data_unref);
  const ExifEntry* entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

Pixels decode_png(std::string_view contents) {
  const std::unique_ptr<spng_ctx, void (*)(spng_ctx*)> png(spng_ctx_new(0), spng_ctx_free);
  const auto require = [](int status) {
    if (status == SPNG_ECHUNK_CRC) refuse("the image is damaged or cut short: it fails a checksum");
    if (status != 0) refuse("{}: {}", kDamagedImage, spng_strerror(status));
  };
  require(spng_set_png_buffer(png.get(), contents.data(), contents.size()));
  spng_ihdr header{};
  require(spng_get_ihdr(png.get(), &header));
  check_image_size(header.height, header.width);
  Pixels pixels{static_cast<int>(header.height), static_cast<int>(header.width), 4};
  const size_t size_bytes = size_t{8} * header.height * header.width;
  pixels.codes.reset(static_cast<uint16_t*>(std::malloc(size_bytes)));
  require(spng_decode_image(png.get(), pixels.codes.get(), size_bytes, SPNG_FMT_RGBA16,
                            SPNG_DECODE_TRNS));
  require(spng_decode_chunks(png.get()));
  if (spng_exif exif{}; spng_get_exif(png.get(), &exif) == 0) {
    pixels.orientation =
        exif_orientation(std::string("Exif\0\0", 6).append(exif.data, exif.length));
  }
  return pixels;
}

// Newer versions of stb decode a file that is cut short. The segments before the first scan are
// skipped, since a thumbnail in them has an end of its own.
bool has_end_marker(std::string_view jpeg) {
  const auto byte = [&](size_t at) { return static_cast<size_t>(static_cast<uint8_t>(jpeg[at])); };
  size_t at = 2;
  while (at + 4 <= jpeg.size() && byte(at) == 0xff && byte(at + 1) >= 0xe0 && byte(at + 1) < 0xff)
    at += 2 + (byte(at + 2) << 8U | byte(at + 3));
  return jpeg.find("\xff\xd9", at) != jpeg.npos;
}

Pixels decode_jpeg(std::string_view contents) {
  // A block of 8 x 8 takes at least a bit, and the decoder would make up whatever is lacking.
  constexpr int64_t kMostPixelsPerByte = 512;
  const auto* bytes = reinterpret_cast<const stbi_uc*>(contents.data());
  const auto size = static_cast<int>(contents.size());
  Pixels p{.orientation = exif_orientation(contents), .codes = {nullptr, stbi_image_free}};
  if (stbi_info_from_memory(bytes, size, &p.width, &p.height, &p.channels) == 0)
    refuse("{}", kDamagedImage);
  check_image_size(p.height, p.width);
  if (int64_t{p.height} * p.width > kMostPixelsPerByte * size) {
    refuse("the image is damaged: {} bytes cannot hold {} x {} pixels", size, p.height, p.width);
  }
  p.codes.reset(stbi_load_16_from_memory(bytes, size, &p.width, &p.height, &p.channels, 0));
  if (!p.codes || !has_end_marker(contents)) refuse("{}", kDamagedImage);
  return p;
}

}  // namespace

Pixels decode_image(std::string_view contents) {
  if (contents.size() > INT_MAX) refuse("an image may have at most 2 GiB");
  return contents.starts_with('\xff') ? decode_jpeg(contents) : decode_png(contents);
}

}  // namespace systola
