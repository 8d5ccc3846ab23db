// A quantised graph as the back end sees it: a sequence of fused kernels over buffers in DRAM.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/passes/plan_memory.h"
#include "isa/program.h"

namespace systola::npu {

struct Buffer {
  std::string name;
  passes::Lifetime lifetime;  // in kernels
  std::optional<LazyTensor> constant;
};

// A tensor as a kernel reads or writes it. Views cost nothing: they are already in the layout.
struct Operand {
  int buffer = 0;
  DType type = DType::f32;
  Layout layout;
  int32_t zero_point = 0;

  Operand box(const Dims& origin, const Dims& extent) const {
    return {buffer, type, layout.box(origin, extent), zero_point};
  }
};

// The loops of a kernel, one for each axis of its result. All layouts have these axes.
struct Nest {
  // What the anchor slides its window over.
  std::optional<Operand> source;
  std::vector<graph::WindowAxis> window;
  // In place of the last axis these have two: depth and output channels. Any other axis counts
  // taps if it has a window, and output positions if not.
  std::optional<Operand> weights;
  // Input 0 is the anchor's result, and input i + 1 is side i.
  Expr epilogue;
  std::vector<Operand> sides;
  Operand result;

  const Dims& shape() const { return result.layout.shape; }
  int rank() const { return static_cast<int>(shape().size()); }
};

struct MatrixKernel {
  Nest nest;
  int64_t groups = 1;
  std::optional<Operand> bias;  // laid out as a side is
};

struct Reduction {
  graph::ReduceOp op = graph::ReduceOp::sum;
  int sum_shift = 0;
  DType type = DType::f32;  // of its result, which has the source's zero point
  int32_t epilogue_zero_point = 0;
  bool has_epilogue = false;
};

struct VectorKernel {
  Nest nest;
  std::optional<Reduction> reduction;
};

struct CopyKernel {
  struct Piece {
    Operand from;
    Operand to;
  };
  std::vector<Piece> pieces;
};

struct Kernel {
  isa::Layer layer;
  std::variant<MatrixKernel, VectorKernel, CopyKernel> work;
};

// A binding whose address is still an offset in a buffer.
struct PortPlace {
  isa::Binding binding;
  int buffer = 0;
};

struct KernelList {
  std::vector<Buffer> buffers;
  std::vector<Kernel> kernels;
  std::vector<PortPlace> inputs;
  std::vector<PortPlace> outputs;
};

}  // namespace systola::npu
