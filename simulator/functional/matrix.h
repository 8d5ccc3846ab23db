// What the MATRIX instructions compute.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "isa/hardware.h"
#include "simulator/functional/on_chip_memory.h"

namespace systola::sim {

// Buffers that outlive an instruction only so that the next need not allocate them.
struct MatrixScratch {
  std::vector<int16_t> data;
  std::vector<int32_t> weight_pairs;
  std::vector<uint32_t> sums;
};

// Flipping the top bit makes int8 and uint8 one case: a value is `(byte ^ flip) - offset`.
struct ByteCode {
  ByteCode(bool is_signed, int64_t zero_point)
      : flip(is_signed ? 0x80 : 0), offset(static_cast<int16_t>(zero_point + flip)) {}

  int16_t value(std::byte code) const {
    return static_cast<int16_t>((static_cast<uint8_t>(code) ^ flip) - offset);
  }

  uint8_t flip;
  int16_t offset;
};

void execute_matrix(const isa::Config& config, isa::Semantics semantics, const isa::Matrix& matrix,
                    OnChipMemory& memory, MatrixScratch& scratch);

}  // namespace systola::sim
