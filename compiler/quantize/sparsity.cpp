#include "compiler/quantize/sparsity.h"

#include <algorithm>

#include "compiler/quantize/plan/constants.h"
#include "isa/config/config.h"

namespace systola::quantize {
namespace {

using isa::kSparseGroup;

// Of bytes that are [...][depth][channels]. No array gains from more than 2.
int32_t most_kept(const Tensor& weights, int32_t zero_point) {
  const int64_t channels = weights.shape().back();
  const auto zero = static_cast<std::byte>(zero_point);
  int32_t most = 1;
  for (int64_t group = 0; group < weights.count() && most <= 2; group += kSparseGroup * channels) {
    const std::byte* rows = weights.data() + group;
    for (int64_t c = 0; c < channels; ++c) {
      int32_t kept = 0;
      for (int64_t row = 0; row < kSparseGroup; ++row)
        kept += rows[row * channels + c] != zero ? 1 : 0;
      most = std::max(most, kept);
    }
  }
  return most <= 2 ? most : kSparseGroup;
}

}  // namespace

void mark_sparse_products(graph::Graph& graph, bool assumes) {
  const Constants constants(graph);
  for (graph::Node& node : graph.nodes) {
    graph::Product* product = std::get_if<graph::MatMul>(&node.op);
    if (product == nullptr) product = std::get_if<graph::Conv>(&node.op);
    if (product == nullptr || product->kept_weights != 0) continue;
    const TensorType& type = graph[node.inputs[1]].type;
    product->kept_weights = kSparseGroup;
    if (!constants.has(node.inputs[1]) || !is_byte(type.dtype) ||
        type.shape.end()[-2] % kSparseGroup != 0) {
      continue;
    }
    product->kept_weights =
        assumes ? 1 : most_kept(constants.value(node.inputs[1]).get(), product->weight_zero_point);
  }
}

}  // namespace systola::quantize
