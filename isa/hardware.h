// One NPU: an ISA file together with a configuration, validated.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/scalar/expr.h"
#include "isa/config/config.h"
#include "isa/instruction.h"

namespace systola::isa {

enum class Reduction : uint8_t { none, sum, max };

struct InstructionSpec {
  std::string name;
  int opcode = 0;
  Engine engine = Engine::load;
  Semantics semantics = Semantics::load;
  std::string description;
  bool optional = false;

  // Of a vector instruction. Input i of `expr` is operand i.
  std::vector<std::string> operands;
  Expr expr;
  Reduction reduction = Reduction::none;
  bool uses_tables = false;
};

struct Timing {
  // MATRIX and VECTOR: the engine can start its next instruction `issue_cycles` after this one's
  // start, and this one completes `latency_cycles` after that.
  // LOAD and STORE: the first burst is requested `issue_cycles` after the start (for `gather`,
  // also that long after each index's last request), and the instruction completes
  // `latency_cycles` after the last beat or write response.
  int64_t issue_cycles = 0;
  int64_t latency_cycles = 0;
};

// Immutable. Copies share their state.
class Hardware {
 public:
  // `config` is a preset's name or a file, and each setting is "KEY=VALUE".
  static Hardware load(const std::string& config, std::span<const std::string> settings = {});
  // As if these had been its last settings.
  Hardware with(std::span<const std::string> settings) const;
  // For a compiled program: refuses a setting that would change the hardware itself.
  Hardware with_run_settings(std::span<const std::string> settings) const;

  const Config& config() const;
  // "edge16", or "edge16 with array.rows=8"
  const std::string& name() const;

  // Those that the configuration leaves switched on, with those that it adds.
  const std::vector<InstructionSpec>& instructions() const;
  // Null if there is none.
  const InstructionSpec* find(std::string_view name) const;
  const InstructionSpec* find(Semantics semantics) const;
  const InstructionSpec& spec(const Instruction& instruction) const;

  // The largest value of a field, by its name in the ISA file: `field_max(Engine::load, "count0")`.
  // Half of a dotted name, such as "pitch" or "wait", gives the least of the fields that have it.
  int64_t field_max(Engine engine, std::string_view field) const;
  // Whether vector instructions can stop the run at a value that their result cannot hold.
  bool can_stop() const;
  // Whether instructions can depend on argument registers.
  bool has_arguments() const;
  // The output channels that a MATRIX instruction puts in one row of the accumulator.
  int64_t tile_channels(Semantics semantics) const;
  // The channels that a vector instruction takes in a step.
  int64_t lanes(const InstructionSpec& spec) const;
  // Quick enough for the compiler's search.
  Timing timing(const Instruction& instruction) const;

  // See isa/hardware_state.h.
  struct State;
  Hardware() = default;
  explicit Hardware(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  const State& state() const;

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace systola::isa
