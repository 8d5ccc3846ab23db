#include "runtime/api/hand_written.h"

#include "runtime/api/internals.h"

namespace systola::api {
namespace {

// Only what an `Operation` can describe in full is offered.
std::optional<v1::Operation> operation_of(const loops::External& external) {
  const graph::Node& node = external.node;
  const graph::Product* product = node.product();
  if (product == nullptr) return std::nullopt;
  v1::Operation operation{.kind = "matmul",
                          .nodes = node.origins,
                          .result = {published(node.type.dtype), node.type.shape}};
  for (const TensorType& type : external.operands) {
    operation.operands.push_back({published(type.dtype), type.shape});
  }
  operation.operands[0].zero_point = product->data_zero_point;
  operation.operands[1].zero_point = product->weight_zero_point;
  if (const auto* conv = node.as<graph::Conv>()) {
    operation.kind = "conv";
    operation.groups = conv->groups;
    for (const auto& [size, stride, dilation, pad_before] : conv->window) {
      operation.window.push_back({size, stride, dilation, pad_before});
    }
  }
  return operation;
}

}  // namespace

HandWritten::Key HandWritten::key_of(const graph::Node& node) {
  return {node.op.index(), node.inputs, node.origins};
}

bool HandWritten::offer(const loops::External& external, const Provider& provider) {
  if (find(external) != nullptr) return true;
  const std::optional<v1::Operation> operation = operation_of(external);
  v1::Kernel kernel = operation ? provider(*operation) : nullptr;
  if (!kernel) return false;
  kernels_.emplace(key_of(external.node), std::move(kernel));
  return true;
}

const v1::Kernel* HandWritten::find(const loops::External& external) const {
  const auto found = kernels_.find(key_of(external.node));
  return found == kernels_.end() ? nullptr : &found->second;
}

}  // namespace systola::api
