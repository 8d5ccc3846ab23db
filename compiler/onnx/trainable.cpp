#include "compiler/onnx/trainable.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "compiler/onnx/file/document.h"
#include "compiler/onnx/file/weights.h"
#include "compiler/onnx/node_order.h"
#include "core/text.h"

namespace systola::onnx_import {
namespace {

bool is_one_of(const OnnxNode& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, node.op) > 0;
}

bool is_layer(const OnnxNode& node) {
  return is_one_of(node, {"Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum", "LSTM", "GRU", "RNN",
                          "QLinearConv", "QLinearMatMul", "QGemm", "ConvInteger", "MatMulInteger",
                          "MatMulNBits"});
}

// Whether the node's result is still that input's values.
bool hands_on(const OnnxNode& node, size_t input) {
  return node.op == "Concat" ||
         (input == 0 &&
          is_one_of(node, {"Identity", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze",
                           "Slice", "Split", "Expand", "Tile", "Cast", "QuantizeLinear",
                           "DequantizeLinear", "Quant", "IntQuant", "BipolarQuant"}));
}

// As opposed to a setting, a scale of codes, or a statistic such as a batch norm's mean.
bool learns(const OnnxNode& node, size_t input) {
  if (node.op == "BatchNormalization") return input < 3;
  if (node.op == "Gather") return input == 0;
  return node.op.ends_with("Normalization") ||
         is_one_of(node, {"Conv", "ConvTranspose", "Gemm", "MatMul", "Einsum", "LSTM", "GRU", "RNN",
                          "Add", "Mul", "Concat", "PRelu", "BiasGelu", "FastGelu"});
}

// Zeros and one other number, such as 1 or minus infinity. Training would let through what it
// hides.
bool is_mask(const OnnxNode& node, const StoredTensor& tensor) {
  if (!is_one_of(node, {"Add", "Mul"}) || tensor.shape.size() < 2 || is_absent(tensor))
    return false;
  const Tensor values = stored_value(tensor).get().cast(DType::f32);
  std::set<float> seen;
  for (const float value : values.values<float>()) {
    if (seen.insert(value); seen.size() > 2) return false;
  }
  return seen.size() == 2 && seen.contains(0);
}

std::map<std::string, const StoredTensor*> stored_tensors(const OnnxModel::File& file) {
  std::map<std::string, const StoredTensor*> all;
  for (const auto& [name, tensor] : file.initializers) all[name] = &tensor;
  for (const OnnxNode& node : file.nodes) {
    const auto value = node.attributes.find("value");
    if (node.op != "Constant" || value == node.attributes.end() || node.outputs.empty()) continue;
    if (const auto* tensor = std::get_if<StoredTensor>(&value->second))
      all[node.outputs[0]] = tensor;
  }
  return all;
}

class WeightFinder {
 public:
  WeightFinder(const OnnxModel::File& file, const std::string& output)
      : stored_(stored_tensors(file)) {
    for (const auto& [name, tensor] : stored_) {
      if (is_real_type(tensor->onnx_type)) sources_[name] = {name};
    }
    for (const ValueInfo& input : file.inputs) varying_.insert(input.name);
    for (const OnnxNode* node : needed_nodes(file, {output})) add(*node);
  }

  std::vector<Trainable> choose(std::span<const std::string> patterns) const {
    if (patterns.empty() && last_weights_.empty()) {
      refuse("{}; name the weights to change with --trainable",
             last_layer_ == nullptr
                 ? "the model has no convolution or matrix product with weights"
                 : fmt::format("the weights of its last layer, '{}', are integers or are computed",
                               last_layer_->name));
    }
    std::set<std::string> chosen = patterns.empty() ? last_weights_ : std::set<std::string>();
    for (const std::string& pattern : patterns) chosen.merge(matching(pattern));
    std::vector<Trainable> all;
    for (const std::string& name : each_once(read_)) {
      if (!chosen.contains(name)) continue;
      all.push_back({name, std::ranges::count(patterns, name) > 0, last_weights_.contains(name)});
    }
    return all;
  }

 private:
  void add(const OnnxNode& node) {
    const auto varies = [&](const std::string& name) { return varying_.contains(name); };
    const auto follows = [&](const std::string& name) { return after_last_.contains(name); };
    // A shape is no datum.
    const bool is_varying = node.op != "Shape" && std::ranges::any_of(node.inputs, varies);
    const auto operands = std::span(node.inputs).first(std::min<size_t>(node.inputs.size(), 2));
    if (is_varying && is_layer(node) && !std::ranges::all_of(operands, varies)) {
      last_layer_ = &node;
      last_weights_.clear();
      after_last_.clear();
    }
    const bool is_last = last_layer_ == &node || std::ranges::any_of(node.inputs, follows);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      for (const std::string& name : std::vector(sources_[node.inputs[i]])) {
        read_.push_back(name);
        if (!is_varying && hands_on(node, i)) {
          for (const std::string& result : node.outputs) sources_[result].push_back(name);
        } else if (learns(node, i) && !is_factor(node, *stored_.at(name)) &&
                   !is_mask(node, *stored_.at(name))) {
          by_node_[node.name].push_back(name);
          // The bias of a quantised layer is not that layer's weights.
          if (is_last &&
              (last_layer_ == &node ? i < 2 || !last_weights_.empty() : !last_weights_.empty()))
            last_weights_.insert(name);
        }
      }
    }
    if (is_varying) varying_.insert(node.outputs.begin(), node.outputs.end());
    if (is_last) after_last_.insert(node.outputs.begin(), node.outputs.end());
  }

  // One number is part of a formula, unless it is the bias of a layer with one output.
  bool is_factor(const OnnxNode& node, const StoredTensor& tensor) const {
    if (element_count(tensor.shape) != 1 || is_layer(node) || node.op == "PRelu") return false;
    return node.op != "Add" || tensor.shape.empty() || last_layer_ == nullptr ||
           last_layer_->op != "MatMul" ||
           std::ranges::count(node.inputs, last_layer_->outputs.front()) == 0;
  }

  std::set<std::string> matching(const std::string& pattern) const {
    if (std::ranges::count(read_, pattern) > 0) return {pattern};
    const auto matches = [&](const std::string& name) {
      return pattern == "all" || pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    };
    std::set<std::string> found;
    std::vector<std::string> known;
    for (const auto& [node, names] : by_node_) {
      known.push_back(node);
      for (const std::string& name : names) {
        known.push_back(name);
        if (matches(node) || matches(name)) found.insert(name);
      }
    }
    if (!found.empty()) return found;
    if (stored_.contains(pattern) && !is_real_type(stored_.at(pattern)->onnx_type)) {
      refuse("--trainable names '{}', which is {}; train the float model", pattern,
             onnx_type_name(stored_.at(pattern)->onnx_type));
    }
    refuse("--trainable {} matches no weights that the output depends on{}", pattern,
           suggestion(pattern, known));
  }

  const std::map<std::string, const StoredTensor*> stored_;
  std::map<std::string, std::vector<std::string>> sources_;  // whose values a tensor has
  std::set<std::string> varying_;
  std::vector<std::string> read_;
  std::map<std::string, std::vector<std::string>> by_node_;
  const OnnxNode* last_layer_ = nullptr;
  std::set<std::string> after_last_;
  std::set<std::string> last_weights_;
};

}  // namespace

std::vector<Trainable> find_trainable(const OnnxModel& model, const std::string& output,
                                      std::span<const std::string> patterns) {
  return within(model.name(), [&] { return WeightFinder(model.file(), output).choose(patterns); });
}

std::map<std::string, std::string> stored_types(const OnnxModel& model) {
  std::map<std::string, std::string> types;
  for (const auto& [name, tensor] : stored_tensors(model.file()))
    types[name] =
        fmt::format("{}[{}]", onnx_type_name(tensor->onnx_type), shape_text(tensor->shape));
  return types;
}

LazyTensor weights_of(const OnnxModel& model, const std::string& name) {
  const LazyTensor own = stored_value(*stored_tensors(model.file()).at(name));
  return {{DType::f32, own.type().shape}, [own] { return own.get().cast(DType::f32); }};
}

}  // namespace systola::onnx_import
