#include "compiler/npu/matrix_problem.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"

namespace systola::npu {
namespace {

// [taps..., depth, channels] to [taps..., joined * depth, channels], where each output channel has
// its own weights in its group's rows, and the zero point in the others.
Operand block_diagonal(const Operand& weights, int64_t group_channels, int64_t joined,
                       DramMap& dram) {
  const LazyTensor source = *dram.constant(weights.buffer);
  const int64_t depth = weights.layout.shape.end()[-2];
  const int64_t channels = weights.layout.shape.back();
  Layout compact = weights.layout;
  for (size_t d = 0; d + 2 < compact.shape.size(); ++d) {
    if (compact.strides[d] == 0) compact.shape[d] = 1;
  }
  Dims shape = compact.shape;
  shape.end()[-2] *= joined;
  const LazyTensor spread({weights.type, shape}, [=] {
    const Tensor own = source.get().view(compact);
    Tensor result = Tensor::filled(weights.type, shape, weights.zero_point);
    for (int64_t row = 0; row < own.count() / channels; ++row) {
      for (int64_t first = 0; first < channels; first += group_channels) {
        const int64_t block = row / depth * joined + first / group_channels % joined;
        std::memcpy(result.data() + (block * depth + row % depth) * channels + first,
                    own.data() + row * channels + first, group_channels);
      }
    }
    return result;
  });
  Dims full = weights.layout.shape;
  full.end()[-2] *= joined;
  return {dram.add_constant("weights", spread), weights.type, Layout::dense(shape).broadcast(full),
          weights.zero_point};
}

}  // namespace

int MatrixProblem::batch_axes() const {
  int count = nest.rank() - 3;
  while (count > 0 && !varies_weights(nest, count - 1)) --count;
  return count;
}

MatrixProblem pose_problem(const Target& target, MatrixKernel kernel, DramMap& dram) {
  const isa::Config& config = target.config;
  MatrixProblem problem{.nest = std::move(kernel.nest), .groups = kernel.groups};
  Nest& nest = problem.nest;
  if (kernel.bias) nest.sides.push_back(*kernel.bias);
  shape_for_matrix(nest);
  Operand& weights = *nest.weights;
  problem.constant_weights = dram.constant(weights.buffer).has_value();
  problem.group_depth = weights.layout.shape.end()[-2];
  problem.group_channels = nest.shape().back() / kernel.groups;
  problem.anchor = {.tile_channels = config.cols, .has_bias = kernel.bias.has_value()};

  const int64_t joined = std::min(
      {kernel.groups, config.rows / problem.group_depth, config.cols / problem.group_channels});
  const bool one_tap = std::ranges::all_of(nest.window, [](auto axis) { return axis.size == 1; });
  if (kernel.groups > 1 && problem.group_depth == 1 && problem.group_channels == 1 &&
      target.has(isa::Semantics::depthwise)) {
    problem.mode = isa::Semantics::depthwise;
    problem.group_channels = std::exchange(problem.groups, 1);
    problem.anchor.tile_channels = std::min(config.rows, config.cols);
  } else if (joined > 1 && problem.constant_weights) {
    weights = block_diagonal(weights, problem.group_channels, joined, dram);
    problem.group_depth *= joined;
    problem.group_channels *= joined;
    problem.groups = ceil_div(kernel.groups, joined);
  } else if (!problem.constant_weights && one_tap && weights.layout.strides.end()[-2] == 1 &&
             weights.layout.strides.back() != 1 && target.has(isa::Semantics::matmul_t)) {
    problem.mode = isa::Semantics::matmul_t;
  }
  return problem;
}

isa::Instruction matrix_instruction(const Target& target, const MatrixProblem& problem,
                                    const isa::Window& window, int64_t depth, int64_t channels) {
  const Nest& nest = problem.nest;
  isa::Matrix matrix{.data = window,
                     .depth = problem.is_depthwise() ? 1 : depth,
                     .channels = channels,
                     .weight_stride = problem.mode == isa::Semantics::matmul_t ? depth : channels,
                     .data_signed = nest.source->type == DType::i8,
                     .weight_signed = nest.weights->type == DType::i8,
                     .data_zero_point = nest.source->zero_point,
                     .weight_zero_point = nest.weights->zero_point};
  // Neighbouring pixels are neighbouring bytes, so a row of taps is one deep read. This is what
  // lets a layer with few channels fill the array.
  const bool adjacent = !nest.source->chip_address || pixel_stride(*nest.source, depth) == depth;
  if (!problem.is_depthwise() && adjacent && nest.window.end()[-2].dilation == 1 &&
      window.taps_x * depth <= target.limits.count) {
    matrix.depth *= std::exchange(matrix.data.taps_x, 1);
    matrix.data.kx_step = 0;
  }
  return {.opcode = target.opcode(problem.mode), .fields = matrix};
}

}  // namespace systola::npu
