// Common subexpressions: nodes with one signature are computed once.
#include <array>
#include <bit>
#include <string>
#include <unordered_map>

#include "compiler/passes/analysis/queries.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace systola::passes {

using namespace graph;

namespace {

// Bytes that are equal just for nodes that must have the same value.
class Signature {
 public:
  Signature(const Node& node, const std::vector<NodeId>& inputs) : node_(node) {
    put(node.op.index(), node.type.dtype, node.type.shape, inputs);
    std::visit(*this, node.op);
  }

  std::string take() { return std::move(bytes_); }

  void operator()(const Input&) { put(&node_); }

  void operator()(const Constant& op) {
    const Tensor* known = node_.type.count() == 1 ? known_scalar(node_) : known_indices(node_);
    put(known != nullptr);
    if (known == nullptr) return put(op.value.identity());
    bytes_.append(reinterpret_cast<const char*>(known->data()), known->size_bytes());
  }

  void operator()(const Map& op) {
    put(op.role, op.of_nibbles, op.lanes.has_value());
    if (op.lanes) put(op.lanes->input_zero_points, op.lanes->output_zero_point, op.lanes->stops);
    for (const ExprStep& step : flatten(op.expr)) {
      const Expr& part = step.expr;
      put(part.op(), part.type(), step.args);
      if (part.op() == ScalarOp::input) put(part.input_index());
      if (part.is_constant()) put(part.value());
      if (part.is_constant() && !is_float(part.type())) put(part.integer_value());
    }
  }

  void operator()(const View& op) {
    put(op.layout.offset);
    for (int axis = 0; axis < node_.type.rank(); ++axis) {
      if (op.layout.shape[axis] != 1) put(op.layout.strides[axis]);
    }
  }

  void operator()(const Reduce& op) {
    put(op.op, op.window);
    if (op.lanes) put(op.lanes->zero_point);
  }

  void operator()(const Pad& op) { put(op.before, op.value); }
  void operator()(const Concat& op) { put(op.axis); }
  void operator()(const MatMul& op) { put(op.data_zero_point, op.weight_zero_point); }
  void operator()(const Conv& op) {
    put(op.data_zero_point, op.weight_zero_point, op.window, op.groups);
  }
  void operator()(const Gather& op) { put(op.axis); }
  void operator()(const Scatter& op) { put(op.combine ? static_cast<int>(*op.combine) : -1); }
  void operator()(const Scan& op) { put(op.op, op.axis); }
  void operator()(const Cache& op) { put(op.axis); }
  void operator()(const Suppress& op) { put(op.centred); }
  void operator()(const Sort& op) { put(op.axis, op.descending); }

 private:
  template <class... Values>
  void put(const Values&... values) {
    (append(values), ...);
  }

  template <class T>
  void append(const T& value) {
    static_assert(std::has_unique_object_representations_v<T> || std::is_arithmetic_v<T>);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer is a key by its own bits
    const auto bytes = std::bit_cast<std::array<char, sizeof(T)>>(value);
    bytes_.append(bytes.begin(), bytes.end());
  }

  template <class T>
  void append(const std::vector<T>& values) {
    append(values.size());
    for (const T& value : values) append(value);
  }

  const Node& node_;
  std::string bytes_;
};

}  // namespace

Graph merge_duplicates(const Graph& graph) {
  std::unordered_map<std::string, NodeId> first_with;
  std::vector<NodeId> first(graph.nodes.size());
  std::vector<std::vector<NodeId>> equals(graph.nodes.size());
  for (NodeId id = 0; id < graph.size(); ++id) {
    std::vector<NodeId> inputs = graph[id].inputs;
    for (NodeId& input : inputs) input = first[input];
    first[id] = first_with.try_emplace(Signature(graph[id], inputs).take(), id).first->second;
    equals[first[id]].push_back(id);
  }
  return rewrite(graph, [&](Rewriter& out, NodeId old) -> std::optional<NodeId> {
    if (first[old] != old) return out.mapped(first[old]);
    if (equals[old].size() == 1) return std::nullopt;
    out.merge_origins(equals[old]);
    return out.add(graph[old].op, out.mapped_inputs(old), graph[old].type);
  });
}

}  // namespace systola::passes
