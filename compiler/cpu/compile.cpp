#include "compiler/cpu/compile.h"

#include <algorithm>

#include "compiler/cpu/border_regions.h"
#include "compiler/cpu/codegen.h"
#include "compiler/cpu/integer_products.h"
#include "compiler/cpu/schedules.h"
#include "compiler/loops/lower/lower_graph.h"
#include "compiler/loops/printer.h"
#include "core/parallel.h"
#include "core/text.h"

namespace systola::cpu {

graph::Graph for_cpu(const graph::Graph& graph) {
  return without_idle_taps(with_integer_products(graph));
}

Program compile(const graph::Graph& graph, const CompileOptions& options) {
  Schedules schedules(options);
  schedules.warn = options.warn;
  loops::PlannedProgram planned = loops::lower_graph(graph, schedules);
  const std::vector<loops::Function>& functions = planned.functions;
  const std::string text = loops::to_text(functions);
  if (options.observer) options.observer("loops", "txt", text);
  if (options.has_code && options.has_code(fingerprint(text))) {
    run_jobs(std::move(planned.packers), options.jobs);
    return {options.target, {}, std::move(planned.plan)};
  }

  // One module is what a reader of the LLVM IR expects.
  const size_t count =
      options.observer ? 1 : std::clamp<size_t>(functions.size() / 2, 1, std::max(options.jobs, 1));
  std::vector<std::vector<const loops::Function*>> shares(count);
  for (size_t i = 0; i < functions.size(); ++i) shares[i % count].push_back(&functions[i]);
  Program program{options.target, std::vector<std::string>(count), std::move(planned.plan)};
  std::string llvm_text;
  std::vector<std::function<void()>> jobs;
  for (size_t i = 0; i < count; ++i) {
    jobs.emplace_back([&, i] {
      program.objects[i] =
          generate_object(shares[i], options.target, options.observer ? &llvm_text : nullptr);
    });
  }
  std::ranges::move(planned.packers, std::back_inserter(jobs));
  run_jobs(std::move(jobs), options.jobs);
  if (options.observer) options.observer("cpu", "ll", llvm_text);
  return program;
}

}  // namespace systola::cpu
