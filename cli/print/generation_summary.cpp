#include "cli/print/generation_summary.h"

#include "cli/print/report.h"
#include "cli/print/terminal.h"
#include "core/text.h"
#include "runtime/run.h"

namespace systola::cli {
namespace {

void add_token_rows(Rows& rows, const std::vector<runtime::TokenFigures>& steps) {
  if (steps.empty()) return;
  const runtime::TokenFigures& last = steps.back();
  const auto share = [&](int64_t cycles) {
    return static_cast<double>(cycles) / static_cast<double>(last.cycles);
  };
  rows.push_back(
      {"last token", fmt::format("{} cycles, {:.2f} times what DRAM needs for the weights "
                                 "and the cache",
                                 with_commas(last.cycles), 1 / share(last.bound_cycles))});
  rows.push_back(
      {"", fmt::format("weights {}, cache {}, lanes {}", percent(share(last.weight_cycles)),
                       percent(share(last.cache_cycles)), percent(share(last.lane_cycles)))});
  if (const auto count = std::ranges::count(steps, true, &runtime::TokenFigures::is_interpolated)) {
    rows.push_back(
        {"", fmt::format("{} of the {} are interpolated between simulated ones", with_commas(count),
                         counted(std::ssize(steps), "further token"))});
  }
}

}  // namespace

void print_generation(const runtime::OpenDecoder& open, const runtime::Generation& made,
                      const runtime::Options& options) {
  const runtime::Decoder& decoder = *open.decoder;
  const isa::Program* program = decoder.program();
  Rows rows{{"device", std::string(name_of(options.device()))}};
  if (program != nullptr) rows.push_back({"hardware", hardware_text(program->hardware)});
  if (open.precision) rows.push_back({"precision", precision_text(*open.precision)});
  if (open.weight_loss) rows.push_back({"weights", weight_loss_text(*open.weight_loss)});
  rows.push_back({"context", counted(decoder.context, "token")});
  if (made.perplexity) {
    rows.push_back({"perplexity", fmt::format("{:.4g} over {}", *made.perplexity,
                                              counted(made.scored_tokens, "token"))});
  }
  if (has_rates(options.device())) {
    const runtime::GenerationRates rates = rates_of(made, decoder);
    const std::string basis =
        made.prompt ? fmt::format("at {} MHz", program->hardware.config().clock_mhz) : "measured";
    rows.push_back(
        {"first token",
         fmt::format(
             "{:.4g} ms {}, after a prompt of {}{}", rates.time_to_first_token_ms, basis,
             with_commas(made.prompt_length),
             made.prompt ? fmt::format("; {} cycles", with_commas(made.prompt->cycles)) : "")});
    if (rates.tokens_per_second) {
      rows.push_back(
          {"rate", fmt::format("{:.1f} tokens a second {}", *rates.tokens_per_second, basis)});
    }
    add_token_rows(rows, made.steps);
    if (const std::optional<sim::Technology> technology = technology_of(options)) {
      if (rates.energy_mj_per_token) {
        rows.push_back({"energy", fmt::format("{:.4g} mJ a token, estimated for {}",
                                              *rates.energy_mj_per_token, technology->name())});
      }
      if (technology->is_exceeded_by(program->hardware.config())) {
        rows.push_back({"overclocked", "the times assume " + technology->overclocking_text()});
      }
    }
  }
  print_table(rows, 2);
}

}  // namespace systola::cli
