#include "isa/check/effort.h"

#include <algorithm>
#include <map>

#include "core/arithmetic.h"
#include "core/text.h"
#include "isa/derived.h"

namespace systola::isa {
namespace {

constexpr int64_t kStepElements = 64;
constexpr int64_t kMostProgramSteps = int64_t{1} << 31;

int64_t steps_of(const Window& window, int64_t channels) {
  return checked_product({window.out_height, window.out_width, window.taps_y, window.taps_x,
                          ceil_div(channels, kStepElements)});
}

// At least 1.
int64_t count_operators(const InstructionSpec& spec) {
  if (!spec.expr) return 1;
  const auto is_operator = [](const ExprStep& step) { return !step.expr.args().empty(); };
  return std::max<int64_t>(std::ranges::count_if(flatten(spec.expr), is_operator), 1);
}

}  // namespace

int64_t simulation_steps(const Config& config, const Instruction& instruction) {
  if (instruction.is_skipped) return 0;
  if (const auto* dma = std::get_if<Dma>(&instruction.fields)) {
    return checked_mul(count_runs(*dma), ceil_div(dma->run_bytes, config.burst_bytes));
  }
  if (const auto* matrix = std::get_if<Matrix>(&instruction.fields)) {
    return checked_product({matrix->batches, ceil_div(matrix->depth, kStepElements),
                            steps_of(matrix->data, matrix->channels)});
  }
  const auto& vector = std::get<Vector>(instruction.fields);
  return steps_of(vector.first, vector.channels);
}

int64_t most_simulation_steps(const Config& config) {
  return std::max(int64_t{1} << 28, 64 * (config.scratchpad_bytes + config.accumulator_rows()));
}

int64_t simulation_steps(const Program& program, Simulation simulation) {
  const Hardware& hardware = program.hardware;
  std::map<int, int64_t> operators;  // by opcode
  int64_t total = 0;
  for (const Instruction& instruction : program.instructions) {
    const bool is_dma = std::holds_alternative<Dma>(instruction.fields);
    if (!is_dma && simulation == Simulation::timing) continue;
    int64_t& times = operators[instruction.opcode];
    if (times == 0) times = count_operators(hardware.spec(instruction));
    total =
        checked_add(total, checked_mul(times, simulation_steps(hardware.config(), instruction)));
  }
  return total;
}

void check_effort(int64_t steps, Simulation simulation) {
  if (steps <= kMostProgramSteps) return;
  const bool has_values = simulation == Simulation::values;
  refuse("simulating the program would take {} {}, and the limit is {}{}", with_commas(steps),
         has_values ? "steps" : "bursts", with_commas(kMostProgramSteps),
         has_values ? "; with --timing-only, only its bursts count" : "");
}

}  // namespace systola::isa
