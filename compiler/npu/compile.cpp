#include "compiler/npu/compile.h"

#include "compiler/npu/drafter.h"

namespace systola::npu {

isa::Program compile(const graph::Graph& graph, const isa::Hardware& hardware,
                     const CompileOptions& options) {
  Draft draft = best_draft(graph, hardware, options, options.tuning).draft;
  show(draft, options);
  check_compiled(draft.program);
  return std::move(draft.program);
}

}  // namespace systola::npu
