// SystemC's global kernel, made to serve many runs in one process, and the model's notion of time.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <systemc>

#include "simulator/memory/dram_timing.h"

namespace systola::sim {

// A cycle has a tick for each port, so requests reach DRAM in the order in which it breaks ties.
// Nothing else that a module does is visible before the next cycle, and may take any tick.
enum class Tick : uint8_t { other = isa::kMostCores * kMasterCount };
constexpr int64_t kTicksPerCycle = 64;

inline Tick tick_of(int core, Master master) {
  return static_cast<Tick>(core * kMasterCount + static_cast<int>(master));
}

// The simulation context of one run. Only one exists at a time: another thread's waits its turn.
// Create it before the modules, and destroy it after them.
class Kernel {
 public:
  Kernel();
  ~Kernel();
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  // Runs until no event is left, then rethrows what a process threw.
  void run();

  // Wraps the body of an SC_METHOD, since SystemC would turn an exception into a report. After a
  // failure every process falls silent, so the kernel runs dry and frees its pending events.
  template <class Body>
  void guard(Body&& body) {
    if (failure_) return;
    try {
      body();
    } catch (...) {
      failure_ = std::current_exception();
    }
  }

  int64_t cycle() const { return now_ticks() / kTicksPerCycle; }
  // True if that moment has come. If not, the calling SC_METHOD is run again when it does.
  bool reach(int64_t cycle, Tick tick);

 private:
  int64_t now_ticks() const { return static_cast<int64_t>(context_->time_stamp().value()); }

  std::lock_guard<std::mutex> turn_;
  sc_core::sc_simcontext* outer_context_;  // of a host that uses SystemC itself
  std::unique_ptr<sc_core::sc_simcontext> context_;
  std::exception_ptr failure_;
};

inline sc_core::sc_time duration_of(int64_t cycles) {
  return sc_core::sc_time::from_value(cycles * kTicksPerCycle);
}

inline int64_t cycles_in(const sc_core::sc_time& duration) {
  return static_cast<int64_t>(duration.value()) / kTicksPerCycle;
}

}  // namespace systola::sim
