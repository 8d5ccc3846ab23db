// Where a run's cycles went, by layer and by engine, worked out from its timeline.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "isa/program/program.h"
#include "simulator/timeline.h"

namespace systola::sim {

// Why an engine did not work in a cycle.
enum class Stall : uint8_t {
  load,  // its next instruction waited for that engine
  matrix,
  vector,
  store,
  fetch,  // its next instruction had not reached its queue
  drain,  // its own pipeline was emptying
  idle,   // it had finished all its instructions
  core,   // LOAD awaited another core
};
constexpr int kStallCount = 8;
std::string_view name_of(Stall stall);

// `busy_cycles` and the stalls add up to the cycles of the layer, or of the run, times the cores
// over which they are summed.
struct EngineProfile {
  int64_t busy_cycles = 0;
  std::array<int64_t, kStallCount> stall_cycles{};
  int64_t instructions = 0;
  // What its instructions read from and wrote to on-chip memory.
  int64_t sram_read_bytes = 0;
  int64_t sram_write_bytes = 0;
};

// Busy and stall cycles are those of the layer's stretches; counts are those of its instructions.
struct LayerProfile {
  int64_t cycles = 0;
  int64_t macs = 0;
  int64_t instructions = 0;
  int64_t dram_read_bytes = 0;  // instruction fetch included
  int64_t dram_write_bytes = 0;
  std::array<EngineProfile, isa::kEngineCount> engines;

  int64_t array_cycles() const {
    return engines[static_cast<size_t>(isa::Engine::matrix)].busy_cycles;
  }
};

// Layers overlap, and each cycle goes to one: to the array's, or else the lanes', or else the
// earliest under way. Of several cores, the first that works decides.
struct Stretch {
  int64_t start = 0;
  int64_t end = 0;
  size_t layer = 0;
};

struct Profile {
  LayerProfile total;
  std::vector<LayerProfile> layers;  // as in the program
  std::vector<Stretch> stretches;    // without a gap, if the program has layers
  // Each core's part of `total.engines`.
  std::vector<std::array<EngineProfile, isa::kEngineCount>> cores;
  DramCounts dram;
};

// The layer of instruction `index`. A hand-written program need not name any.
std::optional<size_t> layer_of(const isa::Program& program, size_t index);

Profile profile(const isa::Program& program, const Timeline& timeline);

}  // namespace systola::sim
