// The values of a hardware configuration. isa/npu.yaml lists the keys, ranges and defaults.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

#include "isa/config/dram_device.h"

namespace systola::isa {

// The processor that runs what the NPU cannot. The defaults serve an ISA file without its keys.
struct HostConfig {
  double macs_per_cycle = 4;
  double elements_per_cycle = 1;
  double bytes_per_cycle = 4;
  double handover_cycles = 2000;
  double pj_per_cycle = 100;

  bool operator==(const HostConfig&) const = default;
};

// Which operand the array's cells hold.
enum class Dataflow : uint8_t { weight, output, input };

inline const char* name_of(Dataflow dataflow) {
  return std::array{"weight", "output", "input"}.at(static_cast<size_t>(dataflow));
}

constexpr int kMostCores = 16;
// Sparse weights keep so many of each group of this many along their depth.
constexpr int64_t kSparseGroup = 4;

struct Config {
  HostConfig host;
  double clock_mhz = 0;
  int64_t cores = 1;

  int64_t rows = 0;
  int64_t cols = 0;
  Dataflow dataflow = Dataflow::weight;
  int64_t sparse_factor = 1;  // the depth that a row covers in `matmul_sparse`
  int64_t weight_group = 1;   // weights of a channel that share a scale in `matmul4`
  // The most that `depthwise2d` takes.
  int64_t depthwise_taps_y = 1;
  int64_t depthwise_taps_x = 1;
  int64_t depthwise_width = 1;
  int64_t lanes = 0;
  int64_t table_lanes = 0;  // all of them, if the ISA file lacks the key

  int64_t scratchpad_bytes = 0;
  int64_t scratchpad_banks = 0;
  int64_t line_bytes = 0;  // what a port moves in a cycle
  int64_t bank_bytes = 0;  // bank b starts at address b * bank_bytes

  int64_t accumulator_banks = 0;
  int64_t accumulator_bank_rows = 0;  // bank b starts at row b * accumulator_bank_rows

  int64_t dram_bytes = 0;
  int64_t bus_bytes = 0;    // of one beat, a power of two
  int64_t burst_bytes = 0;  // a burst never crosses a multiple of this

  int64_t instruction_bytes = 0;  // a power of two
  int64_t fetch_depth = 0;        // instructions requested and not yet dispatched
  int64_t queue_depth = 0;        // instructions dispatched to an engine and not yet started
  int64_t dma_depth = 0;          // instructions started on a DMA engine and not yet complete
  int64_t affine_cycles = 0;      // for which dispatch holds an instruction that uses an argument

  // The optional modes. An ISA file that does not list one has it.
  bool shadow_weights = true;
  bool fused_residual = true;
  int64_t data_alignment_bytes = 1;  // of MATRIX's data reads: 1 with unaligned reads

  // The memory behind the bus. A compiled program stays valid when these change.
  int64_t dram_bytes_per_cycle = 0;  // of all channels; for a device, rounded up
  int64_t dram_latency_cycles = 0;
  int64_t dram_max_bursts = 0;  // of each core
  int64_t dram_channels = 1;
  std::shared_ptr<const DramDevice> dram_device;  // null for a flat memory

  int64_t accumulator_rows() const { return accumulator_banks * accumulator_bank_rows; }
  int64_t sparse_line_bytes() const { return cols + (cols + 3) / 4; }
  // The positions that the array takes at a time.
  int64_t block_positions() const {
    return dataflow == Dataflow::weight ? 1 : dataflow == Dataflow::output ? rows : cols;
  }
  double peak_bytes_per_cycle() const {
    const auto whole = static_cast<double>(dram_bytes_per_cycle);
    if (!dram_device) return whole;
    return std::min(
        whole, static_cast<double>(dram_channels) * dram_device->peak_bytes_per_cycle(clock_mhz));
  }
};

}  // namespace systola::isa
