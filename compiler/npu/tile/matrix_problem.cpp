#include "compiler/npu/tile/matrix_problem.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler/npu/tile/tap_blocks.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

// Without the repeats along axes that the weights do not vary on.
Layout compact_layout(const Operand& weights) {
  Layout compact = weights.layout;
  for (size_t d = 0; d + 2 < compact.shape.size(); ++d) {
    if (compact.strides[d] == 0) compact.shape[d] = 1;
  }
  return compact;
}

// [taps..., depth, channels] to [taps..., joined * depth, channels], where each output channel has
// its own weights in its group's rows, and the zero point in the others.
Operand block_diagonal(const Operand& weights, int64_t group_channels, int64_t joined,
                       DramMap& dram) {
  const int64_t depth = weights.layout.shape.end()[-2];
  const int64_t groups = weights.layout.shape.back() / group_channels;
  const Layout compact = compact_layout(weights);
  Dims shape = compact.shape;
  shape.end()[-2] *= joined;
  isa::PackingStep step{shape, weights.zero_point.value};
  for (int64_t place = 0; place < joined; ++place) {
    // Every group that has this place in its block.
    const auto groups_in = [&](Layout layout, int64_t first_row) {
      layout.offset +=
          first_row * layout.strides.end()[-2] + place * group_channels * layout.strides.back();
      layout.shape.end()[-2] = depth;
      layout.shape.back() = group_channels;
      layout.shape.insert(layout.shape.end() - 1, ceil_div(groups - place, joined));
      layout.strides.insert(layout.strides.end() - 1,
                            joined * group_channels * layout.strides.back());
      return layout;
    };
    step.copies.push_back({groups_in(compact, 0), groups_in(Layout::dense(shape), place * depth)});
  }
  Dims full = weights.layout.shape;
  full.end()[-2] *= joined;
  return {dram.add_packed("weights", weights.buffer, step), weights.type,
          Layout::dense(shape).broadcast(full), weights.zero_point};
}

// Where only whole pixels are aligned, a thin layer leaves rows of the array idle. With a stride
// along x, the pixels of a stride can count as one deeper pixel, if zeros pad the weights.
void fold_stride_into_depth(const isa::Config& config, Nest& nest, DramMap& dram) {
  const int x = nest.rank() - 2;
  Layout& source = nest.source->layout;
  Operand& weights = *nest.weights;
  const graph::WindowAxis window = nest.window[x];
  const int64_t depth = source.shape.back();
  if (depth % config.data_alignment_bytes == 0 || nest.source->chip_address || window.size == 1 ||
      window.dilation != 1 || window.pad_before < 0 || source.shape[x] % window.stride != 0 ||
      (depth > 1 && source.strides[x] != depth * source.strides.back())) {
    return;
  }
  const int64_t lead = round_up(window.pad_before, window.stride) - window.pad_before;
  const int64_t taps = ceil_div(lead + window.size, window.stride);
  const int64_t folded = window.stride * depth;
  if (taps * ceil_div(folded, config.rows) >= window.size * ceil_div(depth, config.rows)) return;

  Layout compact = compact_layout(weights);
  compact.shape[x] = window.size;
  Dims shape = compact.shape;
  Dims full = weights.layout.shape;
  shape[x] = full[x] = taps;
  shape[x + 1] = full[x + 1] = folded;
  Dims roomy = compact.shape;
  roomy[x] = taps * window.stride;
  Dims origin(roomy.size(), 0);
  origin[x] = lead;
  const isa::PackingStep step{shape,
                              weights.zero_point.value,
                              {{compact, Layout::dense(roomy).box(origin, compact.shape)}}};
  weights = {dram.add_packed("weights", weights.buffer, step), weights.type,
             Layout::dense(shape).broadcast(full), weights.zero_point};
  if (taps == 1) weights.layout.strides[x] = 0;
  source.shape[x] /= window.stride;
  source.shape.back() = folded;
  source.strides.back() = source.strides[x] / depth;
  source.strides[x] *= window.stride;
  nest.window[x] = {.size = taps, .pad_before = ceil_div(window.pad_before, window.stride)};
}

// How many groups fit side by side on the array's diagonal.
int64_t joinable_groups(const isa::Config& config, const Nest& nest, int64_t groups) {
  return std::min({groups, config.rows / nest.weights->layout.shape.end()[-2],
                   config.cols / (nest.shape().back() / groups)});
}

// Neighbouring pixels of `depth` channels are neighbouring bytes, so a row of taps is one deep
// read. This is what lets a layer with few channels fill the array.
bool can_join_taps(const Target& target, const Nest& nest, int64_t taps_x, int64_t depth) {
  return depth % nest.pixel_alignment_bytes == 0 &&
         (!nest.source->chip_address || pixel_stride(*nest.source, depth) == depth) &&
         nest.window.end()[-2].dilation == 1 && taps_x * depth <= target.limits.count;
}

bool has_one_tap(const Nest& nest) {
  return std::ranges::all_of(nest.window, [](auto axis) { return axis.size == 1; });
}

isa::ProductFacts facts_of(const Target& target, const MatrixProblem& problem, int64_t joined) {
  const Nest& nest = problem.nest;
  const Dims& strides = nest.weights->layout.strides;
  const int64_t taps_x = nest.window.end()[-2].size;
  const bool joins_taps = problem.constant_weights && joined == problem.groups &&
                          can_join_taps(target, nest, taps_x, joined);
  const int64_t passes_x = joins_taps ? ceil_div(taps_x * joined, target.config.rows) : taps_x;
  return {.groups = problem.groups,
          .group_depth = problem.group_depth,
          .group_channels = problem.group_channels,
          .one_tap = has_one_tap(nest),
          .constant_weights = problem.constant_weights,
          .weights_run_along_depth = strides.end()[-2] == 1 && strides.back() != 1,
          .fills_rows_with_taps = passes_x != taps_x,
          .gains_from_tap_blocks =
              count_tap_blocks(target, nest) < nest.window.end()[-3].size * passes_x};
}

}  // namespace

bool is_aligned_in_place(const Target& target, const MatrixKernel& kernel) {
  const Nest& nest = kernel.nest;
  const Layout& source = nest.source->layout;
  Dims starts{source.offset};
  for (int d = 0; d + 1 < nest.rank(); ++d) {
    if (source.shape[d] > 1) starts.push_back(source.strides[d]);
  }
  const int64_t joined = std::max<int64_t>(joinable_groups(target.config, nest, kernel.groups), 1);
  if (joined < kernel.groups) starts.push_back(joined * nest.weights->layout.shape.end()[-2]);
  return std::ranges::all_of(
      starts, [&](int64_t bytes) { return bytes % target.config.data_alignment_bytes == 0; });
}

bool has_weights_in_place(const Target& target, const MatrixKernel& kernel) {
  const Nest& nest = kernel.nest;
  const int64_t down = nest.weights->layout.strides.end()[-2];
  const int64_t across = nest.weights->layout.strides.back();
  const bool transposes = target.hardware.find(isa::Semantics::matmul_t) != nullptr;
  return kernel.groups == 1 && has_one_tap(nest) && down > 0 && across > 0 &&
         std::max(down, across) < target.config.scratchpad_bytes &&
         (across == 1 || (down == 1 && transposes));
}

bool suits_panels(const MatrixProblem& problem, int64_t channels, int64_t depth) {
  if (!problem.panels) return true;
  const auto& [cols, nibbles, sparse_factor, line_bytes] = *problem.panels;
  const bool whole_tiles = channels >= problem.group_channels || channels % cols == 0;
  if (sparse_factor > 1) return whole_tiles && depth % isa::kSparseGroup == 0;
  if (!nibbles) return whole_tiles || cols % channels == 0;
  return whole_tiles && (depth >= problem.group_depth || depth % nibbles->span_depth == 0);
}

bool chunks_are_aligned(const MatrixProblem& problem, int64_t channels) {
  if (!problem.nest.source->chip_address) return true;
  const int64_t alignment = problem.nest.pixel_alignment_bytes;
  const int64_t all = problem.is_depthwise() ? problem.group_channels : problem.group_depth;
  return (channels >= all || channels % alignment == 0) &&
         (problem.groups == 1 || all % alignment == 0);
}

int MatrixProblem::batch_axes() const {
  int count = nest.rank() - 3;
  while (count > 0 && !varies_weights(nest, count - 1)) --count;
  return count;
}

MatrixProblem pose_problem(const Target& target, MatrixKernel kernel, DramMap& dram) {
  const isa::Config& config = target.config;
  MatrixProblem problem{.nest = std::move(kernel.nest), .groups = kernel.groups};
  problem.by_halves = kernel.by_halves;
  Nest& nest = problem.nest;
  if (kernel.bias) nest.sides.push_back(*kernel.bias);
  shape_for_matrix(nest);
  nest.pixel_alignment_bytes = config.data_alignment_bytes;
  Operand& weights = *nest.weights;
  problem.constant_weights = dram.constant(weights.buffer).has_value();
  if (kernel.groups == 1 && problem.constant_weights && !kernel.is_sparse)
    fold_stride_into_depth(config, nest, dram);
  problem.group_depth = weights.layout.shape.end()[-2];
  problem.group_channels = nest.shape().back() / kernel.groups;

  const int64_t joined = joinable_groups(config, nest, kernel.groups);
  isa::ProductFacts facts = facts_of(target, problem, joined);
  const bool is_one_matrix =
      problem.constant_weights && facts.one_tap && kernel.groups == 1 &&
      element_count(compact_layout(weights).shape) == problem.group_depth * problem.group_channels;
  facts.nibble_weights =
      is_one_matrix && suits_nibbles(config, dram, weights) &&
      std::max({config.weight_group, config.rows, config.cols}) <= target.limits.count;
  facts.sparse_weights = kernel.is_sparse;
  problem.instruction = &target.select(facts);
  if (code_of(problem.instruction->semantics).matrix->nibbles) {
    problem.panels = {config.cols, isa::NibbleLines(config)};
  } else if (kernel.is_sparse) {
    problem.panels = {config.cols, {}, config.sparse_factor, config.sparse_line_bytes()};
  } else if (is_one_matrix && target.shares_weights && config.cols <= target.limits.count) {
    problem.panels = {config.cols};
  }
  problem.anchor = {.tile_channels = target.hardware.tile_channels(problem.instruction->semantics),
                    .has_bias = kernel.bias.has_value()};
  if (problem.is_depthwise()) {
    problem.group_channels = std::exchange(problem.groups, 1);
  } else if (joined > 1 && problem.constant_weights) {
    weights = block_diagonal(weights, problem.group_channels, joined, dram);
    problem.group_depth *= joined;
    problem.group_channels *= joined;
    problem.groups = ceil_div(kernel.groups, joined);
  }
  return problem;
}

isa::Instruction matrix_instruction(const Target& target, const MatrixProblem& problem,
                                    const isa::Window& window, int64_t depth, int64_t channels) {
  const Nest& nest = problem.nest;
  isa::Matrix matrix{.data = window,
                     .depth = problem.is_depthwise() ? 1 : depth,
                     .channels = channels,
                     .weight_stride = problem.is_transposed() ? depth : channels,
                     .data_signed = nest.source->type == DType::i8,
                     .weight_signed = nest.weights->type == DType::i8,
                     .data_zero_point = nest.source->zero_point.tagged(),
                     .weight_zero_point = nest.weights->zero_point.tagged()};
  if (nest.weights->chip_address) {
    matrix.weight_stride = nest.weights->layout.strides.end()[problem.is_transposed() ? -1 : -2];
  } else if (problem.panels) {
    const int64_t cols = problem.panels->cols;
    matrix.weight_stride = problem.panels->line_bytes;
    if (problem.panels->nibbles) {
      matrix.channels = round_up(channels, cols);
      matrix.weight_signed = false;
    } else if (channels > cols || problem.panels->sparse_factor > 1) {
      matrix.batches = ceil_div(channels, cols);
      matrix.channels = cols;
      matrix.weight_batch_stride = count_taps(window) * problem.panels->size_bytes(depth, 1);
    }
  }
  if (!problem.is_depthwise() && can_join_taps(target, nest, window.taps_x, depth)) {
    matrix.depth *= std::exchange(matrix.data.taps_x, 1);
    matrix.data.kx_step = 0;
  }
  return {.opcode = problem.instruction->opcode, .fields = matrix};
}

}  // namespace systola::npu
