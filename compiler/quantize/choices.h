// What a quantisation decided, in terms of the float graph: enough to write it down as a QDQ model,
// and to compare each tensor with its real value.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/quantize/encoding.h"

namespace systola::quantize {

// value = (code - zero_point - offset) * scale, with a scale and an offset for each position of the
// last axis.
struct ChannelCodes {
  LazyTensor codes;
  LazyTensor scales;
  int32_t zero_point = 0;
  std::optional<LazyTensor> offsets;
};

// The operands of a float Conv or MatMul as the array takes them.
struct ProductChoice {
  Encoding data;
  std::vector<float> smoothing;  // if any, what each channel of the data is first divided by
  std::optional<Encoding> varying_weights;
  std::optional<ChannelCodes> weights;
  std::optional<ChannelCodes> bias;
};

struct TensorChoice {
  graph::NodeId node = 0;  // in the quantised graph
  std::optional<Encoding> encoding;
  // Along the last axis, in the place of the encoding's one scale.
  std::optional<LazyTensor> scales;
  bool array_only = false;  // the lanes read a finer copy
};

struct Choices {
  graph::Graph real;
  graph::Graph quantized;  // with its dead nodes
  // By node of `real`. A node that is computed within its readers has no tensor.
  std::map<graph::NodeId, TensorChoice> tensors;
  std::map<graph::NodeId, ProductChoice> products;
};

}  // namespace systola::quantize
