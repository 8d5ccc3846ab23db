// systola generate
#include <cstdio>

#include "cli/commands/commands.h"
#include "cli/print/generation_summary.h"
#include "cli/print/terminal.h"
#include "cli/tokenizer.h"
#include "core/io/files.h"
#include "core/io/json_text.h"
#include "explore/report/generation_page.h"
#include "runtime/figures/figures_json.h"
#include "runtime/generate/prepare.h"
#include "runtime/run.h"

namespace systola::cli {
namespace {

void check_generate_arguments(const Arguments& arguments, const runtime::GivenOptions& options) {
  const GenerateArguments& own = arguments.generate;
  const std::array given{own.prompt.has_value(), own.prompt_ids.has_value(),
                         own.prompt_length.has_value(), own.score.has_value()};
  if (std::ranges::count(given, true) != 1) {
    refuse("give one of --prompt, --prompt-ids, --prompt-length and --score");
  }
  if (own.prompt_length && !options.run.timing_only) {
    refuse("--prompt-length needs --timing-only: it gives no tokens");
  }
  if (own.score && options.run.timing_only) refuse("--timing-only computes no values for --score");
  if (own.score && !options.inputs.files.empty()) refuse("--score takes no --input");
  if (own.score && own.tokens) refuse("--score generates nothing, so it takes no --tokens");
  if ((own.sampling.temperature || own.sampling.top_k) && (own.score || options.run.timing_only)) {
    refuse("--temperature and --top-k do nothing with {}", own.score ? "--score" : "--timing-only");
  }
  if (arguments.trace) runtime::require_cycles(options.device, "--trace");
  if (arguments.report) runtime::require_cycles(options.device, "--report");
  if (options.run.waves && options.device != runtime::DeviceKind::rtl) {
    refuse("--waves needs --on rtl");
  }
}

Dims read_prompt(const std::filesystem::path& file) {
  const std::vector<Dims> rows = runtime::read_token_rows(file);
  if (rows.size() > 1)
    refuse("{}: it has {} rows, and a prompt is one", file.string(), rows.size());
  return rows.front();
}

}  // namespace

void generate(const Arguments& arguments) {
  const GenerateArguments& own = arguments.generate;
  runtime::GivenOptions given = arguments.options;
  given.device = arguments.device.value_or(given.device);
  check_generate_arguments(arguments, given);
  const runtime::Options options = resolve(given, runtime::given_program(arguments.file));
  runtime::technology_of(options);

  runtime::DecoderUse use{arguments.context};
  std::optional<Tokenizer> tokenizer;
  std::string text;
  if (own.score) {
    use.scored_rows = runtime::read_token_rows(*own.score);
  } else {
    runtime::GenerationRequest& request = use.request.emplace();
    if (own.prompt) tokenizer.emplace(arguments.file, *own.prompt);
    request.prompt = tokenizer        ? tokenizer->ids
                     : own.prompt_ids ? read_prompt(*own.prompt_ids)
                                      : Dims(*own.prompt_length);
    request.tokens = own.tokens.value_or(request.tokens);
    request.sampling = own.sampling;
    request.source = given_source(options);
    if (tokenizer) request.stop_tokens = tokenizer->ends;
    request.on_token = [&, is_first = true](int64_t token) mutable {
      const std::string piece =
          tokenizer ? tokenizer->follow(token) : fmt::format("{}{}", is_first ? "" : " ", token);
      if (std::exchange(is_first, false)) options.progress("reading the prompt", 1, 1);
      text += piece;
      std::string shown = printable(piece);
      for (size_t i = 0; i < piece.size(); ++i) shown[i] = piece[i] == '\t' ? '\t' : shown[i];
      fmt::print("{}", shown);
      std::fflush(stdout);
    };
  }

  const runtime::OpenDecoder open =
      open_decoder(runtime::Source::load(arguments.file), use, options);
  const runtime::Generation made = use.request ? generate(*open.decoder, *use.request, options)
                                               : score(*open.decoder, use.scored_rows, options);
  if (!made.tokens.empty()) fmt::print("\n\n");
  if (arguments.json) {
    runtime::Json json = generation_json(open, made, options);
    if (tokenizer && !options.timing_only()) json["text"] = text;
    write_file(*arguments.json, json_text(json));
  }
  if (arguments.trace) write_file(*arguments.trace, trace_of(made));
  if (arguments.report) {
    write_file(*arguments.report,
               explore::generation_report(arguments.file.filename().string(), open, made, options));
  }
  print_generation(open, made, options);
}

}  // namespace systola::cli
