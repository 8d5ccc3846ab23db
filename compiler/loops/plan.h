// One inference as a list of launches over planned memory: all of a CPU or GPU program but its
// code.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"

namespace systola::loops {

// As the model declares it: dense, and converted by the program's own kernels.
struct PlanPort {
  std::string name;
  TensorType type;
};

enum class Region : uint8_t { input, output, weights, arena };

struct Address {
  Region region = Region::arena;
  int32_t port = 0;  // which input or output
  int64_t offset_bytes = 0;
};

// A primitive that the runtime computes by other means than generated code. The launch's arguments
// are its operands and then its result, all dense.
struct External {
  graph::Node node;
  std::vector<TensorType> operands;
};

struct Launch {
  std::string name;    // the ONNX node that it is named after
  std::string kind;    // "conv", "winograd", "map", ...
  std::string symbol;  // equal kernels share one
  int64_t tasks = 1;
  std::vector<Address> arguments;
  int64_t model_macs = 0;     // the model's own work; these add up to the model's
  int64_t executed_macs = 0;  // what the code does for it, which Winograd's method makes fewer
  int64_t bytes = 0;          // of its arguments
  // The message for a `Fail` is these two with the value between them. A value that stops the run
  // has only the first.
  std::string fault_before;
  std::string fault_after;
  std::optional<External> external;

  std::string fault_text(int64_t value) const {
    return fault_after.empty() ? fault_before : fault_before + std::to_string(value) + fault_after;
  }
};

// Weights, arena and scratch start at multiples of 64 bytes. Inputs and outputs need only their
// type's alignment, and may not overlap. Nothing needs to be cleared.
struct Plan {
  std::vector<PlanPort> inputs;
  std::vector<PlanPort> outputs;
  std::vector<Launch> launches;
  int64_t arena_bytes = 0;    // for each inference in flight
  int64_t scratch_bytes = 0;  // for each thread
  Tensor weights;             // bytes, packed for the kernels
  InputValues settings;
  std::string origin;  // as an NPU program's
};

}  // namespace systola::loops
