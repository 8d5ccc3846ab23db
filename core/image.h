// PNG and JPEG files as tensors.
#pragma once

#include <string>
#include <string_view>

#include "core/tensor.h"

namespace systola {

bool is_image(std::string_view contents);
// uint8 [height, width, channels]: grey for 1 channel, RGB for 3, RGBA for 4, whatever the file
// has.
Tensor parse_image(std::string_view contents, int channels, const std::string& file_name);

}  // namespace systola
