#include "compiler/precision/backward.h"

#include <algorithm>
#include <set>

#include "compiler/graph/interpreter.h"
#include "compiler/passes/autodiff/gradients.h"
#include "compiler/quantize/plan/constants.h"

namespace systola::precision {
namespace {

using namespace graph;
using quantize::Read;

std::optional<Tensor> gradient_of(const Node& node, int input, std::vector<Tensor> values,
                                  const Tensor& result, const Tensor& gradient) {
  values.push_back(result);
  values.push_back(gradient);
  Builder builder;
  std::vector<NodeId> ids;
  for (const Tensor& value : values) ids.push_back(builder.input("", value.type()));
  const std::optional<NodeId> found = passes::add_gradient(
      builder, node, input, {{ids.begin(), ids.end() - 2}, ids.end()[-2], ids.back(), true});
  if (!found) return std::nullopt;
  builder.output("", *found);
  return Interpreter(builder.graph()).run(values).front();
}

void accumulate(std::optional<Tensor>& total, const std::optional<Tensor>& term) {
  if (!term) return;
  if (!total) {
    total = term;
    return;
  }
  Tensor sum = Tensor::uninitialized(DType::f32, term->shape());
  std::ranges::transform(total->values<float>(), term->values<float>(), sum.values<float>().begin(),
                         std::plus<>());
  total = sum;
}

class Tape {
 public:
  Tape(const Graph& graph, std::span<const Tensor> inputs, int64_t span_bytes)
      : graph_(graph), constants_(graph), uses_(find_uses(graph)), values_(graph.size()) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      values_[graph.inputs[i].node] = inputs[i].cast(graph[graph.inputs[i].node].type.dtype);
    }
    int64_t bytes = 0;
    for (NodeId id = 0; id < graph.size(); ++id) {
      if (constants_.has(id)) continue;
      value(id);
      bytes += graph[id].type.size_bytes();
      if (bytes < span_bytes) continue;
      forget_until(id);
      bytes = 0;
    }
  }

  const Tensor& value(NodeId id) {
    if (constants_.has(id)) return constants_.value(id).get();
    if (values_[id]) return *values_[id];
    for (NodeId at = *std::prev(starts_.upper_bound(id)); at <= id; ++at) {
      if (!values_[at] && !constants_.has(at)) values_[at] = evaluate(graph_[at], inputs_of(at));
    }
    return *values_[id];
  }

  std::vector<Tensor> inputs_of(NodeId id) {
    std::vector<Tensor> all;
    for (const NodeId input : graph_[id].inputs) all.push_back(value(input));
    return all;
  }

  void drop(NodeId id) { values_[id].reset(); }

 private:
  // Ends a span, and keeps of it what later ones read.
  void forget_until(NodeId last) {
    for (NodeId id = *starts_.rbegin(); id <= last; ++id) {
      const std::vector<NodeId>& readers = uses_[id].readers;
      if (!graph_[id].is<Input>() && (readers.empty() || readers.back() <= last)) drop(id);
    }
    starts_.insert(last + 1);
  }

  const Graph& graph_;
  const quantize::Constants constants_;
  const std::vector<Uses> uses_;
  std::vector<std::optional<Tensor>> values_;
  std::set<NodeId> starts_{0};
};

}  // namespace

void backward(const Graph& graph, std::span<const Tensor> inputs,
              std::span<const std::optional<Tensor>> seeds, std::span<const Read> reads,
              const std::function<void(const Visit&)>& visit, int64_t span_bytes) {
  const std::set<Read> wanted(reads.begin(), reads.end());
  const std::vector<bool> varying = find_varying(graph);
  std::vector<bool> is_after(graph.size());
  for (const Read& read : reads) is_after[read.reader] = true;
  for (NodeId id = 0; id < graph.size(); ++id) {
    for (const NodeId input : graph[id].inputs) is_after[id] = is_after[id] || is_after[input];
  }

  Tape tape(graph, inputs, span_bytes);
  std::vector<std::optional<Tensor>> gradients(graph.size());
  for (size_t i = 0; i < seeds.size(); ++i) accumulate(gradients[graph.outputs[i].node], seeds[i]);
  for (NodeId id = graph.size() - 1; id >= 0; tape.drop(id--)) {
    const Node& node = graph[id];
    const std::optional<Tensor> gradient = std::exchange(gradients[id], std::nullopt);
    if (!is_after[id] || node.is<Input>()) continue;
    const Tensor result = tape.value(id);
    const std::vector<Tensor> operands = tape.inputs_of(id);
    std::vector<std::optional<Tensor>> own(operands.size());
    for (int i = 0; gradient && i < std::ssize(operands); ++i) {
      const NodeId input = node.inputs[i];
      // That of constant weights would be as large as they are.
      const bool is_wanted = wanted.contains({id, i}) && (varying[input] || i == 0);
      if (!is_after[input] && !is_wanted) continue;
      own[i] = gradient_of(node, i, operands, result, *gradient);
      if (is_after[input]) accumulate(gradients[input], own[i]);
    }
    visit({id, operands, result, gradient, own});
  }
}

}  // namespace systola::precision
