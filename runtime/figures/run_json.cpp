// The figures of a run as JSON. Scripts rely on its keys: add to them, and never rename one.
#include "runtime/figures/figures_json.h"
#include "runtime/figures/launches.h"
#include "runtime/npu/sparsity.h"

namespace systola::runtime {
namespace {

Json engine_json(const sim::EngineProfile& engine) {
  Json stalls;
  for (int s = 0; s < sim::kStallCount; ++s) {
    stalls[std::string(name_of(static_cast<sim::Stall>(s)))] = engine.stall_cycles[s];
  }
  return {{"instructions", engine.instructions},
          {"busy_cycles", engine.busy_cycles},
          {"stall_cycles", stalls},
          {"sram_read_bytes", engine.sram_read_bytes},
          {"sram_write_bytes", engine.sram_write_bytes}};
}

Json engines_json(std::span<const sim::EngineProfile> engines) {
  Json json;
  for (int e = 0; e < isa::kEngineCount; ++e)
    json[std::string(name_of(static_cast<isa::Engine>(e)))] = engine_json(engines[e]);
  return json;
}

void add_system(Json& json, const isa::Config& config, const sim::Profile& profile) {
  for (const auto& engines : profile.cores)
    json["cores"].push_back({{"engines", engines_json(engines)}});
  const DramFigures dram = dram_figures(config, profile);
  json["dram"] = {{"device", config.dram_device ? config.dram_device->name : "flat"},
                  {"channels", config.dram_channels},
                  {"peak_gb_per_s", dram.peak_gb_per_s},
                  {"gb_per_s", dram.gb_per_s}};
  if (!dram.row_hit_rate) return;
  json["dram"].update({{"accesses", profile.dram.accesses},
                       {"activations", profile.dram.activations},
                       {"row_hit_rate", *dram.row_hit_rate}});
}

void add_cycles(Json& json, const isa::Config& config, const sim::LayerProfile& profile) {
  json["macs"] = profile.macs;
  json["cycles"] = profile.cycles;
  json["utilization"] = utilization(config, profile);
  json["instructions"] = profile.instructions;
  json["dram_read_bytes"] = profile.dram_read_bytes;
  json["dram_write_bytes"] = profile.dram_write_bytes;
  json["engines"] = engines_json(profile.engines);
}

void add_energy(Json& json, const sim::Energy& energy) {
  json["energy_mj"] = energy.total_mj();
  for (const auto& [name, mj] : sim::kEnergyParts) json["energy_breakdown_mj"][name] = energy.*mj;
}

void add_cost(Json& json, const sim::Cost& cost) {
  json["technology"] = cost.technology.name();
  json["overclocked"] = cost.overclocked;
  add_energy(json, cost.energy);
  json["area_mm2"] = cost.area.total_mm2();
  for (const auto& [name, mm2] : sim::kAreaParts) json["area_breakdown_mm2"][name] = cost.area.*mm2;
}

Json transfers_json(const Transfers& transfers) {
  return {{"to_npu_bytes", transfers.to_npu_bytes}, {"from_npu_bytes", transfers.from_npu_bytes}};
}

void add_placement(Json& json, const Workload& workload) {
  const HostWork host = host_work(workload.stages());
  json["host_ops"] = host.nodes;
  json["host_macs"] = host.macs;
  json["host_share"] = host.share;
  json["host_stages"] = Json::array();
  const bool with_transfers = workload.program() != nullptr && !host.stages.empty();
  for (const HostStage& stage : host.stages) {
    Json entry{{"stage", stage.stage},    {"nodes", stage.nodes},
               {"macs", stage.work.macs}, {"elements", stage.work.elements},
               {"share", stage.share},    {"was_run", !workload.options().timing_only()}};
    if (with_transfers) entry["transfers"] = transfers_json(stage.transfers);
    json["host_stages"].push_back(std::move(entry));
  }
  if (with_transfers) json["transfers"] = transfers_json(host.transfers);
}

void add_widened_cycles(Json& json, const Workload& workload, const sim::Profile& profile) {
  const std::optional<precision::Report>& report = workload.precision()->report;
  for (size_t i = 0; report && i < report->widened.size(); ++i) {
    json["widened"][i]["cycles"] = cycles_of(report->widened[i], *workload.program(), profile);
  }
}

void add_counts(Json& json, const sim::ptx::Counts& counts) {
  for (const auto& [key, count] : kCountKeys) json[key] = counts.*count;
}

void add_kernels(Json& json, const KernelFacts& facts, const RunResult& result) {
  json["processor"] = facts.processor;
  if (facts.threads) json["threads"] = *facts.threads;
  json["quantized"] = facts.quantized;
  json["float16"] = facts.float16;
  for (const auto& name : external_nodes(facts.plans)) json["host_ops"].push_back(name);
  if (result.gpu_times) add_gpu_times(json, *result.gpu_times);
  if (!result.launch_counts.empty()) add_counts(json, total_counts(result));
  json["layers"] = Json::array();
  const std::vector<const loops::Launch*> launches = launches_of(facts);
  for (size_t i = 0; i < launches.size(); ++i) {
    Json entry = launch_json(*launches[i]);
    if (!result.launch_seconds.empty()) entry["seconds"] = result.launch_seconds.at(i);
    if (!result.launch_counts.empty()) add_counts(entry, result.launch_counts.at(i));
    json["layers"].push_back(std::move(entry));
  }
}

}  // namespace

void add_precision(Json& json, const Precision& precision) {
  const std::optional<precision::Report>& report = precision.report;
  json["precision"] = !report ? "assumed" : report->goal.widens ? "auto" : "int8";
  if (!report) return;
  json["calibration_error"] = report->error;
  json["int8_error"] = report->narrow_error;
  json["max_error"] = report->goal.max_error;
  json["widened"] = Json::array();
  for (const precision::Widening& layer : report->widened) {
    json["widened"].push_back({{"node", layer.node},
                               {"formats", layer.formats},
                               {"macs", layer.macs},
                               {"extra_macs", layer.extra_macs}});
  }
}

void add_weight_loss(Json& json, const WeightLoss& loss) {
  json["int4_weights"] = loss.weights;
  if (loss.weight_error) json["int4_weight_error"] = *loss.weight_error;
  if (loss.output_error) json["int4_output_error"] = *loss.output_error;
}

Json run_json(const Workload& workload, const RunResult& result) {
  const Options& options = workload.options();
  Json json{{"version", kFormatVersion},
            {"device", name_of(options.device())},
            {"timing_only", options.timing_only()},
            {"samples", options.timing_only() ? 0 : result.samples},
            {"compile_seconds", workload.compile_seconds()},
            {"run_seconds", result.run_seconds},
            {"macs", workload.macs()}};
  const isa::Program* program = workload.program();
  if (program != nullptr) {
    json["config"] = program->hardware.name();
    json["dataflow"] = name_of(program->hardware.config().dataflow);
    json["instructions"] = program->instructions.size();
    json["memory_bytes"] = memory_bytes(workload.backend());
    if (program->hardware.config().sparse_factor > 1)
      json["dense_layers"] = sparse_layers(*program).dense;
    for (const auto& [spec, count] : added_instruction_uses(*program)) {
      json["added_instructions"][spec->name] = count;
    }
  }
  const std::optional<KernelFacts> kernels = workload.backend().kernel_facts();
  if (program != nullptr || kernels || options.quantization() != nullptr)
    add_placement(json, workload);
  if (workload.precision()) add_precision(json, *workload.precision());
  if (workload.precision() && result.profile) add_widened_cycles(json, workload, *result.profile);
  if (workload.weight_loss()) add_weight_loss(json, *workload.weight_loss());
  if (kernels) add_kernels(json, *kernels, result);
  if (result.profile) {
    const isa::Config& config = program->hardware.config();
    json["latency_ms"] = latency_ms(config, result.profile->total.cycles, result.cost->host_cycles);
    json["host_cycles"] = result.cost->host_cycles;
    if (result.sample_cycles.size() > 1) json["sample_cycles"] = result.sample_cycles;
    add_cycles(json, config, result.profile->total);
    json["macs"] = workload.macs();  // the profile has only the NPU's
    add_system(json, config, *result.profile);
    add_cost(json, result.cost.value());
    json["layers"] = Json::array();
    for (size_t i = 0; i < program->layers.size(); ++i) {
      const isa::Layer& layer = program->layers[i];
      Json entry{{"name", layer.name}, {"kind", layer.kind}, {"nodes", layer.nodes}};
      add_cycles(entry, config, result.profile->layers[i]);
      add_energy(entry, result.cost->layers[i]);
      json["layers"].push_back(std::move(entry));
    }
  }
  return json;
}

}  // namespace systola::runtime
