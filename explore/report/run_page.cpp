#include "explore/report/run_page.h"
#include "core/text.h"
#include "explore/report/advice.h"
#include "explore/report/page_data.h"
#include "explore/report/verdict.h"
#include "isa/hardware_state.h"
#include "runtime/npu/sparsity.h"
#include "runtime/run.h"

namespace systola::explore {
namespace {

using page::Json;
using page::rounded;

// An engine with more instructions than this has neighbours drawn as one span, of at most one slice
// of the run. That bounds the file, whatever the program's length.
constexpr int64_t kMostSeparateInstructions = 8000;
constexpr int64_t kSlices = 4000;

struct Span {
  int64_t start = 0;
  int64_t end = 0;
  int64_t busy_cycles = 0;
  int64_t instructions = 0;
  int64_t opcode = 0;  // of the first
  int64_t layer = -1;
};

// Busy as the profile counts it, so transfers that overlap are cut to follow one another.
std::vector<Span> spans_of(size_t number, const isa::Program& program,
                           const sim::Timeline& timeline, int64_t merge_cycles) {
  const auto engine = static_cast<isa::Engine>(number % isa::kEngineCount);
  const bool is_dma = engine == isa::Engine::load || engine == isa::Engine::store;
  std::vector<Span> spans;
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    if (engine_number(program, i) != number || awaited_by(program.instructions[i]) != nullptr)
      continue;
    const sim::InstructionTimes& times = timeline.instructions[i];
    const int64_t start = std::max(times.start, spans.empty() ? 0 : spans.back().end);
    const int64_t end = std::max(start, is_dma ? times.end : times.issued);
    const auto known = sim::layer_of(program, i);
    const int64_t layer = known ? static_cast<int64_t>(*known) : -1;
    if (spans.empty() || end - spans.back().start >= merge_cycles) {
      spans.push_back({.start = start, .opcode = program.instructions[i].opcode, .layer = layer});
    }
    Span& span = spans.back();
    span.end = end;
    span.busy_cycles += end - start;
    ++span.instructions;
    if (span.layer != layer) span.layer = -1;
  }
  return spans;
}

// Six numbers a span, each kept short.
Json track_json(const std::vector<Span>& spans) {
  std::vector<int64_t> numbers;
  int64_t now = 0;
  for (const Span& span : spans) {
    const int64_t length = span.end - span.start;
    numbers.insert(numbers.end(), {span.start - now, length, length - span.busy_cycles,
                                   span.instructions, span.opcode, span.layer});
    now = span.end;
  }
  return numbers;
}

// A layer and an end for each. Of very many, those shorter than a slice go to the one before, but
// for a layer's first.
Json stretches_json(const sim::Profile& profile) {
  const bool merged = std::ssize(profile.stretches) > kMostSeparateInstructions;
  std::vector<bool> is_shown(profile.layers.size());
  std::vector<int64_t> numbers;
  for (const sim::Stretch& stretch : profile.stretches) {
    const bool is_short = stretch.end - stretch.start < profile.total.cycles / kSlices;
    const auto layer = static_cast<int64_t>(stretch.layer);
    if (!is_shown[stretch.layer] || (numbers.end()[-2] != layer && !(merged && is_short)))
      numbers.insert(numbers.end(), {layer, 0});
    numbers.back() = stretch.end;
    is_shown[stretch.layer] = true;
  }
  return numbers;
}

Json tracks_json(const isa::Program& program, const sim::Timeline& timeline,
                 const sim::Profile& profile) {
  const int64_t cores = std::ssize(profile.cores);
  Json tracks;
  for (size_t e = 0; e < profile.cores.size() * isa::kEngineCount; ++e) {
    const bool merged =
        profile.total.engines[e % isa::kEngineCount].instructions > kMostSeparateInstructions;
    tracks.push_back(
        track_json(spans_of(e, program, timeline, merged ? timeline.cycles * cores / kSlices : 0)));
  }
  return tracks;
}

Json figures_json(const isa::Config& config, const sim::LayerProfile& profile,
                  const BottleneckCycles& path, const sim::Energy& energy) {
  Json engines;
  for (const sim::EngineProfile& engine : profile.engines) {
    Json& cycles = engines.emplace_back(engine.stall_cycles);
    cycles.insert(cycles.begin(), engine.busy_cycles);
  }
  return {{"cycles", profile.cycles},
          {"macs", profile.macs},
          {"utilization", rounded(runtime::utilization(config, profile))},
          {"instructions", profile.instructions},
          {"dram", profile.dram_read_bytes + profile.dram_write_bytes},
          {"engines", engines},
          {"path", path},
          {"energy", page::energy_json(energy)}};
}

// A file for `--config`. It sets every key, so it needs no base.
std::string configuration_yaml(const isa::Hardware::State& state) {
  const isa::Choices& choices = state.choices;
  std::string yaml;
  for (const auto& [key, setting] : choices.settings) {
    if (choices.is_overridden(key)) continue;
    yaml += fmt::format("{}: {}\n", key, setting.yaml(*state.description->parameter(key)));
  }
  if (choices.disabled.empty() && choices.added.empty()) return yaml;
  const std::string carried = isa::choices_text(choices, *state.description);
  return yaml + carried.substr(carried.find("\ndisable:") + 1);
}

Json hardware_json(const isa::Hardware& hardware) {
  const isa::Config& config = hardware.config();
  Json opcodes = Json::object();
  for (const isa::InstructionSpec& spec : hardware.instructions()) {
    opcodes[std::to_string(spec.opcode)] = spec.name;
  }
  return {{"name", hardware.name()},
          {"cores", config.cores},
          {"dataflow", name_of(config.dataflow)},
          {"rows", config.rows},
          {"cols", config.cols},
          {"lanes", config.lanes},
          {"scratchpadBytes", config.scratchpad_bytes},
          {"clockMhz", config.clock_mhz},
          {"bandwidth", rounded(config.peak_bytes_per_cycle())},
          {"opcodes", opcodes},
          {"yaml", configuration_yaml(hardware.state())}};
}

Json precision_json(const runtime::Workload& workload, const sim::Profile& profile) {
  const runtime::Precision& precision = *workload.precision();
  Json json{{"text", precision_text(precision)},
            {"shortfall", shortfall_text(precision).value_or("")},
            {"widened", Json::array()}};
  if (!precision.report) return json;
  for (const precision::Widening& layer : precision.report->widened) {
    json["widened"].push_back(
        {{"name", layer.node},
         {"formats", layer.formats},
         {"macs", layer.macs},
         {"extraMacs", layer.extra_macs},
         {"cycles", runtime::cycles_of(layer, *workload.program(), profile)}});
  }
  return json;
}

std::vector<size_t> stage_starts(const std::vector<runtime::Stage>& stages) {
  std::vector<size_t> starts;
  size_t next = 0;
  for (const runtime::Stage& stage : stages) {
    if (!stage.program) continue;
    starts.push_back(next);
    next += stage.program->instructions.size();
  }
  return starts;
}

}  // namespace

std::string run_report(const std::string& name, const runtime::Workload& workload,
                       const runtime::RunResult& result) {
  SYSTOLA_ASSERT(workload.program() != nullptr && result.timeline && result.profile && result.cost);
  const isa::Program& program = *workload.program();
  const isa::Config& config = program.hardware.config();
  const sim::Profile& profile = *result.profile;
  const sim::Cost& cost = *result.cost;
  const CriticalPath path =
      critical_path(program, *result.timeline, profile, stage_starts(workload.stages()));
  const Advised advised = advise(workload, result, path);
  const runtime::HostWork host = runtime::host_work(workload.stages());

  Json data{{"name", name},
            {"device", name_of(workload.options().device())},
            {"timingOnly", workload.options().timing_only()},
            {"technology", cost.technology.name()},
            {"overclocking", cost.overclocked ? cost.technology.overclocking_text() : ""},
            {"hardware", hardware_json(program.hardware)},
            {"host", host.stages.empty() ? "" : runtime::host_text(host)},
            {"finding", finding_of(program, path, cost.host_cycles)},
            {"advice", advice_text(advised)},
            {"tried", Json::array()},
            {"hostCycles", cost.host_cycles},
            {"area", page::area_json(cost.area)},
            {"total", figures_json(config, profile.total, path.total, cost.energy)},
            {"tracks", tracks_json(program, *result.timeline, profile)},
            {"stretches", stretches_json(profile)},
            {"layers", Json::array()}};
  for (const Advice& advice : advised.tried) {
    data["tried"].push_back({{"settings", join(advice.settings, " ")},
                             {"cycles", advice.cycles},
                             {"saved", rounded(advice.saved)},
                             {"area", rounded(advice.area_mm2)}});
  }
  const runtime::DramFigures dram = runtime::dram_figures(config, profile);
  if (dram.row_hit_rate)
    data["dram"] = {{"gbPerS", rounded(dram.gb_per_s)}, {"rowHits", rounded(*dram.row_hit_rate)}};
  if (config.sparse_factor > 1) data["sparsity"] = runtime::sparsity_text(program);
  if (workload.precision()) data["precision"] = precision_json(workload, profile);
  for (size_t b = 0; b < kBottleneckCount; ++b) {
    data["bottlenecks"].push_back(name_of(static_cast<Bottleneck>(b)));
  }
  for (size_t l = 0; l < program.layers.size(); ++l) {
    Json& layer = data["layers"].emplace_back(
        figures_json(config, profile.layers[l], path.layers[l], cost.layers[l]));
    layer["name"] = program.layers[l].name;
    layer["kind"] = program.layers[l].kind;
  }
  return page::assemble("run.html", std::move(data));
}

}  // namespace systola::explore
