// RNN, GRU and LSTM, unrolled over the sequence.
#include <algorithm>

#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

constexpr int64_t kMaxUnrolledSteps = 1 << 14;

// One direction of a layer. Matrices and vectors hold all gates side by side.
struct Cell {
  int64_t hidden = 0;
  NodeId recurrence = 0;  // [hidden, gates * hidden]
  std::optional<NodeId> recurrence_bias;
  std::optional<NodeId> peepholes;
  std::vector<std::string> activations;
};

// From the states before a step and the input's share of the gates, the states after it.
using Step = Nodes (*)(Context& c, const Cell& cell, NodeId from_input, const Nodes& states);

struct Kind {
  Step step;
  int gates;
  int states;
  std::vector<std::string> activations;
};

Expr activate(const std::string& name, const Expr& x) {
  if (name == "Sigmoid") return sigmoid(x);
  if (name == "Tanh") return tanh(x);
  if (name == "Relu") return max(x, 0);
  if (name == "Softsign") return x / (abs(x) + 1);
  unsupported("the activation '{}' is not supported, only Sigmoid, Tanh, Relu and Softsign", name);
}

NodeId gate(Context& c, const Cell& cell, int activation, NodeId x) {
  const auto formula = [&](const Expr& v) {
    const Expr clipped = c.has("clip") ? clamp(v, -c.real("clip"), c.real("clip")) : v;
    return activate(cell.activations[activation], clipped);
  };
  return c.apply(formula, x);
}

// `count` gates of the last axis, from `first`.
NodeId gates(Context& c, const Cell& cell, NodeId x, int first, int count = 1) {
  return c.slice(x, c.rank(x) - 1, first * cell.hidden, count * cell.hidden);
}

NodeId recur(Context& c, const Cell& cell, NodeId state, int first, int count) {
  std::optional<NodeId> bias = cell.recurrence_bias;
  if (bias) bias = gates(c, cell, *bias, first, count);
  return c.matmul(state, gates(c, cell, cell.recurrence, first, count), bias);
}

NodeId add(Context& c, NodeId a, NodeId b) {
  return c.binary(ScalarOp::add, a, b);
}

NodeId multiply(Context& c, NodeId a, NodeId b) {
  return c.binary(ScalarOp::mul, a, b);
}

Nodes rnn_step(Context& c, const Cell& cell, NodeId from_input, const Nodes& states) {
  return {gate(c, cell, 0, add(c, from_input, recur(c, cell, states[0], 0, 1)))};
}

Nodes gru_step(Context& c, const Cell& cell, NodeId from_input, const Nodes& states) {
  const NodeId h = states[0];
  const NodeId both =
      gate(c, cell, 0, add(c, gates(c, cell, from_input, 0, 2), recur(c, cell, h, 0, 2)));
  const NodeId reset = gates(c, cell, both, 1);
  const NodeId from_state = c.flag("linear_before_reset")
                                ? multiply(c, reset, recur(c, cell, h, 2, 1))
                                : recur(c, cell, multiply(c, reset, h), 2, 1);
  const NodeId candidate = gate(c, cell, 1, add(c, gates(c, cell, from_input, 2), from_state));
  const auto blend = [](const Expr& update, const Expr& fresh, const Expr& old) {
    return (1 - update) * fresh + update * old;
  };
  return {c.apply(blend, gates(c, cell, both, 0), candidate, h)};
}

// The gates come in the order input, output, forget, cell.
Nodes lstm_step(Context& c, const Cell& cell, NodeId from_input, const Nodes& states) {
  if (c.flag("input_forget")) unsupported("input_forget is not supported");
  const NodeId sums = add(c, from_input, recur(c, cell, states[0], 0, 4));
  const auto peeping_gate = [&](int i, NodeId memory) {
    NodeId sum = gates(c, cell, sums, i);
    if (cell.peepholes) sum = add(c, sum, multiply(c, gates(c, cell, *cell.peepholes, i), memory));
    return gate(c, cell, 0, sum);
  };
  const NodeId kept = multiply(c, peeping_gate(2, states[1]), states[1]);
  const NodeId candidate = gate(c, cell, 1, gates(c, cell, sums, 3));
  const NodeId memory = add(c, kept, multiply(c, peeping_gate(0, states[1]), candidate));
  const auto output = [&](const Expr& open, const Expr& v) {
    return open * activate(cell.activations[2], v);
  };
  return {c.apply(output, peeping_gate(1, memory), memory), memory};
}

// A layer's operands, in the layout [steps, batch, ...].
struct Layer {
  Kind kind;
  NodeId x = 0;
  int64_t directions = 1;
  int64_t hidden = 0;

  // One direction's part of input `i`, if it is given.
  std::optional<NodeId> part(Context& c, int i, int64_t direction, const Dims& shape) const {
    if (!c.has_arg(i)) return std::nullopt;
    return select_index(c, c.arg_of_shape(i, joined({{directions}, shape})), 0, direction);
  }
};

Cell read_cell(Context& c, const Layer& layer, int64_t direction) {
  const int64_t width = layer.kind.gates * layer.hidden;
  Cell cell{.hidden = layer.hidden, .activations = layer.kind.activations};
  cell.recurrence = c.transpose(*layer.part(c, 2, direction, {width, layer.hidden}), {1, 0});
  if (const auto biases = layer.part(c, 3, direction, {2 * width})) {
    cell.recurrence_bias = c.slice(*biases, 0, width, width);
  }
  cell.peepholes = layer.part(c, 7, direction, {3 * layer.hidden});
  if (c.has("activations")) {
    const std::vector<std::string> given = c.texts("activations");
    const int64_t count = std::ssize(cell.activations);
    if (std::ssize(given) < count * layer.directions) refuse("it has too few activations");
    std::copy_n(given.begin() + direction * count, count, cell.activations.begin());
  }
  return cell;
}

// The input's share of every step's gates is one product.
NodeId input_gates(Context& c, const Layer& layer, int64_t direction) {
  const int64_t width = layer.kind.gates * layer.hidden;
  const NodeId weights = *layer.part(c, 1, direction, {width, c.dim(layer.x, 2)});
  std::optional<NodeId> bias = layer.part(c, 3, direction, {2 * width});
  if (bias) bias = c.slice(*bias, 0, 0, width);
  return c.matmul(layer.x, c.transpose(weights, {1, 0}), bias);
}

NodeId initial_state(Context& c, const Layer& layer, int i, int64_t direction) {
  const int64_t batch = c.dim(layer.x, 1);
  if (!c.has_arg(i)) return c.filled({batch, layer.hidden}, 0, c.dtype(layer.x));
  if (!c.flag("layout")) return *layer.part(c, i, direction, {batch, layer.hidden});
  return select_index(c, c.arg_of_shape(i, {batch, layer.directions, layer.hidden}), 1, direction);
}

// `fresh` for the sequences that reach this step, `ended` for the others.
NodeId while_running(Context& c, int64_t step, NodeId fresh, NodeId ended) {
  const auto formula = [&](const Expr& length, const Expr& a, const Expr& b) {
    return select(less(static_cast<double>(step), length), a, b);
  };
  return c.apply(formula, c.along(c.arg_of_shape(4, {c.dim(fresh, 0)}), 0, 2), fresh, ended);
}

// The outputs [steps, batch, hidden], then each final state [batch, hidden].
Nodes unroll(Context& c, const Layer& layer, int64_t direction, bool backwards) {
  const Cell cell = read_cell(c, layer, direction);
  const NodeId from_input = input_gates(c, layer, direction);
  Nodes states;
  for (int i = 0; i < layer.kind.states; ++i) {
    states.push_back(initial_state(c, layer, 5 + i, direction));
  }
  const int64_t steps = c.dim(layer.x, 0);
  Nodes outputs(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t step = backwards ? steps - 1 - i : i;
    Nodes next = layer.kind.step(c, cell, select_index(c, from_input, 0, step), states);
    NodeId output = next[0];
    if (c.has_arg(4)) {
      output = while_running(c, step, output, c.scalar(0, c.dtype(output)));
      for (size_t s = 0; s < next.size(); ++s) next[s] = while_running(c, step, next[s], states[s]);
    }
    outputs[step] = insert_axis(c, output, 0);
    states = next;
  }
  states.insert(states.begin(), c.concat(outputs, 0));
  return states;
}

Nodes recurrent_layer(Context& c, const Kind& kind) {
  const std::string_view way = c.choice("direction", {"forward", "reverse", "bidirectional"});
  const bool batch_first = c.flag("layout");
  const NodeId x = c.arg_of_rank(0, 3, 3);
  c.require_float(x);
  c.require_float(c.arg(1));
  const Layer layer{kind, batch_first ? move_axis(c, x, 0, 1) : x, way == "bidirectional" ? 2 : 1,
                    c.positive("hidden_size", c.dim(c.arg_of_rank(2, 3, 3), 2))};
  if (c.dim(layer.x, 0) == 0) unsupported("a sequence of no steps is not supported");
  if (c.dim(layer.x, 0) > kMaxUnrolledSteps) {
    unsupported("{} steps are too many to unroll; the limit is {}", c.dim(layer.x, 0),
                kMaxUnrolledSteps);
  }
  std::vector<Nodes> runs{unroll(c, layer, 0, way == "reverse")};
  if (layer.directions == 2) runs.push_back(unroll(c, layer, 1, true));
  Nodes outputs;
  for (int i = 0; i <= kind.states; ++i) {
    const int axis = i == 0 ? 1 : 0;  // of the directions, just before the batch
    Nodes parts;
    for (const Nodes& run : runs) parts.push_back(insert_axis(c, run[i], axis));
    const NodeId all = c.concat(parts, axis);
    outputs.push_back(batch_first ? move_axis(c, all, axis + 1, 0) : all);
  }
  return outputs;
}

Nodes rnn(Context& c) {
  return recurrent_layer(c, {rnn_step, 1, 1, {"Tanh"}});
}

Nodes gru(Context& c) {
  return recurrent_layer(c, {gru_step, 3, 1, {"Sigmoid", "Tanh"}});
}

Nodes lstm(Context& c) {
  return recurrent_layer(c, {lstm_step, 4, 2, {"Sigmoid", "Tanh", "Tanh"}});
}

// Its weights are codes, [directions, inputs, gates]. ONNX Runtime also rounds the data and the
// state to 8 bits at each step, which is left to the device.
Nodes dynamic_quantize_lstm(Context& c) {
  for (const int i : {1, 2}) {
    const NodeId codes = c.arg_of_rank(i, 3, 3);
    const auto parameter = [&](int at) {
      const NodeId given = c.arg_of_rank(at, 1, 2);
      return c.reshape(given, {c.dim(given, 0), 1, c.rank(given) == 2 ? c.dim(given, 1) : 1});
    };
    c.replace_arg(
        i, move_axis(c, c.dequantize(codes, parameter(6 + 2 * i), parameter(7 + 2 * i)), 1, 2));
  }
  return lstm(c);
}

}  // namespace

// No supported activation takes activation_alpha or activation_beta.
Operators recurrent_operators() {
  return {
      {"GRU", gru, 6,
       "activation_alpha activation_beta activations clip direction hidden_size layout "
       "linear_before_reset"},
      {"LSTM", lstm, 8,
       "activation_alpha activation_beta activations clip direction hidden_size input_forget "
       "layout"},
      {"RNN", rnn, 6,
       "activation_alpha activation_beta activations clip direction hidden_size layout"},
      {"com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm, 12,
       "activation_alpha activation_beta activations clip direction hidden_size input_forget"},
  };
}

}  // namespace systola::onnx_import
