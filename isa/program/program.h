// A compiled NPU program: all that a simulator or a board needs, with nothing beside it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor.h"
#include "isa/hardware.h"
#include "isa/program/recipe.h"

namespace systola::isa {

// Where the driver puts an input or finds an output, and in which form.
struct Binding {
  std::string name;
  TensorType type;  // as the model declares it
  DType stored_type = DType::f32;
  int64_t address = 0;
  Dims strides;  // of the model's axes, in stored elements; not negative
  // If present, the driver stores an input as the lanes would `round(x * factor) + zero_point`.
  // Otherwise it only converts between the two types.
  std::optional<float> factor;
  int32_t zero_point = 0;
};

// Bytes that are in DRAM before the program starts.
struct Segment {
  std::string name;
  int64_t address = 0;
  LazyTensor contents;
  std::shared_ptr<const Recipe> recipe;  // how the compiler made it, if it says
};

// A segment's contents from exactly as many bytes as the type has.
LazyTensor contents_of(const TensorType& type, std::string_view bytes);
// Those of a timing-only program: asking for them is refused.
LazyTensor absent_contents(const TensorType& type);

// One fused kernel of the model.
struct Layer {
  std::string name;
  std::string kind;                // "conv", "matmul", "pool", ...
  std::vector<std::string> nodes;  // of the ONNX model
  int64_t macs = 0;
};

// DRAM that lasts from one run to the next. It is zeros before the first.
struct StateRegion {
  std::string name;
  int64_t address = 0;
  int64_t size_bytes = 0;
};

// A number that the host puts in a register before each run.
struct Argument {
  std::string name;
  int64_t min = 0;
  int64_t max = 0;
};
constexpr int kArgumentRegisters = 4;

// A part of the code that runs by itself, up to the next entry point or the end.
struct EntryPoint {
  std::string name;
  int64_t first_instruction = 0;
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
};

// A place in a program that holds one of the quantised model's numbers, such as a scale.
struct Relocation {
  enum class Slot : uint8_t {
    contents,  // every element of a constant; the others are fields of an instruction
    data_zero_point,
    weight_zero_point,
    first_zero_point,
    second_zero_point,
    result_zero_point,
    operand,  // the first, and then the others
  };
  int64_t index = 0;
  Slot slot = Slot::contents;
  int32_t number = 0;
  float factor = 1;  // the place holds the number times this
};

struct Program {
  Hardware hardware;
  // With several cores, in an order that is right if each runs alone.
  std::vector<Instruction> instructions;
  std::vector<int32_t> instruction_layers;  // an index into `layers` for each instruction
  std::vector<Layer> layers;

  // The program owns DRAM addresses [0, dram_bytes). The encoded instructions lie in it from
  // `code_address`, a multiple of their size, and within an entry point core by core. What no
  // segment or input covers starts as zeros.
  int64_t dram_bytes = 0;
  int64_t code_address = 0;
  std::vector<Segment> constants;
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;

  // Compiled without weights or scales: it has cycles, but no values. Its constants have sizes,
  // and their contents must never be asked for.
  bool timing_only = false;

  std::vector<StateRegion> state;
  std::vector<Argument> arguments;  // by register
  // If there are any, they hold all the instructions, inputs and outputs.
  std::vector<EntryPoint> entries;
  // Only `specialize` gives these, and no file holds them.
  std::vector<int64_t> argument_values;

  InputValues settings;
  // What new weights need to know of the compile, in the runtime's own form. No run reads it.
  std::string origin;
  // Only the compiler gives these. A file has them within `origin`.
  std::vector<Relocation> relocations;
};

// The instruction's engine among those of all cores, which come core after core.
inline size_t engine_number(const Program& program, size_t index) {
  const Instruction& instruction = program.instructions[index];
  return size_t{instruction.core} * kEngineCount +
         static_cast<size_t>(program.hardware.spec(instruction).engine);
}

// Adds the other's instructions and layers after its own.
void append_code(Program& program, const Program& other);

// How a fault names its place: "layer 'conv1', instruction 12 (mul)".
std::string describe(const Program& program, int64_t instruction);

}  // namespace systola::isa
