// The API's generators: when a language model is compiled, and what a call gives back.
#include <atomic>
#include <mutex>
#include <thread>

#include "runtime/api/binding.h"
#include "runtime/api/internals.h"
#include "runtime/api/option_files.h"
#include "runtime/generate/prepare.h"
#include "runtime/workload.h"

namespace systola::api {
namespace {

v1::Generation public_generation(const runtime::Generation& made, const runtime::Decoder& decoder,
                                 runtime::DeviceKind device) {
  v1::Generation own{.tokens = made.tokens, .perplexity = made.perplexity};
  if (made.prompt) own.prefill_cycles = made.prompt->cycles;
  for (const runtime::TokenFigures& step : made.steps) {
    if (step.is_interpolated) own.interpolated.push_back(own.token_cycles.size());
    own.token_cycles.push_back(step.cycles);
  }
  if (!runtime::has_rates(device)) return own;
  const runtime::GenerationRates rates = rates_of(made, decoder);
  own.time_to_first_token_ms = rates.time_to_first_token_ms;
  own.tokens_per_second = rates.tokens_per_second;
  own.energy_mj_per_token = rates.energy_mj_per_token;
  return own;
}

class LazyDecoder {
 public:
  LazyDecoder(std::shared_ptr<const runtime::Source> source, const v1::SessionOptions& options)
      : source_(std::move(source)),
        given_(bind_decoder_options(options, *source_)),
        option_files_(given_),
        options_(resolve(given_, given_program(*source_))),
        fixed_{.context = options.context,
               .calibration_rows = options.calibration_tokens,
               .is_first_of_many = options.context.has_value()} {
    context_for(fixed_);
    check_target(options_);
  }

  v1::Generation run(std::optional<runtime::GenerationRequest> request, std::vector<Dims> rows,
                     const GenerationObserver& observer) {
    if (user_ == std::this_thread::get_id()) refuse("a generator's callback cannot call it");
    const std::lock_guard turn(mutex_);
    user_ = std::this_thread::get_id();
    const std::shared_ptr<void> leaving(nullptr, [this](void*) { user_ = std::thread::id(); });

    runtime::DecoderUse use = fixed_;
    use.request = std::move(request);
    use.scored_rows = std::move(rows);
    if (!open_.decoder ||
        (source_->model() != nullptr && open_.decoder->context != context_for(use))) {
      option_files_.refuse_changes(given_);
      open_ = {};
      open_ = open_decoder(*source_, use, options_);
      release_free_memory();
    }
    const runtime::Generation made = use.request ? generate(*open_.decoder, *use.request, options_)
                                                 : score(*open_.decoder, use.scored_rows, options_);
    if (observer) observer(open_, made, options_);
    return public_generation(made, *open_.decoder, options_.device());
  }

 private:
  const std::shared_ptr<const runtime::Source> source_;
  const runtime::GivenOptions given_;
  const OptionFiles option_files_;
  const runtime::Options options_;
  const runtime::DecoderUse fixed_;
  std::mutex mutex_;
  std::atomic<std::thread::id> user_;
  runtime::OpenDecoder open_;
};

}  // namespace
}  // namespace systola::api

namespace systola_v1 {

using systola::api::GenerationObserver;
using systola::api::guarded;

struct Generator::State {
  systola::api::LazyDecoder decoder;
};

Generator::Generator(const Model& model, const SessionOptions& options)
    : state_(guarded([&] { return new State{{Internals::of(model).source, options}}; })) {}

Generation Generator::generate(const Tokens& prompt, const GenerateOptions& options) const {
  return Internals::generate(*this, prompt, options, {});
}

Generation Generator::score(const std::vector<Tokens>& rows) const {
  return Internals::score(*this, rows, {});
}

Generation Internals::generate(const Generator& generator, const Tokens& prompt,
                               const GenerateOptions& options, const GenerationObserver& observer) {
  systola::runtime::GenerationRequest request{prompt,
                                              options.tokens,
                                              options.stop_tokens,
                                              {options.temperature, options.top_k, options.seed},
                                              options.on_token};
  if (options.source) request.source = Internals::of(*options.source).cast(systola::DType::f32);
  return guarded([&] { return generator.state_->decoder.run(request, {}, observer); });
}

Generation Internals::score(const Generator& generator, const std::vector<Tokens>& rows,
                            const GenerationObserver& observer) {
  if (rows.empty()) throw InputError("there are no rows to score");
  return guarded([&] { return generator.state_->decoder.run(std::nullopt, rows, observer); });
}

}  // namespace systola_v1
