#include "runtime/gpu/backend.h"

#include "compiler/gpu/compile.h"
#include "runtime/gpu/executor.h"
#include "runtime/kernels/kernel_backend.h"

namespace systola::runtime {

void require_dialect(const gpu::Target& target, DeviceKind device) {
  if (target.dialect == gpu::Dialect::amdgcn) {
    refuse("nothing here loads a code object for {}; --on opencl runs a model on AMD's GPUs",
           target.name());
  }
  if ((target.dialect == gpu::Dialect::opencl) != (device == DeviceKind::opencl))
    refuse("code for {} does not run on '{}'", target.name(), name_of(device));
}

namespace {

class GpuDevice : public Device {
 public:
  GpuDevice(GpuExecutor& executor, const SimulatorOptions& options)
      : executor_(executor),
        time_kernels_(options.time_kernels),
        state_inputs_(options.state_inputs) {}

  Inference run(std::span<const Tensor> inputs, const Progress& /*progress*/) override {
    if (state_inputs_ == 0) return executor_.run(inputs, time_kernels_);
    return executor_.run(inputs, time_kernels_,
                         std::exchange(has_state_, true) ? state_inputs_ : 0);
  }

  void write_back(std::span<Tensor> state) override {
    if (std::exchange(has_state_, false)) executor_.download_inputs(state);
  }

 private:
  GpuExecutor& executor_;
  bool time_kernels_;
  size_t state_inputs_;
  bool has_state_ = false;
};

class GpuBackend : public KernelBackend<gpu::Program> {
 public:
  GpuBackend(KernelModel<gpu::Program> model, const Options& options)
      : KernelBackend(std::move(model)) {
    if (options.compile_only) return;
    const bool is_simulated = options.device() == DeviceKind::ptx_sim;
    for (const GpuProgram& program : programs()) {
      const gpu::Program& code = program.code;
      require_dialect(code.target, options.device());
      if (!is_simulated) device_ = device_text(code.target);
      executors_.push_back(std::make_unique<GpuExecutor>(
          program, is_simulated ? open_simulated_machine(code.module) : open_machine(code)));
    }
  }

  std::string program_bytes() const override { return gpu_program_bytes(only_program("GPU")); }

 private:
  std::unique_ptr<Device> open_program(size_t index,
                                       const SimulatorOptions& options) const override {
    return std::make_unique<GpuDevice>(*executors_.at(index), options);
  }

  void describe(KernelFacts& facts) const override {
    if (programs().empty()) return;
    facts.processor = target_text(programs().front().code);
    if (!device_.empty()) facts.processor += " on " + device_;
  }

  std::string device_;  // unless it is simulated
  std::vector<std::unique_ptr<GpuExecutor>> executors_;
};

}  // namespace

gpu::Target find_gpu_target(const GpuTarget& asked, bool compile_only) {
  if (asked.arch) {
    const gpu::Target target = gpu::target_named(*asked.arch);
    if (!compile_only) require_dialect(target, asked.device);
    return target;
  }
  if (asked.device == DeviceKind::opencl) return gpu::kOpenCl;
  const bool on_gpu = asked.device == DeviceKind::gpu && !compile_only;
  return {.arch = on_gpu ? find_gpu().arch : gpu::kOldestArch};
}

std::unique_ptr<Backend> compile_for_gpu(PlacedGraph model, const gpu::Target& target,
                                         const Options& options) {
  const auto& asked = std::get<GpuTarget>(options.target);
  gpu::CompileOptions compile{.target = target,
                              .float16 = is_float16(asked.arithmetic),
                              .no_host = asked.no_host,
                              .jobs = compile_jobs()};
  compile.warn = options.notify;
  if (options.writer.enabled())
    compile.observer = std::bind_front(&StageWriter::write, &options.writer);
  return std::make_unique<GpuBackend>(
      compile_kernels(std::move(model), options, gpu::compile, compile), options);
}

std::unique_ptr<Backend> load_for_gpu(GpuProgram program, const std::string& name,
                                      const Options& options) {
  return within(name, [&] {
    const loops::Plan* plan = &program.code.plan;
    const std::vector<std::string> nodes = external_nodes({&plan, 1});
    if (std::get<GpuTarget>(options.target).no_host && !nodes.empty()) {
      refuse("--no-host is given, but '{}' runs on the host", nodes.front());
    }
    return std::make_unique<GpuBackend>(model_of(std::move(program)), options);
  });
}

}  // namespace systola::runtime
