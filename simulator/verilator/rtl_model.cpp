#include "simulator/verilator/rtl_model.h"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <tuple>

#include "core/io/files.h"
#include "core/scalar/lanes.h"
#include "core/text.h"
#include "isa/generate/package.h"
#include "isa/generate/registers.h"
#include "isa/program/invocation.h"
#include "simulator/systemc/systemc_model.h"
#include "simulator/verilator/monitor.h"

namespace systola::sim {
namespace {

using isa::kControlBits;
using isa::kFaults;
using isa::kRegisters;
using isa::kStatusBits;
using isa::value_of;

static_assert(kMostPinnedCores == isa::kMostCores);

constexpr int kResetCycles = 2;
constexpr int kControlPatienceCycles = 100;
// Of cycles times the array's rows plus columns, with which the time of a cycle grows.
constexpr int64_t kMostEffort = int64_t{1} << 38;

// The SystemC model foresees the cycles, in a small part of the time.
void check_effort(const isa::Program& program) {
  const isa::Config& config = program.hardware.config();
  const int64_t most_cycles = kMostEffort / (config.rows + config.cols) / config.cores;
  const int64_t cycles = run_systemc(program, nullptr).cycles;
  if (cycles <= most_cycles) return;
  refuse(
      "the program takes {} cycles, and the limit on the RTL of a {}x{} array is {}; use --on "
      "systemc",
      with_commas(cycles), config.rows, config.cols, with_commas(most_cycles));
}

// "g_core[0].u_core.u_load.NoOverflow" from Verilator's report of a failed assertion, or else
// nothing.
std::string_view assertion_name(std::string_view report) {
  constexpr std::string_view kBefore = "u_npu.";
  const size_t found = report.find(kBefore, report.find("Assertion failed"));
  if (found == report.npos) return {};
  report.remove_prefix(found + kBefore.size());
  return report.substr(0, report.find_first_of(": \n"));
}

// The place in the program of a core's instruction of this number, or of its VECTOR's.
int64_t place_of(const isa::Program& program, int64_t core, int64_t number, bool of_vector) {
  const auto found = std::ranges::find_if(program.instructions, [&](const auto& instruction) {
    return instruction.core == core &&
           (!of_vector || std::holds_alternative<isa::Vector>(instruction.fields)) && number-- == 0;
  });
  SYSTOLA_ASSERT(found != program.instructions.end());
  return found - program.instructions.begin();
}

}  // namespace

struct RtlNpu::Run {
  DramTiming timing;
  Monitor monitor;
  std::vector<AxiMemory> memories;  // by core
  int64_t cycle = -1;               // until the program starts
};

RtlNpu::RtlNpu(const RtlFunctions& library, const RtlOptions& options, void* npu)
    : library_(library), waves_(options.waves), npu_(nullptr, library.destroy) {
  // Verilator would not say why it cannot write the file.
  if (waves_) write_file(*waves_, "");
  errno = 0;
  const char* failure =
      library.create(&npu, waves_ ? waves_->c_str() : nullptr, options.power_up_seed);
  check_waves();
  if (failure != nullptr) refuse("cannot start the RTL: {}", failure);
  npu_.reset(npu);
  for (int i = 0; i < kResetCycles; ++i) tick();
  pins_.reset = false;
}

void RtlNpu::tick() {
  if (run_ != nullptr && (run_->cycle >= 0 || pins_.running)) {
    const int64_t cycle = ++run_->cycle;
    run_->monitor.watch_engines(cycle, pins_);
    bool transferred = false;
    for (size_t c = 0; c < run_->memories.size(); ++c)
      transferred |= run_->memories[c].serve(cycle, pins_.cores[c], run_->monitor.issuing(c));
    run_->monitor.watch_bus(cycle, pins_, transferred);
  }
  errno = 0;
  const char* failure = library_.tick(npu_.get(), &pins_);
  check_waves();
  if (failure != nullptr) throw_failure(failure);
}

// Verilator's FST writer ignores a failed write, so only `errno` tells of one.
void RtlNpu::check_waves() {
  const int error = errno;
  if (!waves_ || (error != ENOSPC && error != EFBIG && error != EDQUOT && error != EIO)) return;
  // Closing would map the writer's short files into memory, and end the process by a signal.
  std::ignore = npu_.release();
  std::error_code ignored;
  if (waves_->extension() == ".fst") std::filesystem::remove(waves_->string() + ".hier", ignored);
  refuse("{}: cannot write: {}", waves_->string(), std::generic_category().message(error));
}

void RtlNpu::throw_failure(std::string_view message) const {
  const std::string when = run_ == nullptr ? "between programs"
                                           : fmt::format("in cycle {}, while it ran {}",
                                                         run_->cycle, run_->monitor.running_text());
  const std::string_view name = assertion_name(message);
  if (name.empty()) throw InternalError(fmt::format("the RTL stopped {}: {}", when, message));
  throw InternalError(fmt::format("the RTL's assertion {} failed {}", name, when));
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
  const uint32_t core = read_register(value_of(kRegisters, "fault_core"));
  const auto entry = std::ranges::find(kFaults, fault, &isa::NamedValue::value);
  SYSTOLA_ASSERT(entry != kFaults.end());
  std::string text = fmt::format("the RTL reports fault '{}': {}", entry->name, entry->description);
  if (fault == value_of(kFaults, "value")) {
    const int64_t place = place_of(program, core, index, true);
    const DType type = std::get<isa::Vector>(program.instructions[place].fields).result.type;
    text = fmt::format("{}: {}", describe(program, place), stop_text(type));
  } else if (fault == value_of(kFaults, "instruction") || fault == value_of(kFaults, "index")) {
    text = fmt::format("{}: {}", describe(program, place_of(program, core, index, false)), text);
  }
  throw ProgramFault(text);
}

Timeline RtlNpu::run(const isa::Program& program, Dram& dram, const RtlOptions& options) {
  SYSTOLA_ASSERT(npu_ != nullptr);
  check_effort(program);
  if (read_pair(value_of(kRegisters, "hardware_id_low")) != isa::hardware_id(program.hardware)) {
    refuse("the program is for {}, and this RTL is not", program.hardware.name());
  }
  const isa::Config& config = program.hardware.config();
  Run run{DramTiming(config), {program, options.writes, options.progress}};
  const Dims starts = core_starts(program, {0, std::ssize(program.instructions)});
  for (int c = 0; c < config.cores; ++c) {
    run.memories.emplace_back(config, c, run.timing, dram.bytes(), options.memory, options.writes);
    if (c > 0) write_register(value_of(kRegisters, "core_start") + 4 * c, starts[c]);
  }
  write_pair(value_of(kRegisters, "base_low"), options.memory.base_address);
  write_pair(value_of(kRegisters, "code_low"), program.code_address);
  write_register(value_of(kRegisters, "instruction_count"), program.instructions.size());
  uint32_t offset = value_of(kRegisters, "argument0");
  for (const int64_t value : program.argument_values) {
    write_register(std::exchange(offset, offset + 4), value);
  }
  {
    const std::unique_ptr<Run*, void (*)(Run**)> watching(&run_, [](Run** at) { *at = nullptr; });
    run_ = &run;
    write_register(value_of(kRegisters, "control"),
                   value_of(kControlBits, "start") | value_of(kControlBits, "irq_enable"));
    if (run.cycle < 0) throw InternalError("the RTL does not start");
    while (!pins_.irq && run.cycle < options.abort_cycle.value_or(INT64_MAX)) tick();
    if (!pins_.irq) {
      write_register(value_of(kRegisters, "control"),
                     value_of(kControlBits, "abort") | value_of(kControlBits, "irq_enable"));
    }
    while (!pins_.irq) tick();
    // The bus must stay quiet for one more cycle, in which the memory drops its own signals.
    tick();
  }
  if (!std::ranges::all_of(run.memories, &AxiMemory::quiet))
    throw InternalError("the RTL says that it is done, but the bus is busy");

  const uint32_t status = read_register(value_of(kRegisters, "status"));
  write_register(value_of(kRegisters, "status"), value_of(kStatusBits, "done"));
  SYSTOLA_ASSERT(!pins_.irq);
  if ((status & value_of(kStatusBits, "error")) != 0) throw_fault(program);
  SYSTOLA_ASSERT(status == value_of(kStatusBits, "done"));

  Timeline timeline = std::move(run.monitor).finish();
  timeline.dram = run.timing.finish();
  const auto counted = static_cast<int64_t>(read_pair(value_of(kRegisters, "cycles_low")));
  if (counted != timeline.cycles) {
    throw InternalError(fmt::format("the RTL counted {} cycles, but its last end was in cycle {}",
                                    counted, timeline.cycles));
  }
  if (waves_) {
    errno = 0;
    npu_.reset();
    check_waves();
  }
  return timeline;
}

std::array<int64_t, isa::kEngineCount> RtlNpu::busy_cycles() {
  const auto read = [&](uint32_t offset) { return static_cast<int64_t>(read_pair(offset)); };
  return {
      read(value_of(kRegisters, "load_busy_low")), read(value_of(kRegisters, "matrix_busy_low")),
      read(value_of(kRegisters, "vector_busy_low")), read(value_of(kRegisters, "store_busy_low"))};
}

}  // namespace systola::sim
