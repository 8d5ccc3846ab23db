#include "explore/sweep/evaluate.h"

#include "compiler/decoder/entries.h"
#include "explore/sweep/fingerprints.h"
#include "runtime/generate/prepare.h"
#include "runtime/npu/backend.h"
#include "runtime/run.h"

namespace systola::explore {
namespace {

Figures figures_of(const runtime::Backend& backend, const sim::Timeline& timeline,
                   const sim::Technology& technology) {
  const isa::Program& program = *backend.npu_program();
  const isa::Config& config = program.hardware.config();
  const sim::Profile profile = sim::profile(program, timeline);
  const sim::Cost cost = runtime::cost_of(backend, profile, technology);
  const sim::LayerProfile& total = profile.total;
  Figures figures{.cycles = total.cycles,
                  .host_cycles = cost.host_cycles,
                  .latency_ms = runtime::latency_ms(config, total.cycles, cost.host_cycles),
                  .utilization = runtime::utilization(config, total),
                  .energy = cost.energy,
                  .dram_read_bytes = total.dram_read_bytes,
                  .dram_write_bytes = total.dram_write_bytes,
                  .instructions = total.instructions,
                  .memory_bytes = runtime::memory_bytes(backend)};
  for (size_t i = 0; i < program.layers.size(); ++i) {
    const sim::LayerProfile& layer = profile.layers[i];
    figures.layers.push_back({.name = program.layers[i].name,
                              .kind = program.layers[i].kind,
                              .macs = layer.macs,
                              .cycles = layer.cycles,
                              .dram_bytes = layer.dram_read_bytes + layer.dram_write_bytes,
                              .utilization = runtime::utilization(config, layer),
                              .energy_mj = cost.layers[i].total_mj()});
  }
  return figures;
}

runtime::GenerationRequest request_of(int64_t prompt_length, int64_t tokens) {
  return {Dims(prompt_length), tokens};
}

Figures time_generation(const runtime::PlacedGraph& model, const isa::Hardware& hardware,
                        const sim::Technology& technology, const runtime::Options& options) {
  const auto decoder =
      open_npu_decoder(compile_decoder_program(model.graph, hardware, options), options);
  const runtime::Generation made =
      generate(*decoder, request_of(model.prompt_length, model.tokens), options, technology);
  const isa::Config& config = hardware.config();
  const auto time_of = [&](const runtime::TokenFigures& part) {
    return runtime::latency_ms(config, part.cycles, 0);
  };
  const auto layer_of = [&](const char* name, const runtime::TokenFigures& part) {
    return LayerFigures{name,
                        "generation",
                        part.macs,
                        part.cycles,
                        part.dram_read_bytes + part.dram_write_bytes,
                        runtime::utilization(config, {.cycles = part.cycles, .macs = part.macs}),
                        part.energy.total_mj()};
  };
  const runtime::TokenFigures& prompt = made.prompt.value();
  const runtime::TokenFigures steps = sum_of(made.steps);
  runtime::TokenFigures all = prompt;
  all += steps;
  const auto count = static_cast<double>(made.steps.size());
  PhaseFigures each{steps.cycles / std::ssize(made.steps), time_of(steps) / count, steps.energy};
  for (const sim::EnergyPart& part : sim::kEnergyParts) each.energy.*part.mj /= count;
  return {.cycles = all.cycles,
          .latency_ms = time_of(all),
          .utilization = layer_of("", all).utilization,
          .energy = all.energy,
          .dram_read_bytes = all.dram_read_bytes,
          .dram_write_bytes = all.dram_write_bytes,
          .instructions = std::ssize(decoder->program()->instructions),
          .layers = {layer_of("the prompt", prompt), layer_of("the further tokens", steps)},
          .generation =
              GenerationFigures{
                  {prompt.cycles, time_of(prompt), prompt.energy},
                  each,
                  std::ranges::count(made.steps, true, &runtime::TokenFigures::is_interpolated)},
          .memory_bytes = decoder->program()->dram_bytes};
}

}  // namespace

PreparedModel place_model(const ModelEntry& entry, const runtime::Notify& notify) {
  const runtime::Notify named = [&](const std::string& text) { notify(entry.name + ": " + text); };
  PreparedModel model{.facts = {.name = entry.name,
                                .limits = entry.limits,
                                .prompt_length = entry.prompt_length,
                                .tokens = entry.tokens}};
  runtime::Options options{
      .import = {.shapes = entry.shapes, .dims = entry.dims, .int4_weights = entry.int4_weights},
      .target = runtime::NpuTarget{.quantization = {.calibrate = entry.calibrate,
                                                    .precision = entry.precision,
                                                    .max_error = entry.max_error},
                                   .run = {.timing_only = true}}};
  options.notify = named;
  if (entry.tokens > 0) {
    model.graph =
        prepare_decoder(runtime::Source::load(entry.file),
                        {.request = request_of(entry.prompt_length, entry.tokens)}, options);
    model.graph.prompt_length = entry.prompt_length;
    model.graph.tokens = entry.tokens;
    model.facts.macs = runtime::outline_of(decoder::entry_for(model.graph.graph, 1).graph).macs;
  } else {
    model.graph = entry.train ? placed_step(entry.file, *entry.train, options)
                              : placed_graph(entry.file, options);
    model.facts.macs = runtime::outline_of(model.graph).macs;
  }
  if (model.graph.precision)
    model.facts.precision = precision_text(*model.graph.precision, "the key 'calibrate'");
  if (model.graph.stages.empty()) return model;

  const runtime::HostWork host = runtime::host_work(model.graph.stages);
  if (host.npu_stages == 0) refuse("nothing of '{}' runs on the NPU", entry.name);
  named(runtime::host_text(host) + ", whose time and energy are estimated");
  model.facts.host_ops = host.nodes;
  return model;
}

PreparedModel prepare_model(const ModelEntry& entry, const runtime::Notify& notify) {
  return within(entry.place.text(), [&] {
    PreparedModel model = place_model(entry, notify);
    model.fingerprint = model_fingerprint(entry);
    return model;
  });
}

Outcome evaluate(const PreparedModel& model, const isa::Hardware& hardware,
                 const sim::Technology& technology, runtime::DeviceKind device,
                 const sim::Announce& announce) {
  try {
    runtime::Options options{.target = runtime::NpuTarget{.run = {.timing_only = true}}};
    if (model.graph.tokens > 0) {
      std::get<runtime::NpuTarget>(options.target).device = device;
      options.announce = announce;
      return {.status = Status::ok,
              .figures = time_generation(model.graph, hardware, technology, options)};
    }
    const auto backend = runtime::compile_for_npu(model.graph, hardware, options);
    const runtime::Inference inference =
        backend->open(device, {.timing_only = true, .announce = announce})->run({}, {});
    const auto routed = inference.route ? backend->along(*inference.route) : nullptr;
    return {
        .status = Status::ok,
        .figures = figures_of(routed ? *routed : *backend, inference.timeline.value(), technology)};
  } catch (const InputError& error) {
    return {Status::infeasible, error.what()};
  } catch (const std::bad_alloc&) {
    return {Status::failed, "there is not enough memory"};
  } catch (const std::exception& error) {
    return {Status::failed, error.what()};
  }
}

}  // namespace systola::explore
