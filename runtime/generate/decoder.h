// A language model on a device: it takes the next few tokens of one sequence, and keeps their keys
// and values.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "isa/program/program.h"
#include "runtime/options.h"
#include "simulator/timeline.h"

namespace systola::runtime {

// The most tokens of a prompt that go through the weights together.
constexpr int64_t kPromptChunk = 128;
// Of a sequence: what an argument register holds.
constexpr int kMostTokens = (1 << 20) - 1;

// One start of the NPU.
struct TimedRun {
  isa::Program program;  // specialised
  sim::Timeline timeline;
};

struct Feed {
  std::span<const int64_t> tokens;  // from 1 to a chunk
  int64_t position = 0;             // of the first; 0 begins a new sequence
  bool wants_scores = true;
};

struct Fed {
  Tensor scores;  // float32, of the token after the last; none for timing only
  std::optional<TimedRun> run;
};

class Decoder {
 public:
  virtual ~Decoder() = default;

  int64_t context = 0;
  int64_t chunk = 1;
  int64_t vocabulary = 0;
  std::optional<TensorType> source;  // of an encoder-decoder

  // Before a sequence of such a model. Timing needs no tensor.
  virtual std::optional<TimedRun> read_source(std::span<const Tensor> given) = 0;
  virtual Fed feed(const Feed& feed) = 0;
  // Null but on the NPU's devices.
  virtual const isa::Program* program() const { return nullptr; }
};

// `graph` is a quantised decoder. With an origin so far, the program can later take new weights.
isa::Program compile_decoder_program(graph::Graph graph, const isa::Hardware& hardware,
                                     const Options& options, Origin* origin = nullptr);
// Whether it has the entry points, arguments and ports of such a program.
bool is_decoder_program(const isa::Program& program);
// The program has passed `isa::check`.
std::unique_ptr<Decoder> open_npu_decoder(isa::Program program, const Options& options);

// On the reference, the CPU or the GPU, which compute all of a chunk however little of it is
// filled.
std::unique_ptr<Decoder> open_graph_decoder(const graph::Graph& graph, int64_t chunk,
                                            const Options& options);

// The inputs that every device takes for a feed: those of `decoder::entry_for` so many tokens.
std::vector<Tensor> entry_inputs(const Feed& feed, int64_t tokens, int64_t context);

}  // namespace systola::runtime
