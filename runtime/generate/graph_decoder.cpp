// A decoder as two graphs, of a chunk and of one token, whose caches are inputs that they change.
#include <cstring>

#include "compiler/decoder/entries.h"
#include "compiler/decoder/source.h"
#include "runtime/compile.h"
#include "runtime/generate/decoder.h"

namespace systola::runtime {
namespace {

class GraphDecoder : public Decoder {
 public:
  GraphDecoder(const graph::Graph& graph, int64_t tokens, const Options& options) {
    context = decoder::context_of(graph);
    chunk = tokens;
    vocabulary = graph[graph.outputs.front().node].type.shape.back();
    auto [of_source, of_tokens] = decoder::part_source(graph);
    if (of_source) open_source(std::move(*of_source), options);
    step_ = open(of_tokens, 1, options);
    if (chunk > 1) prompt_ = open(of_tokens, chunk, options);
  }

  std::optional<TimedRun> read_source(std::span<const Tensor> given) override {
    if (latest_ != nullptr) latest_->device->write_back(state_);
    Sample inputs(given.begin(), given.end());
    std::ranges::copy_n(state_.begin(), source_states_, std::back_inserter(inputs));
    std::ranges::copy(source_.device->run(inputs, {}).outputs, state_.begin());
    return std::nullopt;
  }

  Fed feed(const Feed& feed) override {
    Compiled& own = feed.tokens.size() == 1 ? step_ : prompt_;
    if (latest_ != nullptr && (latest_ != &own || feed.position == 0)) {
      latest_->device->write_back(state_);
    }
    // A mask cannot hide a NaN that an earlier sequence has left.
    if (feed.position == 0 && latest_ != nullptr) {
      for (Tensor& cache : std::span(state_).subspan(source_states_))
        std::memset(cache.data(), 0, cache.size_bytes());
    }
    latest_ = &own;
    std::vector<Tensor> inputs = entry_inputs(feed, &own == &step_ ? 1 : chunk, context);
    inputs.insert(inputs.end(), state_.begin(), state_.end());
    return {own.device->run(inputs, {}).outputs.front()};
  }

 private:
  struct Compiled {
    std::unique_ptr<Backend> backend;
    std::unique_ptr<Device> device;
  };

  void open_source(graph::Graph graph, const Options& options) {
    source = TensorType{graph.inputs.front().dtype, graph[graph.inputs.front().node].type.shape};
    for (const graph::Port& port : graph.outputs)
      state_.emplace_back(port.dtype, graph[port.node].type.shape);
    source_states_ = std::ssize(state_);
    source_.backend = find_compiler(options)({std::move(graph)});
    source_.device = source_.backend->open(options.device(), {});
  }

  Compiled open(const graph::Graph& graph, int64_t tokens, const Options& options) {
    const graph::Graph entry = decoder::entry_for(graph, tokens).graph;
    PlacedGraph model{decoder::with_state_inputs(entry)};
    for (size_t i = entry.inputs.size() + state_.size() - source_states_;
         i < model.graph.inputs.size(); ++i) {
      const TensorType& type = model.graph[model.graph.inputs[i].node].type;
      state_.emplace_back(type.dtype, type.shape);
    }
    Compiled made{find_compiler(options)(std::move(model))};
    made.device = made.backend->open(options.device(), {.state_inputs = state_.size()});
    return made;
  }

  std::vector<Tensor> state_;  // what is kept of a source, and then the caches
  int64_t source_states_ = 0;
  Compiled source_;
  Compiled step_;
  Compiled prompt_;
  Compiled* latest_ = nullptr;
};

}  // namespace

std::unique_ptr<Decoder> open_graph_decoder(const graph::Graph& graph, int64_t chunk,
                                            const Options& options) {
  return std::make_unique<GraphDecoder>(graph, chunk, options);
}

std::vector<Tensor> entry_inputs(const Feed& feed, int64_t tokens, int64_t context) {
  // The rows that are not filled repeat the last token, which nothing reads.
  const int64_t last = std::ssize(feed.tokens) - 1;
  std::vector<int32_t> ids;
  std::vector<int32_t> positions;
  for (int64_t i = 0; i < tokens; ++i) {
    ids.push_back(static_cast<int32_t>(feed.tokens[std::min(i, last)]));
    positions.push_back(static_cast<int32_t>(std::min(feed.position + i, context - 1)));
  }
  std::vector<Tensor> inputs{Tensor::of({tokens}, ids), Tensor::of({tokens}, positions)};
  if (tokens > 1) inputs.push_back(Tensor::filled(DType::i32, {1}, static_cast<double>(last)));
  return inputs;
}

}  // namespace systola::runtime
