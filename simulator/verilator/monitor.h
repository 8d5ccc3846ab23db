// Reads a run's timeline off the RTL's pins, and notices when the hardware hangs.
#pragma once

#include <array>
#include <vector>

#include "core/progress.h"
#include "isa/program/program.h"
#include "simulator/timeline.h"
#include "simulator/verilator/axi_memory.h"
#include "simulator/write_log.h"

namespace systola::sim {

class Monitor {
 public:
  Monitor(const isa::Program& program, WriteLog* writes, const Progress& progress);

  // Each cycle, before the memory has answered.
  void watch_engines(int64_t cycle, const Pins& pins);
  // And after it.
  void watch_bus(int64_t cycle, const Pins& pins, bool transferred);

  Issuing issuing(size_t core) const;
  // "instruction 7 (matmul)", for every instruction that has started and not ended.
  std::string running_text() const;
  // Throws unless every instruction has ended.
  Timeline finish() &&;

 private:
  // The trace ports say only that an engine's next instruction has reached a stage.
  struct EngineState {
    std::vector<int64_t> instructions;
    size_t queued = 0;
    size_t started = 0;
    size_t issued = 0;
    size_t ended = 0;
  };

  EngineState& state_of(size_t core, isa::Engine engine) {
    return cores_[core][static_cast<size_t>(engine)];
  }
  // The instruction whose requests the engine is making, or -1.
  int64_t issuing(size_t core, isa::Engine engine) const;
  void mark(size_t core, uint8_t engines, size_t EngineState::* count,
            int64_t InstructionTimes::* time, int64_t cycle);
  void count_burst(size_t core, isa::Engine engine, const AddressChannel& request, int64_t cycle);
  void log_write(size_t core, isa::Engine engine, const WriteProbe& probe, int64_t cycle);
  std::string text_of(int64_t index) const;
  std::string oldest_unfinished_text() const;

  const isa::Program& program_;
  WriteLog* writes_;
  const Progress& progress_;
  Timeline timeline_;
  std::vector<std::array<EngineState, isa::kEngineCount>> cores_;
  int64_t ended_ = 0;
  int64_t patience_cycles_ = 0;
  int64_t last_event_ = 0;
};

}  // namespace systola::sim
