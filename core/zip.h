// Reads the members of a zip archive, as NumPy writes one: stored or deflated, with 64-bit sizes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace systola {

struct ZipMember {
  std::string name;
  std::string contents;
};

std::vector<ZipMember> unzip(std::string_view archive);

}  // namespace systola
