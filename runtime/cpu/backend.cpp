#include "runtime/cpu/backend.h"

#include "core/parallel.h"
#include "runtime/cpu/executor.h"
#include "runtime/kernels/kernel_backend.h"
#include "runtime/tuned_compile.h"

namespace systola::runtime {
namespace {

class CpuDevice : public Device {
 public:
  CpuDevice(const CpuProgram& program, const CpuExecutor& executor)
      : program_(program), executor_(executor) {}

  Inference run(std::span<const Tensor> inputs, const Progress& /*progress*/) override {
    Inference inference;
    check_ranges(program_.arithmetic, program_.code.plan, inputs);
    inference.outputs = executor_.run(inputs, &inference.launch_seconds);
    return inference;
  }

 private:
  const CpuProgram& program_;
  const CpuExecutor& executor_;
};

class CpuBackend : public KernelBackend<cpu::Program> {
 public:
  CpuBackend(KernelModel<cpu::Program> model, const CpuTarget& asked)
      : KernelBackend(std::move(model)), threads_(asked.threads.value_or(available_cores())) {
    for (const CpuProgram& program : programs()) {
      auto& executor = executors_.emplace_back();
      if (cpu::why_not_runnable(program.code.target)) continue;
      executor = std::make_unique<CpuExecutor>(program.code,
                                               ExecutorOptions{threads_, asked.hooks.external});
    }
  }

  std::string program_bytes() const override { return cpu_program_bytes(only_program("CPU")); }
  const cpu::Program* cpu_program() const override { return &only_program("CPU").code; }

 private:
  std::unique_ptr<Device> open_program(size_t index,
                                       const SimulatorOptions& /*options*/) const override {
    const CpuProgram& program = programs()[index];
    if (!executors_[index]) refuse("{}", cpu::why_not_runnable(program.code.target).value());
    return std::make_unique<CpuDevice>(program, *executors_[index]);
  }

  void describe(KernelFacts& facts) const override {
    facts.threads = threads_;
    if (!programs().empty()) facts.processor = target_text(programs().front().code.target);
  }

  int threads_;
  std::vector<std::unique_ptr<CpuExecutor>> executors_;  // null if this machine cannot run one
};

}  // namespace

// Users' files hold this text, so it may not change.
std::string tuning_key(const cpu::Target& target, int threads) {
  return fmt::format("cpu {}, {} KiB of L2, {} thread{}", target_text(target),
                     target.l2_bytes >> 10, threads, threads == 1 ? "" : "s");
}

cpu::Target cpu_target_for(const CpuTarget& asked, const Options& options) {
  const auto* kept = kept_program<CpuProgram>(options);
  if (kept == nullptr) return cpu::find_target(asked.triple, asked.cpu);
  cpu::Target target = kept->code.target;
  std::tie(target.multiplies_pairs, target.dots_unsigned, target.dots_signed, target.has_tiles) =
      std::tuple_cat(options.kept->origin.cpu_products);
  return target;
}

std::unique_ptr<Backend> compile_for_cpu(PlacedGraph model, const cpu::Target& target,
                                         const Options& options) {
  const auto& asked = std::get<CpuTarget>(options.target);
  cpu::CompileOptions compile{
      .target = target, .float16 = is_float16(asked.arithmetic), .jobs = compile_jobs()};
  if (asked.one_object) compile.jobs = 1;
  compile.is_external = asked.hooks.is_external;
  compile.warn = options.notify;
  if (options.writer.enabled())
    compile.observer = std::bind_front(&StageWriter::write, &options.writer);
  const TunedCompile tuned(options, asked.tuning, asked.guide,
                           tuning_key(target, asked.threads.value_or(available_cores())));
  compile.guide = tuned.guide();
  if (const auto* kept = kept_program<CpuProgram>(options)) {
    compile.guide.choices = options.kept->origin.schedules;
    if (kept->code.objects.size() == 1) compile.jobs = 1;
  }
  model.origin.schedules = compile.guide.choices;
  model.origin.cpu_products = {target.multiplies_pairs, target.dots_unsigned, target.dots_signed,
                               target.has_tiles};
  auto compiled = compile_kernels(std::move(model), options, cpu::compile, compile);
  tuned.announce();
  return std::make_unique<CpuBackend>(std::move(compiled), asked);
}

std::unique_ptr<Backend> load_for_cpu(CpuProgram program, const std::string& name,
                                      const CpuTarget& asked) {
  return within(name, [&] {
    if (const auto reason = cpu::why_not_runnable(program.code.target)) refuse("{}", *reason);
    return std::make_unique<CpuBackend>(model_of(std::move(program)), asked);
  });
}

}  // namespace systola::runtime
