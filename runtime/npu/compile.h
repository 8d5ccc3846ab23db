// Compiles for the NPU what `npu::compile` alone cannot: stages, and choices that need a simulator.
#pragma once

#include <vector>

#include "compiler/npu/compile.h"
#include "runtime/stages/stages.h"

namespace systola::runtime {

class Recorder;

// As `npu::compile`. Quicker lanes shift how the engines overlap, which now and then loses more
// than they gain. So a program with added instructions is simulated against one without, and must
// win.
isa::Program compile_never_slower(const graph::Graph& graph, const isa::Hardware& hardware,
                                  const npu::CompileOptions& options);

// Compiles the NPU's stages of `model`, and gives the `whole` that goes with them.
isa::Program compile_stages(std::vector<Stage>& stages, const graph::Graph& model,
                            const isa::Hardware& hardware, const npu::CompileOptions& options,
                            bool timing_only, Recorder* recorder = nullptr);

}  // namespace systola::runtime
