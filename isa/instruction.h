// Decoded instructions. Their structs are generated from isa/npu.yaml, which explains each field:
// one for each group, and Dma, Matrix and Vector for the layouts of the engines.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>

#include "core/dtype.h"

namespace systola::isa {

enum class Engine : uint8_t { load, matrix, vector, store };
constexpr int kEngineCount = 4;
std::string_view name_of(Engine engine);

// Where an operand of a vector instruction's expression comes from. Any operand takes any source.
enum class Source : uint8_t {
  immediate,  // `value` holds the bits of a float32
  first,      // the first stream
  second,     // the second stream
  channel,    // the float32 at scratchpad address `value + 4 * channel`
  row,        // the float32 at scratchpad address `value + 4 * row`
};

// What an argument register changes.
enum class AffineField : uint8_t {
  none,
  skip,
  dram_address,
  run_bytes,
  count0,
  count1,
  count2,
  out_height,
  out_width,
  depth,
  channels,
};

#include "isa/generated/fields.inc"

constexpr int kMaxOperands = std::tuple_size_v<decltype(Vector::operands)>;

inline int64_t count_positions(const Window& window) {
  return window.out_height * window.out_width;
}

inline int64_t count_taps(const Window& window) {
  return window.taps_y * window.taps_x;
}

struct Instruction {
  int opcode = 0;
  // Per engine: start only once the d-th latest of that engine's instructions before this one has
  // completed, and so all before it. 0 waits for nothing.
  std::array<int64_t, kEngineCount> waits{};
  std::variant<Dma, Matrix, Vector> fields;
  std::array<Affine, 2> affines;
  // Not encoded: `specialize` sets it when the arguments leave the instruction nothing to do.
  bool is_skipped = false;
  // Not encoded either: each core fetches its own instructions, and its waits count only those.
  uint8_t core = 0;

  bool has_affines() const {
    return affines[0].sets != AffineField::none || affines[1].sets != AffineField::none;
  }

  bool operator==(const Instruction&) const = default;
};

// Null unless it is an `await`.
inline const Dma* awaited_by(const Instruction& instruction) {
  const auto* dma = std::get_if<Dma>(&instruction.fields);
  return dma != nullptr && (dma->loads > 0 || dma->stores > 0) ? dma : nullptr;
}

// The alternatives of `Instruction::fields`, in their order.
enum class Format : uint8_t { dma, matrix, vector };

inline Format format_of(const Instruction& instruction) {
  return static_cast<Format>(instruction.fields.index());
}

}  // namespace systola::isa
