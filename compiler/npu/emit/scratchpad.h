// The scratchpad's allocator. Each operand of a kernel gets a ring of slots, and rings that use a
// bank's ports in the same way share a pool of whole banks, so engines never compete for a port.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "core/shape.h"
#include "isa/config/config.h"

namespace systola::npu {

enum class Pool : uint8_t {
  data,         // LOAD to the anchor
  weights,      // LOAD to MATRIX
  side,         // LOAD to VECTOR
  second_side,  // the same, for a stream that is read beside one of those
  temporary,    // VECTOR to VECTOR
  result,       // VECTOR, or LOAD in a copy, to STORE
};
constexpr int kPoolCount = 6;

struct RingRequest {
  Pool pool = Pool::data;
  int64_t slot_bytes = 0;
  int64_t slots = 1;
  bool deepens = false;  // takes more slots if its banks have room, and so prefetches further
};

using PoolBytes = std::array<int64_t, kPoolCount>;

// With those of other rings.
PoolBytes pool_bytes(std::span<const RingRequest> requests, PoolBytes bytes = {});
int64_t banks_needed(const isa::Config& config, const PoolBytes& bytes);
inline int64_t banks_needed(const isa::Config& config, std::span<const RingRequest> requests) {
  return banks_needed(config, pool_bytes(requests));
}

class Scratchpad {
 public:
  explicit Scratchpad(const isa::Config& config);

  // Keeps the next kernel's rings out of the top banks.
  void reserve(int64_t banks);
  // Or keeps them within these bytes, which are whole banks.
  void confine(int64_t address, int64_t size_bytes);
  int64_t free_banks() const { return free_banks_; }
  // Replaces the rings with those of the next kernel, numbered as requested. Their first slots go
  // where the kernel before finishes earliest, so that its successor can be prefetched.
  void allocate(std::vector<RingRequest> requests);

  struct Slot {
    int64_t address = 0;
    bool is_new = false;
  };
  // The slot that already holds `contents`, or else the oldest.
  Slot acquire(int ring, const std::optional<Layout>& contents = {});

 private:
  struct Ring {
    RingRequest request;
    int64_t address = 0;
    int64_t next = 0;
    std::vector<std::optional<Layout>> contents;
  };

  double conflict(Pool pool, int64_t address, int64_t size_bytes) const;
  double place_rings(Pool pool, int64_t address);
  double place_pool(Pool pool, int64_t size_bytes, int64_t first_bank);
  void place_pools();

  const isa::Config& config_;
  int64_t unreserved_banks_;
  // Those of the rings.
  int64_t first_bank_ = 0;
  int64_t free_banks_;
  std::vector<Ring> rings_;
  // Time here is a count of acquisitions.
  int64_t now_ = 0;
  std::vector<int64_t> last_use_;  // of each slice of each bank
  std::vector<Pool> last_pool_;    // of each bank
};

}  // namespace systola::npu
