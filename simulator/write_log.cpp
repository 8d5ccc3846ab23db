#include "simulator/write_log.h"

#include <algorithm>
#include <cstring>

#include "core/text.h"

namespace systola::sim {

WriteLog::WriteLog(const isa::Program& program, int64_t kept_index)
    : program_(program),
      kept_index_(kept_index),
      engines_(program.hardware.config().cores * isa::kEngineCount) {
  writes_.digests.resize(program.instructions.size());
}

void WriteLog::record(int64_t index, int64_t address, std::span<const std::byte> bytes) {
  Open& open = engines_[engine_number(program_, index)];
  if (open.index != index) close(open);
  open.index = index;
  while (!bytes.empty()) {
    const int64_t offset = address % kBlockBytes;
    const int64_t size = std::min(kBlockBytes - offset, std::ssize(bytes));
    Block& block = open.blocks[address - offset];
    std::memcpy(&block.bytes[offset], bytes.data(), size);
    block.written |= ~uint64_t{0} >> (kBlockBytes - size) << offset;
    address += size;
    bytes = bytes.subspan(size);
  }
}

void WriteLog::close(Open& open) {
  for (const auto& [address, block] : open.blocks) {
    // Multiplying spreads the hash upwards only, so fold it before the blocks are summed.
    const uint64_t hash = fingerprint(fmt::format(
        "{:x} {:x} {}", address, block.written, std::string_view(block.bytes.data(), kBlockBytes)));
    writes_.digests[open.index] += (hash ^ hash >> 32) * (hash | 1);
    for (int64_t i = 0; i < kBlockBytes && open.index == kept_index_; ++i) {
      if ((block.written >> i & 1) != 0) {
        writes_.kept[address + i] = static_cast<std::byte>(block.bytes[i]);
      }
    }
  }
  open = {};
}

Writes WriteLog::finish() && {
  for (Open& open : engines_) close(open);
  return std::move(writes_);
}

}  // namespace systola::sim
