#include "isa/check/checker.h"

#include <optional>
#include <type_traits>

#include "core/arithmetic.h"
#include "isa/check/argument_rules.h"
#include "isa/check/core_races.h"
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

struct Suspension {
  RunningReduction reduction;
  int64_t index = 0;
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
      : program_(program),
        memory_(memory),
        races_(program.hardware.config().cores, RaceDetector(program.hardware.config())),
        suspensions_(races_.size()) {
    if (races_.size() > 1) core_races_.emplace(program, races_);
  }

  void run(InstructionRange range) {
    for (int64_t index = range.first; index < range.end; ++index) {
      const Timing timing = at<ProgramFault>(index, [&] { return step(index); });
      at<InputError>(index, [&] { keep_within_limits(program_.instructions[index], timing); });
    }
    for (const std::optional<Suspension>& suspension : suspensions_) {
      if (!suspension) continue;
      throw ProgramFault(label(program_, suspension->index) +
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
    if (instruction.core >= races_.size()) {
      refuse("its core is {}, but the hardware has {}", instruction.core, races_.size());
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
    RaceDetector& races = races_[instruction.core];
    if (const auto race = races.add(index, spec.engine, instruction.waits, accesses_))
      report(*race);
    if (const auto race = core_races_ ? core_races_->add(index) : std::nullopt) report(*race);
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
    std::optional<Suspension>& running = suspensions_[program_.instructions[index].core];
    if (vector.resume && !running) refuse("it resumes, but no reduction is suspended");
    if (running && !vector.resume) {
      refuse("it must resume the reduction that {} suspended", label(program_, running->index));
    }
    if (running && running->reduction != own) {
      refuse("its reduction, direction, shift or number of results differs from that of {}",
             label(program_, running->index));
    }
    running = vector.suspend ? std::optional(Suspension{own, index}) : std::nullopt;
  }

  [[noreturn]] void report(const Race& race) const {
    const Engine engine = program_.hardware.spec(program_.instructions[race.earlier]).engine;
    const std::string clash = race.bank
                                  ? fmt::format("shares the {} port of bank {} with",
                                                race.access.writes ? "write" : "read", *race.bank)
                                  : "overlaps";
    refuse("it races with {}: its {} {} that one's {}; it needs wait.{}={}",
           label(program_, race.earlier), race.access.text(), clash, race.earlier_access.text(),
           name_of(engine), race.missing_wait);
  }

  [[noreturn]] void report(const CoreRace& race) const {
    const auto& [region, count, index] = race.earlier;
    refuse("it races with {}: its {} overlaps that one's {}; it must follow 'await core={} {}={}'",
           label(program_, index), race.access.text(), region.bounds.text(),
           program_.instructions[index].core, region.bounds.writes ? "stores" : "loads", count);
  }

  const Program& program_;
  const MemoryMap& memory_;
  std::vector<RaceDetector> races_;  // by core, as is the next
  std::vector<std::optional<Suspension>> suspensions_;
  std::optional<CoreRaceDetector> core_races_;
  std::vector<Access> accesses_;
  int64_t work_ = 0;
};

}  // namespace

void check(const Program& program) {
  const MemoryMap memory = checked_map(program);
  for (const InstructionRange range : ranges_of(program)) Checker(program, memory).run(range);
}

}  // namespace systola::isa
