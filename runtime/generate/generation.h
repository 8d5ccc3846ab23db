// Generates tokens with a decoder, scores given ones, or only times them.
#pragma once

#include <algorithm>
#include <functional>

#include "runtime/generate/sampler.h"
#include "runtime/generate/token_figures.h"

namespace systola::runtime {

constexpr int kUsualTokens = 32;

struct GenerationRequest {
  Dims prompt;  // for timing only, any ids
  int64_t tokens = kUsualTokens;
  Dims stop_tokens;  // the first of these is the last token
  SamplingOptions sampling;
  std::function<void(int64_t)> on_token;  // may be empty
  std::optional<Tensor> source;           // for an encoder-decoder, the encoder's output

  // The last token is never fed.
  int64_t context() const {
    return std::ssize(prompt) + std::clamp<int64_t>(tokens, 1, kMostTokens) - 1;
  }
};

struct Generation {
  int64_t prompt_length = 0;
  Dims tokens;  // none for timing only
  std::optional<double> perplexity;
  int64_t scored_tokens = 0;

  // From the start to the first token, and then for each further one, as measured.
  double prompt_seconds = 0;
  std::vector<double> token_seconds;
  // The same from a device that counts cycles.
  std::optional<TokenFigures> prompt;
  std::vector<TokenFigures> steps;
  // The prompt's last run, and the last token's.
  std::vector<TimedRun> latest_runs;
};

// Refuses an empty prompt, one that does not fit with the tokens, and an id outside the vocabulary.
void check_request(const GenerationRequest& request, int64_t context, int64_t vocabulary);
void check_rows(std::span<const Dims> rows, int64_t context, int64_t vocabulary);

// `technology` replaces that of the options.
Generation generate(Decoder& decoder, const GenerationRequest& request, const Options& options,
                    const std::optional<sim::Technology>& technology = {});
// Feeds each row a token at a time. The figures are those of the last row.
Generation score(Decoder& decoder, std::span<const Dims> rows, const Options& options);

// A Chrome trace of the latest runs, end to end. The device counts cycles.
std::string trace_of(const Generation& generation);

// The other devices' times are only those of a simulator.
inline bool has_rates(DeviceKind kind) {
  return counts_cycles(kind) || kind == DeviceKind::cpu || has_gpu_times(kind);
}

// At the hardware's clock if it has cycles, and else as measured. The last two need a second token.
struct GenerationRates {
  double time_to_first_token_ms = 0;
  std::optional<double> tokens_per_second;
  std::optional<double> energy_mj_per_token;
};
GenerationRates rates_of(const Generation& generation, const Decoder& decoder);

}  // namespace systola::runtime
