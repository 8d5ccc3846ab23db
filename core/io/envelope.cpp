#include "core/io/envelope.h"

#include <zlib.h>

#include "core/io/checked_read.h"
#include "core/io/file_kinds.h"
#include "core/io/files.h"

namespace systola {
namespace {

// The magic, the version, a CRC-32 of all that follows it, and the size of the whole file.
constexpr size_t kChecksumOffset = 12;
constexpr size_t kSizeOffset = 16;
constexpr size_t kHeaderBytes = 24;

uint32_t checksum(std::string_view file) {
  const std::string_view covered = file.substr(kSizeOffset);
  return static_cast<uint32_t>(
      crc32_z(0, reinterpret_cast<const Bytef*>(covered.data()), covered.size()));
}

// `start` is the file's first bytes. Gives the checksum.
uint32_t check_header(const Envelope& envelope, std::string_view start, uint64_t file_bytes) {
  refuse_lfs_pointer(start);
  if (!start.starts_with(envelope.magic)) refuse("not a Systola program");
  if (start.size() < kHeaderBytes) refuse("the program is cut short, at {} bytes", file_bytes);
  ByteReader in(start.substr(envelope.magic.size()));
  const auto version = in.get<uint32_t>();
  if (version < 1 || version > envelope.version) {
    refuse("the program has format version {}, and this release reads up to version {}", version,
           envelope.version);
  }
  const auto stored_checksum = in.get<uint32_t>();
  const auto size = in.get<uint64_t>();
  if (file_bytes != size) {
    refuse("the program is {}: it should have {} bytes, and has {}",
           file_bytes < size ? "cut short" : "damaged", size, file_bytes);
  }
  return stored_checksum;
}

}  // namespace

ByteWriter Envelope::start() const {
  ByteWriter out;
  out.append(magic);
  out.put(version);
  out.extend(kHeaderBytes - kChecksumOffset);
  return out;
}

std::string Envelope::finish(ByteWriter& out) {
  out.patch<uint64_t>(kSizeOffset, out.size());
  out.patch(kChecksumOffset, checksum(out.bytes()));
  return std::move(out.bytes());
}

bool Envelope::starts(const std::filesystem::path& path, std::string_view tag) const {
  const std::string start = first_bytes(path, kHeaderBytes + tag.size());
  return start.starts_with(magic) && start.substr(std::min(start.size(), kHeaderBytes)) == tag;
}

std::string Envelope::read(const std::filesystem::path& path) const {
  if (const std::string start = first_bytes(path, kHeaderBytes); !start.empty()) {
    within(path.string(), [&] { check_header(*this, start, std::filesystem::file_size(path)); });
  }
  return read_file(path);
}

uint32_t Envelope::version_of(std::string_view file) const {
  return ByteReader(file.substr(magic.size())).get<uint32_t>();
}

std::string_view Envelope::contents(std::string_view file) const {
  const uint32_t stored_checksum = check_header(*this, file, file.size());
  if (stored_checksum != checksum(file)) {
    refuse("the program is damaged: its checksum does not match");
  }
  return file.substr(kHeaderBytes);
}

}  // namespace systola
