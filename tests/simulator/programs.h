// Hardware and small hand-written programs for the simulator's tests.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "core/scalar/lanes.h"
#include "isa/check/checker.h"
#include "isa/program/program.h"
#include "simulator/memory/dram.h"

namespace systola::sim {

struct Design {
  std::string name;
  std::string preset;
  std::vector<std::string> settings;

  isa::Hardware load() const { return isa::Hardware::load(preset, settings); }
  friend void PrintTo(const Design& design, std::ostream* out) { *out << design.name; }
};

// Between them they make every limit of the timing rules bind.
inline std::vector<Design> designs() {
  return {
      {"tiny8", "tiny8", {}},
      {"edge16", "edge16", {}},
      {"wide_with_slow_dram",
       "tiny8",
       {"array.rows=4", "array.cols=19", "vector.lanes=3", "dram.bytes_per_cycle=3",
        "dram.latency=7", "dram.max_bursts=2"}},
      {"tall_with_shallow_queues",
       "tiny8",
       {"array.rows=13", "array.cols=5", "vector.lanes=2", "queue.depth=1", "dma.depth=2",
        "fetch.depth=3", "isa.wait_bits=2", "dram.bytes_per_cycle=64", "dram.latency=9"}},
      {"wide_bus_without_latency",
       "tiny8",
       {"dram.bytes_per_cycle=256", "dram.burst_beats=1", "dram.latency=0", "fetch.depth=32"}},
      {"smallest",
       "tiny8",
       {"array.rows=2", "array.cols=2", "scratchpad.kib=2", "scratchpad.banks=2",
        "accumulator.kib=1", "accumulator.banks=1", "fetch.depth=1", "dma.depth=1",
        "dram.max_bursts=1", "dram.latency=2"}},
      {"output_stationary", "tiny8", {"array.rows=5", "array.dataflow=output"}},
      {"input_stationary", "tiny8", {"array.cols=3", "array.dataflow=input"}},
      {"two_of_four", "tiny8", {"array.rows=6", "array.cols=7", "array.sparsity=2:4"}},
      {"one_of_four", "tiny8", {"array.rows=3", "array.sparsity=1:4"}},
  };
}

// Has 64 KiB of DRAM below its code, and one layer until `begin_layer`.
class ProgramWriter {
 public:
  explicit ProgramWriter(const isa::Hardware& hardware) {
    program_.hardware = hardware;
    program_.code_address = 1 << 16;
    begin_layer("first");
  }

  void begin_layer(const std::string& name, int64_t macs = 0) {
    program_.layers.push_back({.name = name, .kind = "test", .macs = macs});
  }
  void constant(int64_t address, const Tensor& contents) {
    program_.constants.push_back({"constant", address, contents});
  }
  // Waits are on LOAD, MATRIX, VECTOR and STORE.
  void add(std::string_view name, const decltype(isa::Instruction::fields)& fields,
           std::array<int64_t, isa::kEngineCount> waits = {}) {
    program_.instructions.push_back({program_.hardware.find(name)->opcode, waits, fields});
    program_.instruction_layers.push_back(static_cast<int32_t>(program_.layers.size()) - 1);
  }

  isa::Program checked() {
    program_.dram_bytes = program_.code_address + std::ssize(program_.instructions) *
                                                      program_.hardware.config().instruction_bytes;
    isa::check(program_);
    return program_;
  }

 private:
  isa::Program program_;
};

// Reads `channels` float32 from `address` for every operand, and writes as many at `result`.
inline isa::Vector float_row(int64_t address, int64_t result, int64_t channels, int operands = 1) {
  isa::Vector v{.first = {.address = address, .width = 4 * channels},
                .result = {.address = result},
                .channels = channels};
  for (int i = 0; i < operands; ++i) v.operands[i].source = isa::Source::first;
  return v;
}

// Converts a row of ones twice. In the second row, which the layer 'second' converts, the last
// element is `value`. A NaN follows it, which no instruction uses.
inline isa::Program converting_program(const isa::Hardware& hardware, float value, DType type,
                                       const Stops& asked) {
  constexpr int64_t kChannels = 7;
  Tensor rows = Tensor::filled(DType::f32, {2, kChannels + 1}, 1);
  rows.values<float>()[2 * kChannels] = value;
  rows.values<float>().back() = NAN;
  ProgramWriter writer(hardware);
  writer.constant(0, rows);
  writer.add("load", isa::Dma{.run_bytes = rows.size_bytes()});
  for (const int64_t row : {0, 1}) {
    if (row == 1) writer.begin_layer("second");
    isa::Vector v = float_row(row * 4 * (kChannels + 1),
                              hardware.config().scratchpad_bytes - 128 + 64 * row, kChannels);
    v.result.type = type;
    v.stop_on_nan = asked.on_nan;
    v.stop_on_overflow = asked.on_overflow;
    writer.add("move", v, {1, 0, 0, 0});
  }
  return writer.checked();
}

inline std::vector<uint8_t> contents_of(const Dram& dram) {
  const auto* data = reinterpret_cast<const uint8_t*>(dram.bytes().data());
  return {data, data + dram.bytes().size()};
}

}  // namespace systola::sim
