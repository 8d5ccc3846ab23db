#include "compiler/onnx/operator_table.h"

#include <map>

namespace systola::onnx_import {

std::span<const Family> operator_families() {
  static const std::vector<Family> families{
      {"activations", activation_operators()},
      {"attention", attention_operators()},
      {"casts", cast_operators()},
      {"constants", constant_operators()},
      {"control_flow", control_flow_operators()},
      {"convolution", convolution_operators()},
      {"elementwise", elementwise_operators()},
      {"few_bits", few_bit_operators()},
      {"fused_attention", fused_attention_operators()},
      {"indexing", indexing_operators()},
      {"layout", layout_operators()},
      {"linear_attention", linear_attention_operators()},
      {"losses", loss_operators()},
      {"normalization", normalization_operators()},
      {"pooling", pooling_operators()},
      {"products", product_operators()},
      {"qonnx", qonnx_operators()},
      {"quantized", quantized_operators()},
      {"random", random_operators()},
      {"recurrent", recurrent_operators()},
      {"reductions", reduction_operators()},
      {"resize", resize_operators()},
      {"sampling", sampling_operators()},
      {"selection", selection_operators()},
      {"sequences", sequence_operators()},
      {"signal", signal_operators()},
  };
  return families;
}

const Operator* find_operator(const OnnxNode& node) {
  static const auto by_name = [] {
    std::map<std::string_view, const Operator*> table;
    for (const Family& family : operator_families()) {
      for (const Operator& op : family.operators) table[op.name] = &op;
    }
    return table;
  }();
  // QONNX has had three names.
  const bool is_qonnx = node.domain == "onnx.brevitas" || node.domain == "finn.custom_op.general";
  const auto found = by_name.find(is_qonnx ? "qonnx.custom_op.general." + node.op : node.full_op());
  return found == by_name.end() ? nullptr : found->second;
}

std::string table_objection(const OnnxNode& node) {
  const Operator* op = find_operator(node);
  if (op == nullptr) return "the operator is not supported";
  const std::string known = fmt::format(" {} ", op->attributes);
  for (const auto& [name, value] : node.attributes) {
    if (known.find(fmt::format(" {} ", name)) == std::string::npos) {
      return fmt::format("the attribute '{}' is not supported", name);
    }
  }
  if (std::cmp_greater(node.inputs.size() - node.captured, op->max_inputs)) {
    return fmt::format("it has {} inputs, and at most {} are supported", node.inputs.size(),
                       op->max_inputs);
  }
  return "";
}

}  // namespace systola::onnx_import
