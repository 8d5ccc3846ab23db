// A Conv or a MatMul in the form that the array computes: independent groups, each a product of
// windows of its own data channels with its own weights.
#pragma once

#include "compiler/npu/emit/epilogue.h"
#include "compiler/npu/lower/dram_map.h"
#include "compiler/npu/tile/panels.h"

namespace systola::npu {

struct MatrixProblem {
  Nest nest;
  const isa::InstructionSpec* instruction = nullptr;
  // Of a group; the last may have fewer. A depthwise layer is one group whose every output
  // channel reads the data channel of its own number.
  int64_t group_depth = 1;
  int64_t group_channels = 1;
  int64_t groups = 1;
  AnchorResult anchor;
  bool constant_weights = false;
  bool by_halves = false;
  std::optional<Panels> panels;  // otherwise constant weights are stored as its tiles read them

  bool is_depthwise() const { return code_of(instruction->semantics).matrix->per_channel; }
  bool is_transposed() const { return code_of(instruction->semantics).matrix->transposed; }
  bool slides() const { return code_of(instruction->semantics).matrix->slides; }
  // The number of leading axes that hold every one along which the weights vary.
  int batch_axes() const;
};

// Small groups are joined into block-diagonal ones that fill the array.
MatrixProblem pose_problem(const Target& target, MatrixKernel kernel, DramMap& dram);

// Whether the array's data port could read the source where it lies, if it stayed on chip. The
// kernel's nest has been shaped.
bool is_aligned_in_place(const Target& target, const MatrixKernel& kernel);

// The same for its weights.
bool has_weights_in_place(const Target& target, const MatrixKernel& kernel);

// Whether tiles of so many channels, and chunks of this depth, start where they can be loaded.
bool suits_panels(const MatrixProblem& problem, int64_t channels, int64_t depth);
// Whether it can read each chunk, if a group's data is cut into chunks of `channels`.
bool chunks_are_aligned(const MatrixProblem& problem, int64_t channels);

// The instruction for a tile of `channels` outputs, with all addresses 0. `depth` is the number of
// data channels in the patch that `window` reads.
isa::Instruction matrix_instruction(const Target& target, const MatrixProblem& problem,
                                    const isa::Window& window, int64_t depth, int64_t channels);

}  // namespace systola::npu
