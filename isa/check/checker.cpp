#include "isa/check/checker.h"

#include <optional>
#include <type_traits>

#include "core/arithmetic.h"
#include "isa/check/argument_rules.h"
#include "isa/check/effort.h"
#include "isa/check/instruction_rules.h"
#include "isa/check/memory_map.h"
#include "isa/check/races.h"
#include "isa/derived.h"
#include "isa/hardware_state.h"
#include "isa/program/encoding.h"
#include "isa/program/invocation.h"
#include "isa/spec/literals.h"

namespace systola::isa {
namespace {

// Of cycles of work and bytes moved together. Times any array, it stays within 64 bits.
constexpr int64_t kMaxWork = int64_t{1} << 42;

// What a suspended reduction leaves in the lanes.
struct RunningReduction {
  Reduction reduction = Reduction::none;
  bool across_channels = false;
  int64_t shift = 0;
  int64_t results = 0;
  bool operator==(const RunningReduction&) const = default;
};

// "instruction 12 (matmul, in layer 'conv1')"
std::string label(const Program& program, int64_t index) {
  const Operation* operation = program.hardware.state().find(program.instructions[index].opcode);
  const int32_t layer = program.instruction_layers[index];
  const bool has_layer = layer >= 0 && layer < std::ssize(program.layers);
  return fmt::format("instruction {} ({}{})", index,
                     operation != nullptr ? operation->spec->name : "unknown",
                     has_layer ? ", in layer " + excerpt(program.layers[layer].name) : "");
}

void check_layers(const Program& program) {
  if (program.instruction_layers.size() != program.instructions.size()) {
    refuse("the program has {} instructions, but gives the layers of {}",
           program.instructions.size(), program.instruction_layers.size());
  }
  int64_t macs = 0;
  for (const Layer& layer : program.layers) {
    if (layer.macs < 0 || __builtin_add_overflow(macs, layer.macs, &macs)) {
      refuse("the layer {} cannot have {} MACs", excerpt(layer.name), layer.macs);
    }
  }
}

// The rules share code with the readers of files, where breaking one is bad input.
MemoryMap checked_map(const Program& program) {
  try {
    check_layers(program);
    check_interface(program);
    return MemoryMap(program);
  } catch (const InputError& error) {
    throw ProgramFault(error.what());
  }
}

class Checker {
 public:
  Checker(const Program& program, const MemoryMap& memory)
      : program_(program), memory_(memory), races_(program.hardware.config()) {}

  void run(InstructionRange range) {
    first_ = range.first;
    for (int64_t index = range.first; index < range.end; ++index) {
      const Timing timing = at<ProgramFault>(index, [&] { return step(index); });
      at<InputError>(index, [&] { keep_within_limits(program_.instructions[index], timing); });
    }
    if (running_) {
      throw ProgramFault(label(program_, suspender_) +
                         ": it suspends a reduction that nothing resumes");
    }
  }

 private:
  // A refusal in `f` becomes an `Error` that names the instruction.
  template <class Error, class F>
  std::invoke_result_t<F> at(int64_t index, F f) const {
    try {
      return f();
    } catch (const InputError& error) {
      throw Error(label(program_, index) + ": " + error.what());
    }
  }

  Timing step(int64_t index) {
    const Hardware& hardware = program_.hardware;
    const Instruction& instruction = program_.instructions[index];
    const int32_t layer = program_.instruction_layers[index];
    if (layer < 0 || layer >= std::ssize(program_.layers)) {
      refuse("its layer is {}, but the program has {}", layer, program_.layers.size());
    }
    check_encodable(hardware, instruction);
    footprint(hardware, instruction, accesses_);
    if (instruction.has_affines()) cover_arguments(program_, instruction, accesses_);
    for (const Access& access : accesses_) {
      if (access.space == Space::dram) memory_.check_access(access);
    }
    check_instruction(hardware, instruction, accesses_);
    const Timing timing = hardware.timing(instruction);
    if (timing.issue_cycles < 1 || timing.latency_cycles < 0) {
      refuse("the ISA gives it {} cycles to issue and a latency of {}", timing.issue_cycles,
             timing.latency_cycles);
    }

    const InstructionSpec& spec = hardware.spec(instruction);
    if (spec.reduction != Reduction::none) {
      follow_reduction(index, spec.reduction, std::get<Vector>(instruction.fields));
    }
    if (const auto race = races_.add(spec.engine, instruction.waits, accesses_)) report(*race);
    return timing;
  }

  void keep_within_limits(const Instruction& instruction, const Timing& timing) {
    const Config& config = program_.hardware.config();
    const int64_t steps = simulation_steps(config, instruction);
    if (steps > most_simulation_steps(config)) {
      refuse("its loops take {} steps, and the most that can be simulated is {}", steps,
             most_simulation_steps(config));
    }
    int64_t work = timing.issue_cycles;
    if (const auto* dma = std::get_if<Dma>(&instruction.fields)) {
      work = checked_mul(checked_add(work, dma->run_bytes), count_runs(*dma));
    }
    work_ = checked_add(work_, checked_add(work, timing.latency_cycles));
    if (work_ > kMaxWork) {
      refuse("with it the program passes {} cycles and bytes, the most that can be simulated",
             kMaxWork);
    }
  }

  void follow_reduction(int64_t index, Reduction reduction, const Vector& vector) {
    const RunningReduction own{reduction, vector.across_channels, vector.sum_shift,
                               result_channels(vector)};
    if (vector.resume && !running_) refuse("it resumes, but no reduction is suspended");
    if (running_ && !vector.resume) {
      refuse("it must resume the reduction that {} suspended", label(program_, suspender_));
    }
    if (running_ && *running_ != own) {
      refuse("its reduction, direction, shift or number of results differs from that of {}",
             label(program_, suspender_));
    }
    running_ = vector.suspend ? std::optional(own) : std::nullopt;
    suspender_ = index;
  }

  [[noreturn]] void report(const Race& race) const {
    const Engine engine =
        program_.hardware.spec(program_.instructions[first_ + race.earlier]).engine;
    const std::string clash = race.bank
                                  ? fmt::format("shares the {} port of bank {} with",
                                                race.access.writes ? "write" : "read", *race.bank)
                                  : "overlaps";
    refuse("it races with {}: its {} {} that one's {}; it needs wait.{}={}",
           label(program_, first_ + race.earlier), race.access.text(), clash,
           race.earlier_access.text(), name_of(engine), race.missing_wait);
  }

  const Program& program_;
  const MemoryMap& memory_;
  RaceDetector races_;
  std::vector<Access> accesses_;
  int64_t first_ = 0;
  int64_t work_ = 0;
  std::optional<RunningReduction> running_;
  int64_t suspender_ = 0;
};

}  // namespace

void check(const Program& program) {
  const MemoryMap memory = checked_map(program);
  if (program.entries.empty()) Checker(program, memory).run({0, std::ssize(program.instructions)});
  for (size_t i = 0; i < program.entries.size(); ++i) {
    Checker(program, memory).run(range_of(program, i));
  }
}

}  // namespace systola::isa
