#include "explore/report/generation_page.h"

#include "explore/report/page_data.h"
#include "isa/hardware_state.h"
#include "runtime/run.h"

namespace systola::explore {
namespace {

page::Json token_json(const runtime::TokenFigures& figures) {
  return {{"parts", {figures.weight_cycles, figures.cache_cycles, figures.lane_cycles}},
          {"bound", figures.bound_cycles},
          {"interpolated", figures.is_interpolated}};
}

}  // namespace

std::string generation_report(const std::string& name, const runtime::OpenDecoder& open,
                              const runtime::Generation& generation,
                              const runtime::Options& options) {
  const isa::Hardware& hardware = open.decoder->program()->hardware;
  const isa::Config& config = hardware.config();
  const sim::Technology technology = technology_of(options).value();
  const runtime::GenerationRates rates = rates_of(generation, *open.decoder);
  page::Json data{{"name", name},
                  {"device", name_of(options.device())},
                  {"timingOnly", options.timing_only()},
                  {"hardware",
                   {{"name", hardware.name()},
                    {"rows", config.rows},
                    {"cols", config.cols},
                    {"bandwidth", page::rounded(config.peak_bytes_per_cycle())},
                    {"clockMhz", config.clock_mhz},
                    {"yaml", isa::record_of(hardware).configuration_text}}},
                  {"context", open.decoder->context},
                  {"promptLength", generation.prompt_length},
                  {"prompt", token_json(generation.prompt.value())},
                  {"firstTokenMs", rates.time_to_first_token_ms},
                  {"tokens", page::Json::array()},
                  {"technology", technology.name()},
                  {"area", page::area_json(sim::estimate_area(hardware, technology))}};
  runtime::TokenFigures all;
  for (const runtime::TokenFigures& step : generation.steps) {
    data["tokens"].push_back(token_json(step));
    all += step;
  }
  data["energy"] = page::energy_json(all.energy);
  if (rates.tokens_per_second) data["tokensPerSecond"] = *rates.tokens_per_second;
  if (open.precision) data["precision"] = precision_text(*open.precision);
  if (open.weight_loss) data["weights"] = weight_loss_text(*open.weight_loss);
  if (technology.is_exceeded_by(config)) data["overclocking"] = technology.overclocking_text();
  return page::assemble("generation.html", std::move(data));
}

}  // namespace systola::explore
