// A quantised graph as the back end sees it: a sequence of fused kernels over buffers in DRAM.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/npu/link/numbers.h"
#include "compiler/passes/analysis/plan_memory.h"
#include "isa/program/program.h"

namespace systola::npu {

struct Buffer {
  std::string name;
  passes::Lifetime lifetime;  // in kernels
  std::optional<LazyTensor> constant;
  std::optional<int64_t> chip_address;        // if it lies in the scratchpad and not in DRAM
  std::shared_ptr<const isa::Recipe> recipe;  // of a constant that comes from the graph
  std::optional<int> nibbles;                 // the buffer of 4-bit weights that it expands
  bool is_state = false;
  // Where it must lie, if the memory plan may not choose.
  enum class Home : uint8_t { any, dram, chip } home = Home::any;
  std::optional<int> core = 0;  // the only one that uses it, if that is known
  int32_t number = -1;          // of a constant, the one of the graph's that fills it
};

// A constant that one more step makes of another.
Buffer packed_buffer(std::string name, const Buffer& source, const isa::PackingStep& step);

// Of an axis that starts at `origin`, only the positions below `per` * register + `lead` matter.
struct Cutoff {
  int argument = 0;
  int64_t origin = 0;
  double per = 1;
  double lead = 0;  // at most 0
  // The most that an instruction's field may grow for each unit of the register. Past that, the
  // instruction runs whole or not at all.
  int64_t most_scale = INT64_MAX;
};
// By axis, or empty if all positions always exist.
using Cutoffs = std::vector<std::optional<Cutoff>>;

// A tensor as a kernel reads or writes it. Views cost nothing: they are already in the layout.
struct Operand {
  int buffer = 0;
  DType type = DType::f32;
  Layout layout;
  Traced zero_point;
  std::optional<int64_t> chip_address;  // of its buffer

  Operand box(const Dims& origin, const Dims& extent) const {
    return {buffer, type, layout.box(origin, extent), zero_point, chip_address};
  }
  // Of its first element, if it is on chip.
  int64_t address() const { return *chip_address + layout.offset * size_bytes(type); }
};

// Without its repeats.
int64_t distinct_bytes(const Operand& operand);

// A sum or maximum over a whole row of channels, within a kernel.
struct RowReduction {
  Expr term;
  graph::ReduceOp op = graph::ReduceOp::sum;
};

// One with a single value for each row has stride 0 along the channels.
struct Result {
  Expr expr;
  Operand place;
  Stops stops;
};

// The loops of a kernel, one for each axis of its result. All layouts have these axes.
struct Nest {
  // What the anchor slides its window over.
  std::optional<Operand> source;
  std::vector<graph::WindowAxis> window;
  // In place of the last axis these have two: depth and output channels. Any other axis counts
  // taps if it has a window, and output positions if not.
  std::optional<Operand> weights;
  // In expressions, input 0 is the anchor's result. The sides come next, and then the reductions.
  std::vector<Operand> sides;
  std::vector<RowReduction> row_reductions;
  std::vector<Result> results;
  // On chip, each pixel of the source starts at a multiple of this.
  int64_t pixel_alignment_bytes = 1;
  Cutoffs arguments;  // that of an axis which is reduced whole is the source's
  std::optional<int> depth_argument;

  std::optional<Cutoff> argument(int axis) const {
    return arguments.empty() ? std::nullopt : arguments[axis];
  }
  const Operand& result() const { return results.front().place; }
  const Dims& shape() const { return result().layout.shape; }
  int rank() const { return static_cast<int>(shape().size()); }
};

struct MatrixKernel {
  Nest nest;
  int64_t groups = 1;
  std::optional<Operand> bias;  // laid out as a side is
  // If its data are the probabilities of a masked softmax: for each row, the depth from which on
  // they are 0, and their scores need not be computed.
  std::shared_ptr<const Dims> row_depths;
  // It finishes the first half of its rows before it starts the second.
  bool by_halves = false;
  bool is_sparse = false;  // its weights have the array's pattern
};

struct Reduction {
  graph::ReduceOp op = graph::ReduceOp::sum;
  DType type = DType::f32;  // of its result, which has the source's zero point
  Traced epilogue_zero_point;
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
    Cutoffs arguments;
  };
  std::vector<Piece> pieces;
  // The pieces go this many bytes further on for each unit of an argument.
  struct Shift {
    int argument = 0;
    int64_t step_bytes = 0;
  };
  std::optional<Shift> shift;
};

// Copies the entries of a table that run-time indices pick.
struct GatherKernel {
  Operand table;    // [entries, elements], each entry starting a burst
  Operand indices;  // int32
  Operand result;   // the indices' axes, and then an entry's
};

// A layer, or a part of one.
struct Kernel {
  int layer = 0;
  std::variant<MatrixKernel, VectorKernel, CopyKernel, GatherKernel> work;
  int64_t reserved_banks = 0;        // at the top of the scratchpad, for tensors that stay there
  std::optional<int> skip_argument;  // while that register is 0, nobody needs its results
  // A buffer on chip for its tiles, so that it can run beside the products around it.
  std::optional<int> workspace;
  bool is_fixed = false;  // it is not cut or moved, as when a user has chosen its tile
  int core = 0;

  bool is_product() const { return std::holds_alternative<MatrixKernel>(work); }
  // Null for a copy or a gather.
  Nest* nest();
  const Nest* nest() const { return const_cast<Kernel*>(this)->nest(); }
  // All that it reads, and all that it writes.
  std::vector<Operand*> inputs();
  std::vector<Operand*> outputs();
  std::vector<const Operand*> inputs() const;
  std::vector<const Operand*> outputs() const;
};

// A binding whose address is still an offset in a buffer.
struct PortPlace {
  isa::Binding binding;
  int buffer = 0;
};

struct KernelList {
  std::vector<Buffer> buffers;
  std::vector<isa::Layer> layers;
  std::vector<Kernel> kernels;
  std::vector<PortPlace> inputs;
  std::vector<PortPlace> outputs;
  std::vector<isa::Argument> arguments;  // but for a decoder's
  bool has_several_cores = false;
  std::shared_ptr<const Numbers> numbers;
};

}  // namespace systola::npu
