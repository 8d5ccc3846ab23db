// Takes a float graph through the quantiser, the back end and the simulators.
#pragma once

#include <algorithm>

#include "compiler/npu/compile.h"
#include "compiler/passes/pipeline.h"
#include "compiler/quantize/calibrate.h"
#include "compiler/quantize/quantize.h"
#include "runtime/device.h"

namespace systola::testing {

inline graph::Graph calibrated(const graph::Graph& graph, const std::vector<Tensor>& inputs) {
  return quantize::quantize(graph, [&] { return quantize::calibrate(graph, {inputs}); });
}

inline isa::Program compile_for_timing(const graph::Graph& graph, const isa::Hardware& hardware) {
  return npu::compile(quantize::quantize(graph, {}), hardware);
}

inline runtime::Inference simulate(const isa::Program& program, const std::vector<Tensor>& inputs,
                                   runtime::DeviceKind kind = runtime::DeviceKind::systemc) {
  return runtime::open_simulator(kind, program)->run(inputs, {});
}

inline int64_t cycles(const isa::Program& program) {
  return runtime::open_timer(program)->run({}, {}).timeline->cycles;
}

inline int64_t count_instructions(const isa::Program& program, std::string_view name) {
  return std::ranges::count_if(program.instructions, [&](const isa::Instruction& instruction) {
    return program.hardware.spec(instruction).name == name;
  });
}

}  // namespace systola::testing
