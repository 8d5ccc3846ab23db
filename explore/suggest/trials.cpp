#include "explore/suggest/trials.h"

#include "explore/sweep/json.h"
#include "explore/workers.h"

namespace systola::explore {

std::vector<HardwareTrial> TrialBench::run(std::span<const isa::Hardware> hardwares) const {
  std::vector<HardwareTrial> trials;
  for (const isa::Hardware& hardware : hardwares) {
    trials.push_back({{sim::estimate_area(hardware, technology).total_mm2(),
                       std::vector<ModelFigures>(models.size())}});
  }
  Jobs all{.count = hardwares.size() * models.size()};
  all.work = [&](size_t job) {
    Outcome outcome =
        evaluate(models[job % models.size()], hardwares[job / models.size()], technology);
    if (outcome.figures) outcome.figures->layers.clear();
    return record_text({.outcome = std::move(outcome)});
  };
  all.lost = [&](size_t job, const std::string& cause) {
    throw ProgramFault(fmt::format("{}: {}", models[job % models.size()].facts.name, cause));
  };
  int64_t done = 0;
  all.done = [&](size_t job, const std::string& text) {
    if (progress) progress("simulating", ++done, static_cast<int64_t>(all.count));
    const size_t model = job % models.size();
    const size_t hardware = job / models.size();
    const Outcome outcome = parse_record(text).value().outcome;
    if (outcome.status == Status::failed) all.lost(job, outcome.reason);
    if (!outcome.figures) {
      trials[hardware].refusal = fmt::format("{}: {}", models[model].facts.name, outcome.reason);
      return;
    }
    trials[hardware].measured.models[model] = {
        outcome.figures->cycles,
        outcome.figures->instructions * hardwares[hardware].config().instruction_bytes,
        outcome.figures->energy.total_mj()};
  };
  run_in_workers(all, jobs);
  return trials;
}

}  // namespace systola::explore
