#include "simulator/verilator/rtl_model.h"

#include <algorithm>

#include "core/files.h"
#include "isa/generate/package.h"
#include "isa/generate/registers.h"
#include "simulator/verilator/monitor.h"

namespace systola::sim {
namespace {

using isa::kControlBits;
using isa::kFaults;
using isa::kRegisters;
using isa::kStatusBits;
using isa::value_of;

constexpr int kResetCycles = 2;
constexpr int kControlPatienceCycles = 100;

// "u_core.u_load.NoOverflow" from Verilator's report of a failed assertion, or else nothing.
std::string_view assertion_name(std::string_view report) {
  constexpr std::string_view kBefore = "u_npu.";
  const size_t found = report.find(kBefore, report.find("Assertion failed"));
  if (found == report.npos) return {};
  report.remove_prefix(found + kBefore.size());
  return report.substr(0, report.find_first_of(": \n"));
}

}  // namespace

struct RtlNpu::Run {
  AxiMemory memory;
  Monitor monitor;
  int64_t cycle = -1;  // until the program starts
};

RtlNpu::RtlNpu(const RtlFunctions& library, const RtlOptions& options)
    : library_(library), npu_(nullptr, library.destroy) {
  // Verilator would not say why it cannot write the file.
  if (options.waves) write_file(*options.waves, "");
  void* npu = nullptr;
  if (const char* failure = library.create(&npu, options.waves ? options.waves->c_str() : nullptr,
                                           options.power_up_seed)) {
    refuse("cannot start the RTL: {}", failure);
  }
  npu_.reset(npu);
  for (int i = 0; i < kResetCycles; ++i) tick();
  pins_.reset = false;
}

void RtlNpu::tick() {
  if (run_ != nullptr && (run_->cycle >= 0 || pins_.trace.running)) {
    const int64_t cycle = ++run_->cycle;
    run_->monitor.watch_engines(cycle, pins_);
    const bool transferred =
        run_->memory.serve(cycle, pins_, run_->monitor.issuing(isa::Engine::store));
    run_->monitor.watch_bus(cycle, pins_, transferred);
  }
  if (const char* failure = library_.tick(npu_.get(), &pins_)) throw_failure(failure);
}

void RtlNpu::throw_failure(std::string_view message) const {
  const std::string when = run_ == nullptr ? "between programs"
                                           : fmt::format("in cycle {}, while it ran {}",
                                                         run_->cycle, run_->monitor.running_text());
  const std::string_view name = assertion_name(message);
  if (name.empty()) throw InternalError(fmt::format("the RTL stopped {}: {}", when, message));
  const std::string text = fmt::format("the RTL's assertion {} failed {}", name, when);
  if (name.ends_with(".OneReader") || name.ends_with(".OneWriter")) throw ProgramFault(text);
  throw InternalError(text);
}

// The condition sees the cycle that then ends.
template <class Condition>
void RtlNpu::tick_until(Condition condition) {
  for (int i = 0; i < kControlPatienceCycles; ++i) {
    const bool met = condition();
    const ControlPort before = pins_.control;
    tick();
    if (before.awready) pins_.control.awvalid = false;
    if (before.wready) pins_.control.wvalid = false;
    if (before.arready) pins_.control.arvalid = false;
    if (met) return;
  }
  throw InternalError("the RTL hangs: its control port does not answer");
}

void RtlNpu::write_register(uint32_t offset, uint32_t value) {
  pins_.control.address = offset;
  pins_.control.write_data = value;
  pins_.control.awvalid = pins_.control.wvalid = true;
  tick_until([&] { return pins_.control.bvalid; });
}

uint32_t RtlNpu::read_register(uint32_t offset) {
  pins_.control.address = offset;
  pins_.control.arvalid = true;
  uint32_t value = 0;
  tick_until([&] {
    value = pins_.control.read_data;
    return pins_.control.rvalid;
  });
  return value;
}

void RtlNpu::write_pair(uint32_t low_offset, uint64_t value) {
  write_register(low_offset, value);
  write_register(low_offset + 4, value >> 32);
}

uint64_t RtlNpu::read_pair(uint32_t low_offset) {
  const uint64_t low = read_register(low_offset);
  return low | uint64_t{read_register(low_offset + 4)} << 32;
}

void RtlNpu::throw_fault(const isa::Program& program) {
  const uint32_t fault = read_register(value_of(kRegisters, "fault"));
  const uint32_t index = read_register(value_of(kRegisters, "fault_instruction"));
  const auto entry = std::ranges::find(kFaults, fault, &isa::NamedValue::value);
  SYSTOLA_ASSERT(entry != kFaults.end());
  std::string text = fmt::format("the RTL reports fault '{}': {}", entry->name, entry->description);
  if (fault == value_of(kFaults, "instruction") || fault == value_of(kFaults, "index")) {
    SYSTOLA_ASSERT(index < program.instructions.size());
    text = fmt::format("instruction {} ({}): {}", index,
                       program.hardware.spec(program.instructions[index]).name, text);
  }
  throw ProgramFault(text);
}

Timeline RtlNpu::run(const isa::Program& program, Dram& dram, const RtlOptions& options) {
  if (read_pair(value_of(kRegisters, "hardware_id_low")) != isa::hardware_id(program.hardware)) {
    refuse("the program is for {}, and this RTL is not", program.hardware.name());
  }
  Run run{{program.hardware.config(), dram.bytes(), options.memory, options.writes},
          {program, options.writes, options.progress}};
  write_pair(value_of(kRegisters, "base_low"), options.memory.base_address);
  write_pair(value_of(kRegisters, "code_low"), program.code_address);
  write_register(value_of(kRegisters, "instruction_count"), program.instructions.size());
  {
    const std::unique_ptr<Run*, void (*)(Run**)> watching(&run_, [](Run** at) { *at = nullptr; });
    run_ = &run;
    write_register(value_of(kRegisters, "control"),
                   value_of(kControlBits, "start") | value_of(kControlBits, "irq_enable"));
    if (run.cycle < 0) throw InternalError("the RTL does not start");
    while (!pins_.irq) tick();
    // The bus must stay quiet for one more cycle, in which the memory drops its own signals.
    tick();
  }
  if (!run.memory.quiet()) throw InternalError("the RTL says that it is done, but the bus is busy");

  const uint32_t status = read_register(value_of(kRegisters, "status"));
  write_register(value_of(kRegisters, "status"), value_of(kStatusBits, "done"));
  SYSTOLA_ASSERT(!pins_.irq);
  if ((status & value_of(kStatusBits, "error")) != 0) throw_fault(program);
  SYSTOLA_ASSERT(status == value_of(kStatusBits, "done"));

  Timeline timeline = std::move(run.monitor).finish();
  const auto counted = static_cast<int64_t>(read_pair(value_of(kRegisters, "cycles_low")));
  if (counted != timeline.cycles) {
    throw InternalError(fmt::format("the RTL counted {} cycles, but its last end was in cycle {}",
                                    counted, timeline.cycles));
  }
  return timeline;
}

std::array<int64_t, isa::kEngineCount> RtlNpu::busy_cycles() {
  const auto read = [&](uint32_t offset) { return static_cast<int64_t>(read_pair(offset)); };
  return {
      read(value_of(kRegisters, "load_busy_low")), read(value_of(kRegisters, "matrix_busy_low")),
      read(value_of(kRegisters, "vector_busy_low")), read(value_of(kRegisters, "store_busy_low"))};
}

Timeline run_rtl(const isa::Program& program, Dram& dram, const RtlOptions& options) {
  RtlNpu npu(load_rtl(program.hardware, wave_format_of(options.waves), options.announce), options);
  return npu.run(program, dram, options);
}

}  // namespace systola::sim
