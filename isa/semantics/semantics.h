// What a matrix or DMA instruction does, beyond what YAML can say. Each of `semantics` in npu.yaml
// has a file in this folder, which defines `k` + its name: its rules, its values, and when the
// compiler picks it. Of an engine's instructions that suit, the compiler takes the last.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "isa/config/config.h"
#include "isa/instruction.h"

namespace systola::isa {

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

// What the simulator gives a matrix instruction to work on.
class Array {
 public:
  virtual const std::byte* scratchpad(int64_t address) const = 0;
  // Unsigned, because sums wrap.
  virtual uint32_t* accumulator(int64_t row) = 0;
  // Adds a dense product to the accumulator, at the host's full speed.
  virtual void add_product(const Matrix& batch, bool transposed) = 0;
  // The same with these weights, as [taps][depth][channels], in place of those in the scratchpad.
  virtual void add_product(const Matrix& batch, const int16_t* weights) = 0;
  virtual const Config& config() const = 0;

 protected:
  ~Array() = default;
};

// What the compiler knows of a convolution or a matrix product when it picks an instruction.
struct ProductFacts {
  int64_t groups = 1;
  int64_t group_depth = 1;
  int64_t group_channels = 1;
  bool one_tap = false;
  bool constant_weights = false;
  bool weights_run_along_depth = false;  // in memory, and not along the channels
  // As one block-diagonal product, it would take several taps in each pass.
  bool fills_rows_with_taps = false;
  bool nibble_weights = false;  // 4-bit codes, in groups that the hardware has
  // Blocks of taps, whose pixels neighbouring positions share, are its fewest passes.
  bool gains_from_tap_blocks = false;
  bool sparse_weights = false;  // with the hardware's pattern
};

struct MatrixSemantics {
  bool (*suits)(const ProductFacts& product) = nullptr;
  // How the compiler must lay its operands out.
  bool per_channel = false;  // output channel n reads data channel n alone
  bool transposed = false;   // a line of weights belongs to an output channel
  bool nibbles = false;      // as isa/semantics/nibbles.h has them
  bool slides = false;       // it takes a block of taps at once, as `depthwise2d` does
  bool sparse = false;       // it has only the weights that the pattern keeps
  // Refuses what breaks its own rules, if it has any.
  void (*check)(const Config& config, const Matrix& matrix) = nullptr;
  // Adds one batch to the accumulator, `tile` channels to a row.
  void (*execute)(const Matrix& batch, int64_t tile, Array& array) = nullptr;
};

// Its engine gives the direction.
struct DmaSemantics {
  bool (*suits)(const Dma& dma) = nullptr;
  void (*check)(const Config& config, const Dma& dma) = nullptr;
  // If set, it gives the step that the outermost loop takes on the DRAM side, or throws a
  // ProgramFault. No answer may change the timing, and each takes the instruction's `issue` cycles.
  int64_t (*dram_step)(const Dma& dma, int64_t step, const std::byte* scratchpad) = nullptr;
};

struct KnownSemantics {
  std::string_view name;
  Semantics semantics;
  Engine engine;
  Format format;
  const MatrixSemantics* matrix = nullptr;
  const DmaSemantics* dma = nullptr;
};

#include "isa/generated/semantics.inc"

inline const KnownSemantics& code_of(Semantics semantics) {
  return kSemantics[static_cast<size_t>(semantics)];
}

}  // namespace systola::isa
