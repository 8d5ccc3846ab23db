// The graph IR: a list of single-output primitives with static shapes, each after its inputs.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/scalar/expr.h"
#include "core/scalar/lanes.h"
#include "core/tensor.h"

namespace systola::graph {

using NodeId = int32_t;

struct Input {
  // It is a weight that training changes, or follows from one. So no calibration knows its range.
  bool drifts = false;
};

struct Constant {
  LazyTensor value;
};

// A model's own QuantizeLinear and DequantizeLinear are Maps of (x, scale, zero point) that carry
// a mark, so that the quantiser can keep their scales. Passes may move a marked Map through Views,
// but never fuse it, change its expression, or fold a `dequantize`.
// In a quantised graph, `expand` makes int8 weights of 4-bit ones. Its inputs are Views of one
// constant, [groups][a word's low byte, its high byte, and then the codes][channels], whose words
// are those of `matmul4`.
enum class MapRole : uint8_t { plain, quantize, dequantize, expand };

// Marks a Map that computes as the NPU's lanes do (core/scalar/lanes.h). Its expression is all
// float32: the inputs come through `to_lanes` and the result leaves through `from_lanes`.
struct LaneConversion {
  std::vector<int32_t> input_zero_points;
  int32_t output_zero_point = 0;
  // The quantisation of an input, x * factor, which the driver does in the NPU's place.
  bool by_driver = false;
  Stops stops;

  bool operator==(const LaneConversion&) const = default;
};

// A scalar expression per element. Inputs have the output's rank, and each of their axes has the
// output's size or 1.
struct Map {
  Expr expr;
  MapRole role = MapRole::plain;
  std::optional<LaneConversion> lanes;
  bool of_nibbles = false;  // a `dequantize` whose codes and zero points fit in 4 bits
};

// Reshape, transpose, slice and broadcast: a layout over the input's row-major elements.
struct View {
  Layout layout;
};

// Surrounds the input with a value. What comes after each axis follows from the output's shape.
struct Pad {
  Dims before;
  double value = 0;
};

struct Concat {
  int axis = 0;
};

// Output position o reads input positions `o * stride + k * dilation - pad_before`, k < size.
// Positions outside the input contribute nothing, so the output's shape settles the other side.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;

  bool operator==(const WindowAxis&) const = default;
};

enum class ReduceOp : uint8_t { sum, product, max, min };

// Marks a sum or maximum that computes as the lanes do. Terms come through `to_lanes` and the
// result leaves through `from_lanes`, both with this zero point, so the output may have another
// type than the input.
struct LaneReduction {
  int32_t zero_point = 0;
};

// Pooling and reductions: a window on every axis. Reducing a whole axis leaves it with size 1.
struct Reduce {
  ReduceOp op = ReduceOp::sum;
  std::vector<WindowAxis> window;
  std::optional<LaneReduction> lanes;
};

// What MatMul and Conv share. Their inputs are data, weights and an optional bias, which is a
// vector along the output's last axis. Operands have the output's type, or else both are 8-bit:
// then the zero points are subtracted, and bias and output are int32, which wraps.
struct Product {
  int32_t data_zero_point = 0;
  int32_t weight_zero_point = 0;
  int64_t model_macs = 0;  // the model's own work here, without any that a rewrite added
  // The most weights that are not zero among each 4 along the depth, or 0 while nobody has looked.
  int32_t kept_weights = 0;
};

// [batch..., M, K] x [batch..., K, N], of one rank. Batch axes of size 1 broadcast.
struct MatMul : Product {};

// Channels last: data [N, spatial..., C], weights [spatial..., C / groups, O], output
// [N, spatial..., O].
struct Conv : Product {
  std::vector<WindowAxis> window;  // of the spatial axes
  int64_t groups = 1;
};

// (data, indices): takes slices along `axis`, which the indices' axes replace. A negative index
// counts from the end.
struct Gather {
  int axis = 0;
};

// (data, indices, updates): `indices` has the shape of `updates` and holds flat positions in
// `data`. An update replaces the element, or is combined with it.
struct Scatter {
  std::optional<ReduceOp> combine;
};

// The running reduction along an axis, the current element included.
struct Scan {
  ReduceOp op = ReduceOp::sum;
  int axis = 0;
};

// The int64 positions that would sort an axis. Equal elements keep their order.
struct Sort {
  int axis = 0;
  bool descending = false;
};

// (rows, positions[, state]): a decoder's keys or values so far. The rows replace those of the
// state along `axis`, from the first of the positions on, as far as there is room. The state is an
// Input that is changed in place; without one it is zeros, or on the NPU the program's own.
struct Cache {
  int axis = 0;
};

// (boxes, scores, overlap, least score, count): greedy non-maximum suppression. Boxes are
// [batch, boxes, 4], of which the first `count` exist, and scores [batch, classes, boxes]. A box is
// picked if its score is above the least, and no better pick's intersection over union with it is
// above `overlap`. Gives int64 [batch, classes, picks]: the boxes from the best down, and then -1.
struct Suppress {
  bool centred = false;  // a box is a centre and two sizes, and not two corners
};

using Op = std::variant<Input, Constant, Map, View, Pad, Concat, Reduce, MatMul, Conv, Gather,
                        Scatter, Scan, Sort, Cache, Suppress>;

struct Node {
  Op op;
  std::vector<NodeId> inputs;
  TensorType type;
  std::vector<std::string> origins;  // the ONNX nodes that it came from, in the model's order

  template <class T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(op);
  }
  // Null unless this is a MatMul or a Conv.
  const Product* product() const;
};

// An input or output as the model declares it. The graph computes a float16 model in float32, so
// `dtype` may differ from the node's, and whoever runs the graph converts. The shape is the node's.
struct Port {
  std::string name;
  DType dtype = DType::f32;
  NodeId node = 0;
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  const Node& operator[](NodeId id) const { return nodes[id]; }
  NodeId size() const { return static_cast<NodeId>(nodes.size()); }
};

// "Map", "Conv", ...
std::string_view op_name(const Op& op);
// How a message names a node: "node 'conv1'", after its first origin.
std::string describe(const Node& node);

// Whether every output position along an axis of a window reads just the same input position.
bool passes_through(const WindowAxis& window, int64_t input_size, int64_t output_size);

// Who reads each node.
struct Uses {
  std::vector<NodeId> readers;  // each once, in order
  bool is_output = false;

  // The one reader of a node that is no output.
  std::optional<NodeId> only_reader() const;
};
std::vector<Uses> find_uses(const Graph& graph);

// For each node, whether it depends on an input of the graph.
std::vector<bool> find_varying(const Graph& graph);

// For each node, whether it is or depends on an input that drifts.
std::vector<bool> find_drifting(const Graph& graph);

// For each node, whether it is this one or depends on it.
std::vector<bool> find_downstream(const Graph& graph, NodeId source);

int64_t model_macs(const Graph& graph);

}  // namespace systola::graph
