// Takes a language model, or its program, to a decoder on a device.
#pragma once

#include "runtime/figures/weight_loss.h"
#include "runtime/generate/generation.h"
#include "runtime/inputs/token_rows.h"
#include "runtime/source.h"
#include "runtime/stages/stages.h"

namespace systola::runtime {

// What is known beforehand of a decoder's use.
struct DecoderUse {
  std::optional<int64_t> context;  // by default, what the others need
  std::optional<GenerationRequest> request;
  std::vector<Dims> scored_rows;
  std::vector<Dims> calibration_rows;  // in place of the options' file
  bool is_first_of_many = false;       // later prompts may have any length
};

// All the work that no hardware changes. The graph is optimised, and quantised if the device needs
// that. What is wrong with `use` is refused before any weight is read.
PlacedGraph prepare_decoder(const Source& source, const DecoderUse& use, const Options& options);

// What `compile --context` writes.
struct DecoderProgram {
  isa::Program program;
  std::optional<Precision> precision;
};
DecoderProgram compile_decoder(const Source& source, const DecoderUse& use, const Options& options);

// The one tensor of `--input`, if any, as float32.
std::optional<Tensor> given_source(const Options& options);
// The given one, or else what the use needs.
int64_t context_for(const DecoderUse& use);

struct OpenDecoder {
  std::unique_ptr<Decoder> decoder;
  std::optional<Precision> precision;
  std::optional<WeightLoss> weight_loss;
  double compile_seconds = 0;
};
OpenDecoder open_decoder(const Source& source, const DecoderUse& use, const Options& options);

}  // namespace systola::runtime
