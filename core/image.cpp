#include "core/image.h"

#include <stb_image.h>

#include <climits>
#include <cstring>

namespace systola {

bool is_image(std::string_view contents) {
  return contents.starts_with("\x89PNG") || contents.starts_with("\xff\xd8\xff");
}

Tensor parse_image(std::string_view contents, int channels, const std::string& file_name) {
  if (contents.size() > INT_MAX) refuse("{}: an image may have at most 2 GiB", file_name);
  int width = 0;
  int height = 0;
  int in_file = 0;
  const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(contents.data()),
                            static_cast<int>(contents.size()), &width, &height, &in_file, channels),
      stbi_image_free);
  if (!pixels) refuse("{}: the image is damaged or cut short", file_name);
  Tensor image = Tensor::uninitialized(DType::u8, {height, width, channels});
  std::memcpy(image.data(), pixels.get(), image.size_bytes());
  return image;
}

}  // namespace systola
