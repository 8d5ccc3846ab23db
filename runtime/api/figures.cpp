#include "runtime/api/figures.h"

#include "core/text.h"

namespace systola::api {
namespace {

void add_cycles(v1::Figures& figures, const isa::Program& program, const sim::Profile& profile,
                int64_t host_cycles) {
  const isa::Config& config = program.hardware.config();
  figures.cycles = profile.total.cycles;
  figures.latency_ms = runtime::latency_ms(config, profile.total.cycles, host_cycles);
  figures.host_cycles = host_cycles;
  figures.utilization = runtime::utilization(config, profile.total);
  figures.dram_read_bytes = profile.total.dram_read_bytes;
  figures.dram_write_bytes = profile.total.dram_write_bytes;
  for (size_t i = 0; i < figures.layers.size(); ++i) {
    figures.layers[i].cycles = profile.layers[i].cycles;
  }
}

void add_cost(v1::Figures& figures, const sim::Cost& cost) {
  figures.technology = cost.technology.name();
  figures.overclocked = cost.overclocked;
  figures.energy_mj = cost.energy.total_mj();
  figures.area_mm2 = cost.area.total_mm2();
  for (const auto& [name, mj] : sim::kEnergyParts)
    figures.energy_breakdown_mj[name] = cost.energy.*mj;
  for (const auto& [name, mm2] : sim::kAreaParts) figures.area_breakdown_mm2[name] = cost.area.*mm2;
  for (size_t i = 0; i < figures.layers.size(); ++i) {
    figures.layers[i].energy_mj = cost.layers[i].total_mj();
  }
}

}  // namespace

v1::Figures fixed_figures(const runtime::Workload& workload, const HandWritten& kernels) {
  v1::Figures figures{.device = std::string(name_of(workload.options().device())),
                      .compile_seconds = workload.compile_seconds(),
                      .macs = workload.macs(),
                      .host_ops = host_work(workload.stages()).nodes};
  if (const isa::Program* program = workload.program()) {
    figures.memory_bytes = runtime::memory_bytes(workload.backend());
    figures.instructions = std::ssize(program->instructions);
    for (const auto& [spec, count] : runtime::added_instruction_uses(*program)) {
      figures.added_instructions[spec->name] = count;
    }
    for (const isa::Layer& layer : program->layers) {
      figures.layers.push_back({layer.name, layer.kind, layer.macs});
    }
  }
  if (const auto& precision = workload.precision(); precision && precision->report) {
    figures.calibration_error = precision->report->error;
    for (const auto& layer : precision->report->widened) figures.widened.push_back(layer.node);
  }
  const runtime::KernelFacts facts =
      workload.backend().kernel_facts().value_or(runtime::KernelFacts());
  for (const loops::Plan* plan : facts.plans) {
    for (const loops::Launch& launch : plan->launches) {
      const bool ours = launch.external && kernels.find(*launch.external) != nullptr;
      figures.layers.push_back({launch.name, launch.kind, launch.model_macs, {}, {}, ours});
      if (launch.external && !ours) figures.host_ops.push_back(launch.name);
    }
  }
  figures.host_ops = each_once(std::move(figures.host_ops));
  return figures;
}

void add_run(v1::Figures& figures, const runtime::Workload& workload,
             const runtime::RunResult& inference) {
  figures.run_seconds = inference.run_seconds;
  if (inference.profile) {
    add_cycles(figures, *workload.program(), *inference.profile, inference.cost->host_cycles);
  }
  if (inference.cost) add_cost(figures, *inference.cost);
  for (size_t i = 0; i < inference.launch_seconds.size(); ++i) {
    figures.layers.at(i).seconds = inference.launch_seconds[i];
  }
}

}  // namespace systola::api
