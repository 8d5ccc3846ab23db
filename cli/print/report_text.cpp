// The summary and the tables that `systola run` prints.
#include <algorithm>

#include "cli/print/report.h"
#include "cli/print/terminal.h"
#include "core/text.h"
#include "runtime/npu/sparsity.h"
#include "simulator/functional/functional.h"

namespace systola::cli {
namespace {

constexpr int64_t kValuesShown = 6;

using cli::percent;

std::string percent(int64_t part, int64_t whole) {
  return whole == 0 ? "-" : percent(static_cast<double>(part) / static_cast<double>(whole));
}

void print_layers(const isa::Program& program, const sim::Profile& profile) {
  const isa::Config& config = program.hardware.config();
  Rows rows{{"layer", "kind", "MACs", "cycles", "utilisation", "load", "matrix", "vector", "store",
             "DRAM"}};
  for (size_t i = 0; i < program.layers.size(); ++i) {
    const sim::LayerProfile& layer = profile.layers[i];
    auto& row = rows.emplace_back(
        Row{short_name(program.layers[i].name), program.layers[i].kind, with_commas(layer.macs),
            with_commas(layer.cycles),
            layer.macs == 0 ? "-" : percent(runtime::utilization(config, layer))});
    for (const sim::EngineProfile& engine : layer.engines)
      row.push_back(percent(engine.busy_cycles, config.cores * layer.cycles));
    row.push_back(bytes_text(layer.dram_read_bytes + layer.dram_write_bytes));
  }
  print_table(rows, 2);
}

void print_engines(const sim::Profile& profile) {
  const bool has_cores = profile.cores.size() > 1;
  const int stalls = sim::kStallCount - (has_cores ? 0 : 1);
  Rows rows{{"engine", "instructions", "busy"}};
  for (int s = 0; s < stalls; ++s) {
    const auto stall = static_cast<sim::Stall>(s);
    const bool is_wait = s < isa::kEngineCount || stall == sim::Stall::core;
    rows[0].push_back(fmt::format("{}{}", is_wait ? "on " : "", name_of(stall)));
  }
  const int64_t cycles = profile.total.cycles;
  for (size_t core = 0; core < profile.cores.size(); ++core) {
    for (int e = 0; e < isa::kEngineCount; ++e) {
      const sim::EngineProfile& engine = profile.cores[core][e];
      const std::string name(name_of(static_cast<isa::Engine>(e)));
      auto& row = rows.emplace_back(Row{has_cores ? fmt::format("core {} {}", core, name) : name,
                                        with_commas(engine.instructions),
                                        percent(engine.busy_cycles, cycles)});
      for (int s = 0; s < stalls; ++s) row.push_back(percent(engine.stall_cycles[s], cycles));
    }
  }
  print_table(rows);
}

std::string traffic_text(const isa::Config& config, const sim::Profile& profile) {
  std::string bytes = fmt::format("{} read, {} written", bytes_text(profile.total.dram_read_bytes),
                                  bytes_text(profile.total.dram_write_bytes));
  const runtime::DramFigures dram = runtime::dram_figures(config, profile);
  if (!dram.row_hit_rate) return bytes;
  return fmt::format("{}; {:.3g} of {:.3g} GB/s, {} row hits", bytes, dram.gb_per_s,
                     dram.peak_gb_per_s, percent(*dram.row_hit_rate));
}

std::string output_text(const std::string& name, const Tensor& value) {
  std::vector<std::string> first;
  for (int64_t i = 0; i < std::min(value.count(), kValuesShown); ++i) {
    first.push_back(is_float(value.dtype()) ? fmt::format("{:.4g}", value.number(i))
                                            : fmt::format("{:.0f}", value.number(i)));
  }
  return fmt::format("{}  {}  {}{}", name, value.type().text(), join(first, " "),
                     value.count() > kValuesShown ? " ..." : "");
}

std::string device_text(const runtime::Options& options) {
  std::string text(name_of(options.device()));
  if (options.timing_only()) return text + ", timing only: no values were computed";
  if (options.device() == runtime::DeviceKind::rtl) return text + ", under Verilator";
  if (options.device() != runtime::DeviceKind::reference) {
    return fmt::format("{}, with values ({} kernels)", text, sim::simd_target());
  }
  return text + ", " + arithmetic_text(options.quantization() != nullptr, false);
}

Rows kernel_summary(const runtime::Options& options, const runtime::KernelFacts& facts) {
  std::vector<std::string> device{std::string(name_of(options.device()))};
  if (facts.threads) device.push_back(counted(*facts.threads, "thread"));
  device.push_back(arithmetic_text(facts.quantized, facts.float16));
  Rows rows{{"device", join(device)},
            {"processor", facts.processor},
            {"memory", memory_text(facts.plans)}};
  if (const auto nodes = runtime::external_nodes(facts.plans); !nodes.empty()) {
    rows.push_back({"interpreted", join(nodes) + ", on the host"});
  }
  return rows;
}

Rows simulated_ptx_rows(const sim::ptx::Counts& total) {
  return {{"instructions",
           fmt::format("{} by warp, of which {} are mma", with_commas(total.warp_instructions),
                       with_commas(total.mma_instructions))},
          {"global memory", fmt::format("{} read, {} written", bytes_text(total.global_read_bytes),
                                        bytes_text(total.global_write_bytes))},
          {"GPU time", "none: the PTX was simulated, and the simulator has no clock"}};
}

void add_cost(Rows& summary, const sim::Cost& cost) {
  const auto split = [](const auto& whole, double total, const auto& parts) {
    std::vector<std::string> shares;
    for (const auto& [name, member] : parts) {
      shares.push_back(
          fmt::format("{} {}", name, total > 0 ? percent(whole.*member / total) : "-"));
    }
    return join(shares);
  };
  const double mj = cost.energy.total_mj();
  const auto parts =
      std::span(sim::kEnergyParts).first(sim::kEnergyParts.size() - (cost.host_cycles == 0));
  const double mm2 = cost.area.total_mm2();
  summary.push_back(
      {"energy", fmt::format("{:.3g} mJ, estimated: {}", mj, split(cost.energy, mj, parts))});
  summary.push_back({"area", fmt::format("{:.3g} mm2, estimated: {}", mm2,
                                         split(cost.area, mm2, sim::kAreaParts))});
  summary.push_back({"technology", cost.technology.name()});
}

void print_widened(const runtime::Workload& workload, const std::optional<sim::Profile>& profile) {
  const std::optional<runtime::Precision>& precision = workload.precision();
  if (!precision || !precision->report || precision->report->widened.empty()) return;
  Rows rows{{"widened", "to", "MACs", "further MACs"}};
  if (profile) rows[0].emplace_back("cycles");
  for (const precision::Widening& layer : precision->report->widened) {
    Row& row = rows.emplace_back(Row{short_name(layer.node), layer.formats, with_commas(layer.macs),
                                     with_commas(layer.extra_macs)});
    if (profile)
      row.push_back(with_commas(runtime::cycles_of(layer, *workload.program(), *profile)));
  }
  print_table(rows, 2);
  fmt::print("\n");
}

void add_placement(Rows& summary, const runtime::Workload& workload,
                   const runtime::HostWork& host) {
  const bool skipped = workload.options().timing_only();
  summary.push_back({"placement", host_text(host) + (skipped ? "; host stages were not run" : "")});
  if (workload.program() == nullptr) return;
  summary.push_back(
      {"transfers", fmt::format("{} to the NPU and {} from it, inputs and outputs included",
                                bytes_text(host.transfers.to_npu_bytes),
                                bytes_text(host.transfers.from_npu_bytes))});
}

}  // namespace

std::string hardware_text(const isa::Hardware& hardware) {
  const isa::Config& config = hardware.config();
  const bool holds_weights = config.dataflow == isa::Dataflow::weight;
  return fmt::format(
      "{}: {}{}x{} {}array, {} lanes, {} KiB scratchpad, DRAM {:.5g} B/cycle, latency {}",
      hardware.name(), config.cores > 1 ? fmt::format("{} cores, each with: ", config.cores) : "",
      config.rows, config.cols,
      holds_weights ? "" : fmt::format("{}-stationary ", name_of(config.dataflow)), config.lanes,
      config.scratchpad_bytes >> 10, config.peak_bytes_per_cycle(), config.dram_latency_cycles);
}

std::string arithmetic_text(bool quantized, bool float16) {
  if (quantized) return "the quantised graph";
  return float16 ? "weights stored as float16 (on a GPU, products in float16)"
                 : "the model's own arithmetic";
}

std::string memory_text(const std::vector<const loops::Plan*>& plans) {
  int64_t weight_bytes = 0;
  int64_t arena_bytes = 0;
  for (const loops::Plan* plan : plans) {
    weight_bytes += plan->weights.size_bytes();
    arena_bytes += plan->arena_bytes;
  }
  return fmt::format("{} of weights, {} of arena", bytes_text(weight_bytes),
                     bytes_text(arena_bytes));
}

void print_host_stages(const runtime::HostWork& host, bool with_transfers) {
  Rows rows{{"host stage", "nodes", "MACs", "elements", "share of work", "from NPU", "to NPU"}};
  for (const runtime::HostStage& stage : host.stages) {
    if (stage.nodes.empty() && stage.work.operations() == 0 &&
        stage.transfers.from_npu_bytes == 0 && stage.transfers.to_npu_bytes == 0)
      continue;
    rows.push_back(
        {std::to_string(stage.stage), short_name(join(stage.nodes)), with_commas(stage.work.macs),
         with_commas(stage.work.elements), fmt::format("{:.3g}%", 100 * stage.share),
         bytes_text(stage.transfers.from_npu_bytes), bytes_text(stage.transfers.to_npu_bytes)});
  }
  for (auto& row : rows) row.resize(with_transfers ? row.size() : row.size() - 2);
  print_table(rows, 2);
}

void print_precision(const runtime::Workload& workload) {
  print_widened(workload, std::nullopt);
  if (workload.precision()) fmt::print("precision: {}\n", precision_text(*workload.precision()));
}

void print_report(const Report& report) {
  const runtime::RunResult& result = report.result;
  const isa::Program* program = report.workload.program();
  const runtime::Options& options = report.workload.options();
  const std::optional<runtime::KernelFacts> kernels = report.workload.backend().kernel_facts();
  Rows summary =
      kernels ? kernel_summary(options, *kernels) : Rows{{"device", device_text(options)}};
  if (kernels) {
    print_kernels(*kernels, result);
    fmt::print("\n");
  }
  if (program != nullptr) {
    summary.push_back({"hardware", hardware_text(program->hardware)});
    if (program->hardware.config().sparse_factor > 1)
      summary.push_back({"sparsity", runtime::sparsity_text(*program)});
    if (const auto uses = runtime::added_instruction_uses(*program); !uses.empty()) {
      summary.push_back({"added", runtime::uses_text(uses)});
    }
  }
  summary.push_back({"MACs", with_commas(report.workload.macs())});
  const bool simulated_ptx = options.device() == runtime::DeviceKind::ptx_sim;
  if (simulated_ptx) {
    std::ranges::move(simulated_ptx_rows(total_counts(result)), std::back_inserter(summary));
  } else if (result.gpu_times) {
    std::ranges::move(gpu_time_rows(*result.gpu_times), std::back_inserter(summary));
  }
  const runtime::HostWork host = host_work(report.workload.stages());
  if (result.profile) {
    print_layers(*program, *result.profile);
    fmt::print("\n");
    const sim::LayerProfile& total = result.profile->total;
    print_engines(*result.profile);
    fmt::print("\n");
    const isa::Config& config = program->hardware.config();
    const int64_t host_cycles = result.cost->host_cycles;
    const std::string latency = fmt::format(
        "{:.4g} ms at {} MHz{}", runtime::latency_ms(config, total.cycles, host_cycles),
        config.clock_mhz,
        result.cost->overclocked ? ", overclocked: " + result.cost->technology.overclocking_text()
                                 : "");
    if (host.stages.empty()) {
      summary.push_back({"cycles", fmt::format("{} ({})", with_commas(total.cycles), latency)});
    } else {
      summary.push_back(
          {"cycles", fmt::format("{} on the NPU, and an estimated {} on the host",
                                 with_commas(total.cycles), with_commas(host_cycles))});
      summary.push_back({"latency", latency + ", with that estimate"});
    }
    if (result.sample_cycles.size() > 1) {
      summary.push_back(
          {"samples", fmt::format("these figures are the slowest's; the quickest takes {} cycles",
                                  with_commas(std::ranges::min(result.sample_cycles)))});
    }
    summary.push_back({"utilisation", percent(runtime::utilization(config, total))});
    summary.push_back({"DRAM", traffic_text(config, *result.profile)});
    add_cost(summary, result.cost.value());
  }
  if (!host.stages.empty()) {
    print_host_stages(host, program != nullptr);
    fmt::print("\n");
    add_placement(summary, report.workload, host);
  }
  print_widened(report.workload, result.profile);
  if (const auto& precision = report.workload.precision()) {
    summary.insert(shortfall_text(*precision) ? summary.begin() : summary.end(),
                   {"precision", precision_text(*precision)});
  }
  if (const auto& loss = report.workload.weight_loss(); loss && loss->weights > 0)
    summary.push_back({"weights", weight_loss_text(*loss)});
  const std::vector<std::string> names = report.workload.output_names();
  for (size_t i = 0; i < result.outputs.size(); ++i) {
    summary.push_back({"output", output_text(names[i], result.outputs[i])});
  }
  if (report.accuracy) {
    const auto [right, total] = *report.accuracy;
    summary.push_back(
        {"accuracy", fmt::format("{} ({} of {})", percent(right, total), right, total)});
  }
  const double compiling = report.workload.compile_seconds();
  summary.push_back(
      {"wall time",
       fmt::format("{}{:.3g} s {}an inference",
                   compiling > 0 ? fmt::format("{:.3f} s to compile, ", compiling) : "",
                   result.run_seconds, simulated_ptx ? "to simulate " : "")});
  print_table(summary, 2);
}

}  // namespace systola::cli
