#include "runtime/generate/generation.h"

#include <cmath>
#include <numeric>

#include "core/text.h"
#include "isa/check/effort.h"
#include "runtime/figures/stopwatch.h"
#include "runtime/run.h"
#include "simulator/trace.h"

namespace systola::runtime {
namespace {

// Timing alone simulates about this many bursts of DRAM for the tokens, and interpolates between
// those that fit. It is a count and not a time, so that every machine gives the same figures.
constexpr int64_t kTimedBursts = 400'000'000;
constexpr int64_t kBurstsForAnInstruction = 40;
constexpr int64_t kFewestTimed = 9;

void check_ids(const Dims& ids, int64_t vocabulary) {
  for (size_t i = 0; i < ids.size(); ++i) {
    if (ids[i] < 0 || ids[i] >= vocabulary) {
      refuse("token {} has the id {}, but the vocabulary has ids 0 to {}", i, ids[i],
             vocabulary - 1);
    }
  }
}

class Driver {
 public:
  Driver(Decoder& decoder, const Options& options, const std::optional<sim::Technology>& technology)
      : decoder_(decoder),
        options_(options),
        technology_(technology ? technology : technology_of(options)) {}

  Generation made;

  // It counts as part of the prompt.
  void read_source(const std::optional<Tensor>& given) {
    if (given && !decoder_.source) refuse("the model has no input for an encoder's output");
    if (!decoder_.source) return;
    if (given ? given->type() != *decoder_.source : !options_.timing_only())
      refuse("the model needs an encoder's output of {}, and is given {}", decoder_.source->text(),
             given ? given->type().text() : "none");
    const Stopwatch stopwatch;
    const std::optional<TimedRun> run =
        decoder_.read_source(given ? std::span(&*given, 1) : std::span<const Tensor>());
    made.prompt_seconds = stopwatch.seconds();
    if (run) made.prompt = figures_of(*run, *technology_);
  }

  Tensor feed_prompt(std::span<const int64_t> prompt, const std::optional<Tensor>& source = {}) {
    made = {.prompt_length = std::ssize(prompt)};
    read_source(source);
    Fed fed;
    for (int64_t first = 0; first < std::ssize(prompt); first += decoder_.chunk) {
      if (options_.progress) options_.progress("reading the prompt", first, std::ssize(prompt));
      const int64_t count = std::min(decoder_.chunk, std::ssize(prompt) - first);
      const Stopwatch stopwatch;
      fed =
          decoder_.feed({prompt.subspan(first, count), first, first + count == std::ssize(prompt)});
      made.prompt_seconds += stopwatch.seconds();
      if (!fed.run) continue;
      if (!made.prompt) made.prompt.emplace();
      *made.prompt += figures_of(*fed.run, *technology_);
    }
    if (fed.run) made.latest_runs.push_back(std::move(*fed.run));
    return fed.scores;
  }

  Tensor feed_token(int64_t token, int64_t position) {
    const Stopwatch stopwatch;
    Fed fed = decoder_.feed({{&token, 1}, position});
    made.token_seconds.push_back(stopwatch.seconds());
    if (fed.run) {
      made.steps.push_back(figures_of(*fed.run, *technology_));
      made.latest_runs.resize(1);
      made.latest_runs.push_back(std::move(*fed.run));
    }
    return fed.scores;
  }

  // The first and the last are always simulated.
  void time_tokens(int64_t count) {
    if (count == 0) return;
    feed_token(0, made.prompt_length);
    const isa::Program& first = made.latest_runs.back().program;
    const int64_t effort = isa::simulation_steps(first, isa::Simulation::timing) +
                           kBurstsForAnInstruction * std::ssize(first.instructions);
    const int64_t timed = std::min(count, std::max(kTimedBursts / effort, kFewestTimed));
    for (int64_t i = 1; i < timed; ++i) {
      if (options_.progress) options_.progress("timing tokens", i, timed);
      const int64_t before = std::ssize(made.steps) - 1;
      const int64_t next = i * (count - 1) / (timed - 1);
      feed_token(0, made.prompt_length + next);
      const TokenFigures exact = made.steps.back();
      made.steps.pop_back();
      for (int64_t k = before + 1; k < next; ++k) {
        made.steps.push_back(
            interpolated(made.steps[before], exact,
                         static_cast<double>(k - before) / static_cast<double>(next - before)));
      }
      made.steps.push_back(exact);
    }
  }

 private:
  Decoder& decoder_;
  const Options& options_;
  const std::optional<sim::Technology> technology_;
};

}  // namespace

void check_request(const GenerationRequest& request, int64_t context, int64_t vocabulary) {
  const Sampler checked(request.sampling);
  if (request.prompt.empty()) refuse("the prompt has no tokens");
  if (request.tokens < 1) refuse("--tokens is {}, but must be at least 1", request.tokens);
  if (request.tokens > kMostTokens || request.context() > kMostTokens) {
    refuse("a sequence has at most {} tokens", with_commas(kMostTokens));
  }
  if (request.context() > context) {
    refuse("a prompt of {} and {} more need a context of {}, and it is {}",
           counted(std::ssize(request.prompt), "token"), request.tokens, request.context(),
           context);
  }
  within("the prompt", [&] { check_ids(request.prompt, vocabulary); });
}

void check_rows(std::span<const Dims> rows, int64_t context, int64_t vocabulary) {
  for (size_t i = 0; i < rows.size(); ++i) {
    within(fmt::format("row {}", i), [&] {
      if (rows[i].size() < 2) refuse("it needs at least 2 tokens");
      if (std::ssize(rows[i]) - 1 > context) {
        refuse("its {} tokens need a context of {}, and it is {}", rows[i].size(),
               rows[i].size() - 1, context);
      }
      check_ids(rows[i], vocabulary);
    });
  }
}

Generation generate(Decoder& decoder, const GenerationRequest& request, const Options& options,
                    const std::optional<sim::Technology>& technology) {
  check_request(request, decoder.context, decoder.vocabulary);
  Sampler sampler(request.sampling);
  Driver driver(decoder, options, technology);
  Tensor scores = driver.feed_prompt(request.prompt, request.source);
  if (options.timing_only()) {
    driver.time_tokens(request.tokens - 1);
    return std::move(driver.made);
  }
  Generation& made = driver.made;
  while (true) {
    const Stopwatch stopwatch;
    const int64_t token = made.tokens.emplace_back(sampler.pick(scores.values<float>()));
    (made.token_seconds.empty() ? made.prompt_seconds : made.token_seconds.back()) +=
        stopwatch.seconds();
    if (request.on_token) request.on_token(token);
    if (std::ssize(made.tokens) == request.tokens ||
        std::ranges::count(request.stop_tokens, token) > 0) {
      return std::move(made);
    }
    scores = driver.feed_token(token, made.prompt_length + std::ssize(made.tokens) - 1);
  }
}

Generation score(Decoder& decoder, std::span<const Dims> rows, const Options& options) {
  if (options.timing_only()) refuse("--timing-only computes no values for --score");
  if (rows.empty()) refuse("there are no rows to score");
  check_rows(rows, decoder.context, decoder.vocabulary);
  int64_t all = 0;
  for (const Dims& row : rows) all += std::ssize(row) - 1;
  Driver driver(decoder, options, std::nullopt);
  double total = 0;
  int64_t done = 0;
  for (const Dims& row : rows) {
    for (int64_t i = 0; i + 1 < std::ssize(row); ++i) {
      if (options.progress) options.progress("scoring", done, all);
      const Tensor scores =
          i == 0 ? driver.feed_prompt({row.data(), 1}) : driver.feed_token(row[i], i);
      total += surprise(scores.values<float>(), row[i + 1]);
      ++done;
    }
  }
  driver.made.perplexity = std::exp(total / static_cast<double>(all));
  driver.made.scored_tokens = all;
  return std::move(driver.made);
}

std::string trace_of(const Generation& generation) {
  TimedRun all{{.hardware = generation.latest_runs.front().program.hardware}};
  for (const auto& [program, timeline] : generation.latest_runs) {
    isa::append_code(all.program, program);
    sim::append(all.timeline, timeline);
  }
  return sim::chrome_trace(all.program, all.timeline);
}

GenerationRates rates_of(const Generation& generation, const Decoder& decoder) {
  GenerationRates rates;
  if (!generation.prompt) {
    const std::vector<double>& seconds = generation.token_seconds;
    rates.time_to_first_token_ms = 1000 * generation.prompt_seconds;
    if (seconds.empty()) return rates;
    rates.tokens_per_second =
        static_cast<double>(seconds.size()) / std::accumulate(seconds.begin(), seconds.end(), 0.0);
    return rates;
  }
  const isa::Config& config = decoder.program()->hardware.config();
  rates.time_to_first_token_ms = latency_ms(config, generation.prompt->cycles, 0);
  if (generation.steps.empty()) return rates;
  const TokenFigures all = sum_of(generation.steps);
  const auto count = static_cast<double>(generation.steps.size());
  rates.tokens_per_second = 1000 * count / latency_ms(config, all.cycles, 0);
  rates.energy_mj_per_token = all.energy.total_mj() / count;
  return rates;
}

}  // namespace systola::runtime
