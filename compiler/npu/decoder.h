// A decoder as one program: an entry point for a prompt's chunks and one for each later token, over
// one copy of the weights and of the cache.
#pragma once

#include "compiler/npu/compile.h"
#include "isa/program/invocation.h"

namespace systola::npu {

constexpr const char* kPromptEntry = "prompt";
constexpr const char* kStepEntry = "step";
// Of an encoder-decoder. It runs before the prompt.
constexpr const char* kSourceEntry = "source";

// The program's arguments, by register.
enum DecoderArgument : uint8_t {
  kPositionArgument,  // of the first token
  kTokensArgument,    // how many there are
  kLengthArgument,    // the sum of those
  kScoresArgument,    // 0 for a chunk whose scores nobody wants
};
inline constexpr std::array kDecoderArguments{"position", "tokens", "length", "scores"};

// `graph` is a quantised decoder. `chunk` is at least 2, and at most its context.
isa::Program compile_decoder(const graph::Graph& graph, int64_t chunk,
                             const isa::Hardware& hardware, const CompileOptions& options = {});

// One token takes the step, whose scores are always wanted.
isa::Invocation decoder_invocation(int64_t position, int64_t tokens, bool wants_scores);

// What that compiles, in the order of its entry points.
std::vector<graph::Graph> entry_graphs(const graph::Graph& graph, int64_t chunk);

}  // namespace systola::npu
