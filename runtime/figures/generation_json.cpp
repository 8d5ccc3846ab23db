// The figures of a generation as JSON. Scripts rely on its keys: add to them, and never rename one.
#include "runtime/figures/figures_json.h"
#include "runtime/generate/prepare.h"
#include "runtime/run.h"

namespace systola::runtime {
namespace {

void add_token_cycles(Json& json, const Generation& generation) {
  json["prefill_cycles"] = generation.prompt->cycles;
  json["prefill_energy_mj"] = generation.prompt->energy.total_mj();
  for (const auto& [key, cycles] : {std::pair("token_cycles", &TokenFigures::cycles),
                                    std::pair("token_bound_cycles", &TokenFigures::bound_cycles),
                                    std::pair("token_weight_cycles", &TokenFigures::weight_cycles),
                                    std::pair("token_cache_cycles", &TokenFigures::cache_cycles),
                                    std::pair("token_lane_cycles", &TokenFigures::lane_cycles)}) {
    Json& list = json[key] = Json::array();
    for (const TokenFigures& step : generation.steps) list.push_back(step.*cycles);
  }
  json["interpolated"] = Json::array();
  for (size_t i = 0; i < generation.steps.size(); ++i) {
    if (generation.steps[i].is_interpolated) json["interpolated"].push_back(i);
  }
}

}  // namespace

Json generation_json(const OpenDecoder& open, const Generation& generation,
                     const Options& options) {
  const Decoder& decoder = *open.decoder;
  Json json{{"version", kFormatVersion},
            {"device", name_of(options.device())},
            {"timing_only", options.timing_only()},
            {"compile_seconds", open.compile_seconds},
            {"context", decoder.context},
            {"prompt_length", generation.prompt_length},
            {"tokens", generation.tokens}};
  if (generation.perplexity) json["perplexity"] = *generation.perplexity;
  if (const isa::Program* program = decoder.program()) json["config"] = program->hardware.name();
  if (open.precision) add_precision(json, *open.precision);
  if (open.weight_loss) add_weight_loss(json, *open.weight_loss);
  if (!options.timing_only()) {
    json["prompt_seconds"] = generation.prompt_seconds;
    json["token_seconds"] = generation.token_seconds;
  }
  if (has_rates(options.device())) {
    const GenerationRates rates = rates_of(generation, decoder);
    json["time_to_first_token_ms"] = rates.time_to_first_token_ms;
    if (rates.tokens_per_second) json["tokens_per_second"] = *rates.tokens_per_second;
    if (rates.energy_mj_per_token) json["energy_mj_per_token"] = *rates.energy_mj_per_token;
  }
  if (!generation.prompt) return json;
  add_token_cycles(json, generation);
  const isa::Hardware& hardware = decoder.program()->hardware;
  const sim::Technology technology = technology_of(options).value();
  json["dram_bytes"] = decoder.program()->dram_bytes;
  json["technology"] = technology.name();
  json["overclocked"] = technology.is_exceeded_by(hardware.config());
  json["area_mm2"] = sim::estimate_area(hardware, technology).total_mm2();
  return json;
}

}  // namespace systola::runtime
