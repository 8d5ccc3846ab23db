// Imports a decoder-only language model in the form that Systola runs it.
//
// The file is imported for one whole sequence with an empty past, which every exporter writes
// alike: masks, angles and position embeddings are then constants, and each cache is a Concat of
// nothing with the new rows. That graph is then cut down to a few tokens at any position.
#pragma once

#include "compiler/graph/graph.h"
#include "compiler/onnx/import.h"

namespace systola::decoder {

// The inputs of every decoder's graph, and then its output: [tokens], [tokens] and
// [tokens][vocabulary]. The positions follow one another.
constexpr const char* kTokens = "tokens";
constexpr const char* kPositions = "positions";
constexpr const char* kScores = "scores";
// The decoder of an encoder-decoder has a third input: what the encoder has made.
constexpr const char* kSource = "source";

// That input of the model, if it has one.
std::optional<onnx_import::ValueInfo> source_input(const onnx_import::OnnxModel& model);

// Whether it has an input of token ids, and others that could be a cache.
bool resembles_decoder(const onnx_import::OnnxModel& model);

// A graph that takes `tokens` at a time, with Caches that have room for `context`, which is at
// least 2. `options.shapes` has that of any source. Refuses any other kind of model with the
// reason.
graph::Graph import_decoder(const onnx_import::OnnxModel& model, onnx_import::ImportOptions options,
                            int64_t tokens, int64_t context);

}  // namespace systola::decoder
