// What the back end needs to know of the hardware: the limits of its fields, and what DMA costs.
#pragma once

#include <initializer_list>
#include <vector>

#include "compiler/npu/select/selection_memo.h"
#include "core/shape.h"
#include "isa/hardware.h"
#include "isa/semantics/semantics.h"

namespace systola::npu {

struct Limits {
  int64_t count = 0;       // of a loop
  int64_t taps = 0;        // of a window's axis
  int64_t lines = 0;       // that a window may reach over, padding included
  int64_t line_bytes = 0;  // likewise
  int64_t argument_scale = 0;
};

struct Target {
  // With all of its cores, unless given fewer.
  explicit Target(const isa::Hardware& hardware, std::optional<int64_t> used_cores = {});

  const isa::Hardware& hardware;
  const isa::Config& config;
  int64_t cores = 1;  // that the program may use
  Limits limits;
  bool can_stop = false;             // its vector instructions have the flags for that
  bool shares_weights = false;       // with other entry points, which may tile them otherwise
  mutable SelectionMemo selections;  // so a target serves one thread

  // The last of the hardware's instructions that suits.
  const isa::InstructionSpec& select(const isa::ProductFacts& product) const;
  isa::Instruction select(isa::Engine engine, const isa::Dma& dma) const;

  // The estimates below guide choices. Reported cycles never come from them.

  // How long equal runs of bytes occupy a core's share of the memory. In a DRAM device, runs that
  // are far apart each open a row.
  double run_cycles(int64_t runs, int64_t run_bytes, bool aligned, int64_t stride_bytes = 0) const;
  // The same for a box whose axes are the last of `strides`, and which is dense on chip.
  double box_cycles(std::initializer_list<int64_t> extent, const Dims& strides, DType type) const;
  double fetch_cycles() const { return fetch_cycles_; }
  // From a DMA instruction's start to its end, other than the time above.
  double dma_latency_cycles = 0;

 private:
  double device_cycles(int64_t run_bytes, bool aligned, int64_t stride_bytes) const;

  double bytes_per_cycle_ = 0;
  double fetch_cycles_ = 0;
};

// Tile sizes worth trying on an axis, largest first: at most `limit`, multiples of `granule`, and
// cutting the axis into parts that are nearly equal. Each has about `growth` times as many parts as
// the one before. With `below_granule`, they go on down to 1.
struct SizeSearch {
  int64_t limit = 1;
  int64_t granule = 1;
  double growth = 2;
  bool below_granule = false;
};
std::vector<int64_t> tile_sizes(int64_t size, const SizeSearch& search);

}  // namespace systola::npu
