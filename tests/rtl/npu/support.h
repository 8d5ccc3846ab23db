// What the tests of the whole NPU share. Their builds of the RTL are kept in the build folder.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>

#include "simulator/verilator/rtl_model.h"
#include "tests/simulator/programs.h"
#include "tests/support/random_program.h"

namespace systola::sim {

inline const bool kCacheIsChosen = ::setenv("SYSTOLA_CACHE", SYSTOLA_TEST_CACHE, 1) == 0;

// Each is a build, so they are few, and small but for the default. A long run has more.
inline std::vector<Design> rtl_designs() {
  const auto small = [](std::string name, std::vector<std::string> settings) {
    settings.insert(settings.end(), {"vector.lanes=1", "scratchpad.kib=8", "scratchpad.banks=4",
                                     "accumulator.kib=1"});
    return Design{std::move(name), "tiny8", std::move(settings)};
  };
  std::vector<Design> designs{
      {"wide_array",
       "tiny8",
       {"array.rows=4", "array.cols=8", "vector.lanes=2", "scratchpad.kib=8", "scratchpad.banks=4",
        "accumulator.kib=2"}},
      {"tall_array_on_wide_bus",
       SYSTOLA_SOURCE_DIR "/tests/rtl/npu/added_instructions.yaml",
       {"array.rows=8", "array.cols=4", "vector.lanes=4", "scratchpad.kib=16", "scratchpad.banks=4",
        "accumulator.kib=1", "dram.bytes_per_cycle=64", "fetch.depth=16", "array.weight_group=4"}},
      {"odd_sizes_on_narrow_bus",
       "tiny8",
       {"array.rows=5", "array.cols=7", "vector.lanes=3", "vector.table_lanes=2",
        "scratchpad.kib=7", "scratchpad.banks=5", "accumulator.kib=2", "accumulator.banks=3",
        "dram.bytes_per_cycle=4", "queue.depth=3", "dma.depth=3", "fetch.depth=3",
        "isa.wait_bits=2"}},
      {"tall_array_without_modes",
       "tiny8",
       {"array.rows=12", "array.cols=4", "vector.lanes=2", "scratchpad.kib=16",
        "scratchpad.banks=4", "accumulator.kib=1",
        "disable=shadow_weights,unaligned_reads,fused_residual"}},
      {"edge16", "edge16", {}},
      small("output_stationary_on_three_cores",
            {"array.rows=5", "array.cols=3", "array.dataflow=output", "cores=3"}),
      small("input_stationary", {"array.rows=3", "array.cols=5", "array.dataflow=input"}),
      small("two_of_four", {"array.rows=6", "array.cols=5", "array.sparsity=2:4"}),
      {"smallest",
       "tiny8",
       {"array.rows=2", "array.cols=2", "vector.lanes=1", "scratchpad.kib=2", "scratchpad.banks=2",
        "accumulator.kib=1", "accumulator.banks=1", "fetch.depth=1", "queue.depth=1",
        "dma.depth=1"}},
  };
  if (std::getenv("SYSTOLA_SEEDS") == nullptr) return designs;
  designs.insert(
      designs.end() - 1,
      {small("wide_output_stationary", {"array.rows=2", "array.cols=7", "array.dataflow=output"}),
       small("tall_input_stationary", {"array.rows=7", "array.cols=2", "array.dataflow=input"}),
       small("one_of_four_on_two_cores", {"array.rows=3", "array.cols=9", "array.sparsity=1:4",
                                          "cores=2", "disable=shadow_weights"})});
  return designs;
}

}  // namespace systola::sim
