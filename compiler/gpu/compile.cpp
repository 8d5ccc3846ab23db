#include "compiler/gpu/compile.h"

#include <map>

#include "compiler/gpu/codegen.h"
#include "compiler/gpu/schedules.h"
#include "compiler/loops/lower/lower_graph.h"
#include "compiler/loops/printer.h"
#include "core/parallel.h"
#include "core/text.h"

namespace systola::gpu {

Program compile(const graph::Graph& graph, const CompileOptions& asked) {
  CompileOptions options = asked;
  if (asked.target.dialect == Dialect::ptx) options.target.arch = supported_arch(asked.target.arch);
  Schedules schedules(options);
  schedules.warn = options.warn;
  loops::PlannedProgram planned = loops::lower_graph(graph, schedules);
  const std::string text = loops::to_text(planned.functions);
  if (options.observer) options.observer("loops", "txt", text);

  Program program{.target = options.target, .plan = std::move(planned.plan)};
  std::map<std::string, int32_t> threads;
  for (const loops::Function& function : planned.functions)
    threads[function.name] = static_cast<int32_t>(function.threads());
  for (const loops::Launch& launch : program.plan.launches) {
    if (launch.tasks > INT32_MAX)
      refuse("node '{}': it needs {} blocks, more than a GPU's grid has", launch.name,
             launch.tasks);
    program.threads.push_back(threads[launch.symbol]);
  }

  if (options.has_code && options.has_code(fingerprint(text))) {
    run_jobs(std::move(planned.packers), options.jobs);
    return program;
  }
  planned.packers.insert(planned.packers.begin(), [&] {
    program.module = generate_module(planned.functions, options.target, options.observer);
  });
  run_jobs(std::move(planned.packers), options.jobs);
  return program;
}

}  // namespace systola::gpu
