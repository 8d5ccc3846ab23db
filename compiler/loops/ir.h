// The loop IR: functions made of loops, conditions and assignments over flat buffers. The CPU and
// the GPU both get their LLVM IR from it.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/loops/index.h"

namespace systola::loops {

enum class Space : uint8_t {
  argument,   // given by the caller, in the order of the buffers
  registers,  // small, and indexed only by unrolled and vector loops
  scratch,    // a CPU thread's own memory, whose contents last for one task
  shared,     // by the threads of a GPU's block
};

struct Buffer {
  std::string name;
  DType dtype = DType::f32;
  int64_t count = 0;
  Space space = Space::argument;
  bool is_aligned = true;  // it starts at a multiple of 16 bytes, if its region does
};

using BufferId = int32_t;

struct Access {
  BufferId buffer = 0;
  Index index;
};

// They hold if none is negative.
using Conditions = std::vector<Index>;

// Gives `fill`, and touches no memory, unless its guards hold.
struct Read {
  Access at;
  Conditions guards;
  double fill = 0;
};

// An Index is an int64 operand.
using Operand = std::variant<Read, Index>;

// Input i of the expression is operand i. Each operation rounds as it does in the reference
// interpreter, except that exp, log, erf and tanh may be a few units in the last place away. With
// `lanes` it means what a Map with them means, to the bit, and a value that stops the run makes
// the function fail at its end.
struct Assign {
  Access target;
  Expr expr;
  std::vector<Operand> operands;
  std::optional<graph::LaneConversion> lanes;
};

// `sum += a * b`, with the operands converted to the sum's type. A float product need not be
// rounded. With a `group` above 1, it adds the products of that many consecutive elements.
struct MultiplyAdd {
  Access sum;
  Access a;
  Access b;
  int group = 1;
  // Both factors fit in 16 bits, and `b` is an int32 that has its factor in the lower half and 0 in
  // the upper.
  bool halves = false;
};

// Reads an integer into a variable, for the rest of the block. A bool may vary by lane, and then
// gives whether it is true in any.
struct Let {
  Var var;
  Access source;
};

// A hint. The address may lie outside the buffer.
struct Prefetch {
  Access at;
};

// Ends the inference, and reports a value: an index that is out of range.
struct Fail {
  Index value;
};

// A step of a product in the matrix registers of x86's AMX. Between `open` and `close` they hold
// the int32 sums of two tiles of `rows` rows by `kColumns` columns.
struct TileStep {
  static constexpr int64_t kColumns = 32;
  static constexpr int64_t kMostRows = 16;
  static constexpr int64_t kMostDepth = 64;
  enum Kind : uint8_t {
    open,
    clear,
    add,    // `at` has each tile's uint8 data, and int8 weights as [depth / 4][kColumns][4]
    store,  // to `at`, densely
    close,
  };

  Kind kind = open;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t row_stride = 0;  // of the data
  std::vector<Access> at;
};

// Waits for all the threads of the block, and for what they wrote to shared memory.
struct Barrier {};

// Each thread of a warp gets the value of the one whose number differs in the bits of the mask.
struct Shuffle {
  Access target;
  Access source;
  int lane_mask = 1;
};

// A warp's tensor-core product, `mma.sync`. Each access of `a` and `b` is a register of the
// thread's fragment, in PTX's order, and their counts give the shape. The thread's sums start at
// `sum`.
struct Mma {
  Access sum;
  std::vector<Access> a;
  std::vector<Access> b;
};

// Only in a thread loop, and outside any vector loop. All the threads concerned must reach it.
using Collective = std::variant<Barrier, Shuffle, Mma>;

struct Statement;
using Block = std::vector<Statement>;

enum class LoopKind : uint8_t {
  serial,
  unrolled,  // of constant extent
  // Of constant extent. All lanes do each statement together, so none may depend on another's
  // results. It holds no other vector loop, and no Fail or extent that varies by lane.
  vector,
  // Only as a function's whole body, and of constant extent. Its iterations are the function's
  // tasks, which run in any order and on any thread.
  parallel,
  // The threads of a GPU's block, of constant extent: the whole body of the parallel loop or,
  // without one, of the function.
  thread,
};

// From 0 up to the extent, if that is positive.
struct Loop {
  Var var;
  Index extent;
  LoopKind kind = LoopKind::serial;
  Block body;
};

struct If {
  Conditions conditions;
  Block then;
  Block otherwise;
};

struct Statement
    : std::variant<Assign, MultiplyAdd, Let, Prefetch, Fail, TileStep, Collective, Loop, If> {
  using variant::variant;

  template <class T>
  const T* as() const {
    return std::get_if<T>(this);
  }
  template <class Visitor>
  decltype(auto) visit(Visitor&& visitor) const {
    return std::visit(visitor, static_cast<const variant&>(*this));
  }
};

// A buffer that is written shares no memory with another.
struct Function {
  std::string name;
  std::vector<Buffer> buffers;
  std::vector<std::string> var_names;  // by Var::id
  Block body;

  Var add_var(std::string name);
  BufferId add_buffer(Buffer buffer);
  // 1 without a parallel loop.
  int64_t tasks() const;
  // Null if there is none.
  const Loop* thread_loop() const;
  int64_t threads() const { return thread_loop()->extent.constant(); }
};

// Outer statements first.
void for_each_statement(const Block& block, const std::function<void(const Statement&)>& visit);
// For each buffer, whether a statement writes it.
std::vector<bool> find_written(const Function& function);
// The types of the results that can stop the run, each once.
std::vector<DType> stop_types(const Function& function);

// `target = source`, converted to `to` as by `cast_elements`.
Assign copy(Access target, DType to, Read source, DType from);
Assign fill(Access target, DType type, double value);
void append(Block& block, Block more);

// Scratch starts with the value of a `Fail`, and then holds the scratch buffers.
constexpr int64_t kAlignmentBytes = 64;
struct ScratchLayout {
  std::vector<int64_t> offsets;  // by buffer
  int64_t size_bytes = 0;
};
ScratchLayout lay_out_scratch(const Function& function);

}  // namespace systola::loops
