// PTX after decoding: instructions over rows, where a row holds 32 bits for each lane of a warp.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace systola::sim::ptx {

constexpr int kLanes = 32;
using Mask = uint32_t;  // a bit for each lane
constexpr Mask kAllLanes = ~Mask{0};

// What nothing has written. It is a NaN as f16, f32 and f64.
constexpr uint32_t kPoison = 0x7ff57ff5;

// A 64-bit register is two rows, low half first. A narrower one leaves its upper bits undefined,
// and a predicate is the lowest bit. Immediates, parameters and special registers have rows too.
struct alignas(64) Row : std::array<uint32_t, kLanes> {};
using RowId = uint32_t;

enum class Space : uint8_t { generic, global, shared, local, constant };

// Every allocation and variable has a window of addresses to itself, so an overrun reaches no
// other.
constexpr int window_bits(Space space) {
  return space == Space::global ? 40 : 20;
}

// Where the addresses of a space begin among the generic ones.
constexpr uint64_t generic_base(Space space) {
  if (space == Space::global) return 0;
  return (uint64_t{1} << 62) + (static_cast<uint64_t>(space) << 40);
}

struct Variable {
  std::string name;
  Space space = Space::global;
  uint64_t address = 0;  // aligned as declared and no better
  int64_t size_bytes = 0;
  std::vector<std::byte> initial;  // the rest is zero
};

enum class Flow : uint8_t {
  compute,  // writes every lane, and the caller restores those that are not active
  access,   // keeps to the active lanes
  branch,
  exit,
  trap,
  barrier,
  shuffle,  // its last source names the lanes that it waits for
  mma,
};

struct Context;
struct Instruction;
using Handler = void (*)(const Instruction&, Row*, Context&);

struct Instruction {
  Handler run = nullptr;
  Flow flow = Flow::compute;
  bool guarded = false;
  bool guard_negated = false;
  uint8_t results = 0;
  uint8_t operands = 0;  // results and sources
  Space space = Space::generic;
  RowId guard = 0;
  uint32_t setting = 0;          // a branch's target, or modifiers that `run` reads
  std::array<RowId, 14> rows{};  // results, then sources
  int line = 0;
  uint64_t offset_bytes = 0;
};

// A row that is filled before the kernel starts, and that it never writes.
struct Input {
  enum class Kind : uint8_t { constant, parameter, thread, lane, threads, block, blocks };
  Kind kind = Kind::constant;
  uint32_t value = 0;  // the constant, or the index of a 32-bit word of the parameters

  auto operator<=>(const Input&) const = default;
};

struct Kernel {
  int parameters = 0;
  int64_t max_threads = 1024;
  int64_t required_threads = 0;   // or 0 for any number
  std::vector<Instruction> code;  // ends with an exit
  RowId rows = 0;
  RowId poisoned_rows = 0;  // the first rows, which may be read before they are written
  std::map<Input, RowId> inputs;
  std::vector<size_t> variables;  // the shared and local ones that it names
};

struct Module {
  std::vector<Variable> variables;
  std::map<std::string, Kernel, std::less<>> kernels;
};

}  // namespace systola::sim::ptx
