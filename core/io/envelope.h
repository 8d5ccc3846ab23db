// The header of a program file, whatever its target: a magic, a version, a checksum and a size.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/io/byte_stream.h"

namespace systola {

struct Envelope {
  std::string_view magic;  // eight bytes
  uint32_t version = 0;    // that it writes; it reads the earlier ones too

  // The contents are written between these two.
  ByteWriter start() const;
  static std::string finish(ByteWriter& out);

  // Whether the file has this magic, and its contents start with `tag`.
  bool starts(const std::filesystem::path& path, std::string_view tag = {}) const;
  // The whole file. A large one of another kind is refused without being read.
  std::string read(const std::filesystem::path& path) const;
  // Checks the header and removes it.
  std::string_view contents(std::string_view file) const;
  // Of a file whose header is checked.
  uint32_t version_of(std::string_view file) const;
};

}  // namespace systola
