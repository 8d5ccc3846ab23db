// The table of supported operators. Each file in operators/ holds one family's rows.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/onnx/context.h"

namespace systola::onnx_import {

// A node for each output, in order. Optional outputs at the end may be left out.
struct Outputs {
  Outputs(NodeId one) : nodes{one} {}
  Outputs(Nodes all) : nodes(std::move(all)) {}

  Nodes nodes;
};

// A later opset may change what an operator means, even without a new attribute.
constexpr int64_t kLatestOpset = 29;
constexpr int kVariadic = INT32_MAX;

struct Operator {
  std::string_view name;  // as OnnxNode::full_op
  std::function<Outputs(Context&)> convert;
  int max_inputs = 1;
  // Separated by spaces. A node with any other attribute is refused.
  std::string_view attributes;
};

using Operators = std::vector<Operator>;

Operators activation_operators();
Operators attention_operators();
Operators cast_operators();
Operators constant_operators();
Operators control_flow_operators();
Operators convolution_operators();
Operators elementwise_operators();
Operators few_bit_operators();
Operators fused_attention_operators();
Operators indexing_operators();
Operators layout_operators();
Operators linear_attention_operators();
Operators loss_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators product_operators();
Operators qonnx_operators();
Operators quantized_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators selection_operators();
Operators sequence_operators();
Operators signal_operators();

struct Family {
  std::string_view file;  // in operators/, without the extension
  Operators operators;
};

std::span<const Family> operator_families();
// Null if there is none.
const Operator* find_operator(const OnnxNode& node);
// Why the node is unsupported whatever its inputs are; empty if it is not.
std::string table_objection(const OnnxNode& node);

}  // namespace systola::onnx_import
