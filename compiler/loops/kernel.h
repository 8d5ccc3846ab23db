// A function in the making, and the tensors that it is launched on.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/loops/ir.h"
#include "compiler/loops/plan.h"
#include "compiler/quantize/plan/constants.h"

namespace systola::loops {

using StorageId = int32_t;

// A tensor as a layout over a planner's storage, so a View costs nothing.
struct Value {
  StorageId storage = 0;
  DType dtype = DType::f32;
  Layout layout;

  const Dims& shape() const { return layout.shape; }
  int rank() const { return static_cast<int>(layout.shape.size()); }
  Value with(Layout other) const { return {storage, dtype, std::move(other)}; }
};

// Cuts an axis in two, of which the inner has this size.
Layout split_axis(Layout layout, int axis, int64_t inner);
Layout swap_last_axes(Layout layout);

// The shortest run of an array that holds all of a layout's elements.
struct Footprint {
  int64_t first = 0;
  int64_t count = 1;
};
Footprint footprint_of(const Layout& layout);

// From the first tap of the first window to the last tap of the last, padding included.
int64_t reach_of(const graph::WindowAxis& window, int64_t windows);

// The position in `shape` of a row-major index.
std::vector<Index> unflatten(Index flat, const Dims& shape);

// The node's first origin, or else its operator.
std::string launch_name(const graph::Node& node);

struct KernelBuilder {
  struct Argument {
    StorageId storage = 0;
    int64_t offset_bytes = 0;
    BufferId buffer = 0;
  };

  // It is named after the node.
  KernelBuilder(const graph::Node& node, std::string kind);

  // Makes the value an argument, if it is not yet one. Missing coordinates are 0.
  Access at(const Value& value, std::span<const Index> position = {});

  Function function;
  Launch launch;
  std::vector<Argument> arguments;
};

// A Map over values of the result's shape. As an epilogue, an absent operand is the anchor's
// result.
struct Elementwise {
  graph::Map map;
  std::vector<std::optional<Value>> operands;
  Value result;

  // Stores the anchor's result, or else `source`, converted as by `cast_elements`.
  static Elementwise copy(DType from, std::optional<Value> source, Value result);

  std::vector<Layout*> layouts();
  Assign statement(KernelBuilder& kernel, std::span<const Index> position,
                   const Access& anchor = {}) const;
};

// A Conv or MatMul with its epilogue. The values have the shapes of the node's operands.
struct Product {
  const graph::Node& node;
  Value data;
  Value weights;
  std::optional<Value> bias;
  Elementwise epilogue;
  std::optional<quantize::NibbleConstant> nibbles;  // what float weights were made from

  DType sum_type() const;
  // 8-bit operands, summed in int32.
  bool is_quantized() const;
  // Its sums have no terms.
  bool is_empty() const;
};

// Maps, and Reduces of the whole last axis, over the same rows: softmax and the norms.
struct Rows {
  // A value of the step's rank, or the result of an earlier step.
  using Source = std::variant<Value, size_t>;
  struct Step {
    const graph::Node& node;
    std::vector<Source> inputs;
    std::optional<Value> result;  // if another kernel reads it
  };
  Dims shape;  // of the steps that are as wide as the row
  std::vector<Step> steps;
};

}  // namespace systola::loops
