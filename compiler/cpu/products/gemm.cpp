#include "compiler/cpu/products/gemm.h"

#include <algorithm>

#include "compiler/cpu/products/gemm_space.h"
#include "compiler/cpu/products/panels.h"
#include "compiler/cpu/products/zero_points.h"
#include "compiler/loops/lower/movement.h"
#include "compiler/loops/lower/reduction.h"
#include "compiler/loops/transforms.h"
#include "core/arithmetic.h"

namespace systola::cpu {
namespace {

using namespace loops;

constexpr int64_t kLineBytes = 64;

// A single column has no stride for lanes to follow.
int64_t lanes_of(const Target& target, const Product& product) {
  if (product.weights.shape().back() == 1) return 1;
  const int64_t sum_bytes = std::max<int64_t>(size_bytes(product.sum_type()), 4);
  return std::max<int64_t>(target.vector_bytes / sum_bytes, 1);
}

class GemmKernel {
 public:
  GemmKernel(Schedules& schedules, Gemm gemm)
      : schedules_(schedules),
        gemm_(with_stored_weights(schedules, std::move(gemm))),
        product_(gemm_.product),
        kernel_(product_.node, gemm_.kind),
        nest_{kernel_.function},
        group_(gemm_.group) {
    const Layout& data = product_.data.layout;
    const int first_depth = gemm_.batch_axes + gemm_.row_axes;
    const Layout rows = collapsed(data, gemm_.batch_axes, first_depth);
    depth_ = collapsed(data, first_depth, product_.data.rank());
    depth_.shape.back() /= group_;
    depth_.strides.back() *= group_;
    shape_ = {.rows = element_count(rows.shape),
              .columns = product_.weights.shape().back(),
              .depth = element_count(depth_.shape),
              .lanes = lanes_of(schedules.target(), product_),
              .weight_bytes = size_bytes(panel_type(gemm_)) * group_,
              .is_integer = !is_float(product_.sum_type()) && group_ < kByteGroup,
              .rows_are_even = rows.shape.size() == 1,
              .batches = element_count({data.shape.begin(), data.shape.begin() + gemm_.batch_axes}),
              .line = depth_.shape.back()};
  }

  const GemmShape& shape() const { return shape_; }

  void add(const GemmTiling& tiling) {
    tiling_ = tiling;
    tiling_.block_tiles = std::min(tiling.block_tiles, ceil_div(shape_.rows, tiling.rows));
    tiling_.block_panels =
        std::min(tiling.block_panels, ceil_div(shape_.columns, tiling.vectors * shape_.lanes));
    const Value panels = pack_panels(schedules_, gemm_, tiling_.vectors * shape_.lanes);
    if (group_ == kByteGroup) corrections_ = zero_point_terms(schedules_, gemm_);
    define(panels);
    schedule();
    kernel_.launch.model_macs = product_.node.product()->model_macs;
    kernel_.launch.executed_macs =
        checked_mul(element_count(product_.epilogue.result.shape()), shape_.depth * group_);
    schedules_.launch_scheduled(kernel_, nest_);
  }

 private:
  // The columns are split here already, since the weights are addressed by panel.
  void define(const Value& panels) {
    const Dims& result = product_.epilogue.result.shape();
    std::vector<Index> position =
        nest_.add_loops("b", {result.begin(), result.begin() + gemm_.batch_axes});
    batches_ = nest_.vars(false);
    std::vector<Index> in_panels = position;
    row_ = nest_.add_loop("m", shape_.rows);
    for (const Index& part : unflatten(row_, {result.begin() + gemm_.batch_axes, result.end() - 1}))
      position.push_back(part);
    Access data = kernel_.at(product_.data, position);
    const Var column = nest_.add_loop("n", shape_.columns);
    position.emplace_back(column);
    Index step;
    for (size_t axis = 0; axis < depth_.shape.size(); ++axis) {
      const Var k = nest_.add_loop("k", depth_.shape[axis], true);
      data.index = data.index + Index(k) * depth_.strides[axis];
      step = step * depth_.shape[axis] + k;
    }
    columns_ = split(nest_, column, tiling_.vectors * shape_.lanes, Tail::peel);
    in_panels.insert(in_panels.end(), {columns_.outer, step, columns_.inner});
    weights_ = kernel_.at(panels, in_panels);
    batch_weights_ = kernel_.at(panels, std::span(in_panels).first(gemm_.batch_axes));

    const DType type = product_.sum_type();
    const Access sum = nest_.add_accumulator(type, 0, combination(graph::ReduceOp::sum, type));
    nest_.update = {MultiplyAdd{sum, data, weights_, group_}};
    nest_.update_may_overrun = true;
    nest_.finish = add_terms(kernel_, corrections_, position, sum);
    append(nest_.finish, finish_product(kernel_, nest_, product_, position, sum));
    nest_.roll_finish = is_long(product_.epilogue.map);
  }

  // From the outside: batches, blocks of the data, blocks of the weights, blocks of the depth,
  // tiles down and panels across in either order, the depth, and the register tile.
  void schedule() {
    const auto [tile, tile_row] = split(nest_, row_, tiling_.rows, Tail::balance);
    const auto [vector, lane] = split(nest_, columns_.inner, shape_.lanes, Tail::guard);
    const SplitLoops panels = split(nest_, columns_.outer, tiling_.block_panels, Tail::shorten);
    const SplitLoops tiles = split(nest_, tile, tiling_.block_tiles, Tail::shorten);
    const int64_t unrolling = divisor_of(shape_.line, tiling_.unroll);
    const SplitLoops last = split(nest_, nest_.loops.back().var, unrolling, Tail::shorten);

    // The outermost axis of the depth is the one that is cut into blocks.
    const NestLoop outermost = nest_.loop(nest_.vars(true).front());
    const int64_t blocks = ceil_div(shape_.depth, tiling_.block_depth);
    const int64_t block_extent = ceil_div(outermost.extent.constant(), blocks);
    const Var depth_block = split(nest_, outermost.var, block_extent, Tail::shorten).outer;

    std::vector<Var> tasks = batches_;
    tasks.insert(tasks.end(), {tiles.outer, panels.outer});
    std::vector<Var> order = tasks;
    std::vector<Var> depth = nest_.vars(true);
    std::array within{tiles.inner, panels.inner};
    if (tiling_.panels_outside != 0) std::swap(within[0], within[1]);
    order.insert(order.end(), {depth_block, within[0], within[1]});
    if (blocks == 1) std::swap(order[tasks.size()], order[tasks.size() + 1]);
    order.insert(order.end(), depth.begin() + 1, depth.end());
    order.insert(order.end(), {tile_row, vector, lane});
    reorder(nest_, order);
    for (const Var var : {last.inner, tile_row, vector}) unroll(nest_, var);
    vectorize(nest_, lane);

    const int64_t block_steps = shape_.depth / outermost.extent.constant() * block_extent;
    const Index next_block = Index(panels.outer) * (tiling_.block_panels * shape_.depth) +
                             (depth_block + Index(1)) * (tiling_.block_panels * block_steps);
    const int64_t inner = tiling_.panels_outside != 0 ? tiling_.block_tiles : tiling_.block_panels;
    Index turn = (Index(within[0]) * inner + within[1]) * (block_steps / unrolling);
    int64_t turns = 1;
    for (size_t i = depth.size() - 2; i > 0; --i) {
      turn = turn + Index(depth[i]) * turns;
      turns *= nest_.loop(depth[i]).extent.constant();
    }
    if (tiling_.prefetch != 0)
      prefetch(nest_.loop(depth[depth.size() - 2]), next_block, turn, unrolling);

    if (blocks == 1 && nest_.loop(within[0]).extent.as_constant()) tasks.push_back(within[0]);
    if (tiling_.parallel != 0) parallelize(nest_, fuse(nest_, tasks));
  }

  // While the tiles pass one block of the weights, they fetch the next from memory between them.
  // `next_block` is in steps of the depth, and `turn` counts the iterations of `loop` in a block.
  void prefetch(NestLoop& loop, const Index& next_block, const Index& turn,
                int64_t unrolling) const {
    const int64_t element_bytes = shape_.weight_bytes / group_;
    const int64_t step_elements = tiling_.vectors * shape_.lanes * group_;
    const int64_t pace = ceil_div(unrolling * step_elements, tiling_.block_tiles);
    const Index ahead = batch_weights_.index + next_block * step_elements + turn * pace;
    for (int64_t line = 0; line * kLineBytes < pace * element_bytes; ++line) {
      loop.prologue.emplace_back(
          Prefetch{{weights_.buffer, ahead + line * kLineBytes / element_bytes}});
    }
  }

  Schedules& schedules_;
  Gemm gemm_;
  const Product& product_;
  KernelBuilder kernel_;
  Nest nest_;
  int group_;
  Layout depth_;  // of the data, in instructions
  GemmShape shape_;
  GemmTiling tiling_;
  std::vector<Value> corrections_;
  std::vector<Var> batches_;
  Var row_;
  SplitLoops columns_;
  Access weights_;
  Access batch_weights_;  // the start of the batch's panels
};

}  // namespace

Layout collapsed(const Layout& layout, int first, int end) {
  std::vector<Layout> part{{{layout.shape.begin() + first, layout.shape.begin() + end},
                            {layout.strides.begin() + first, layout.strides.begin() + end}}};
  collapse_axes(part);
  if (part[0].shape.empty()) return {{1}, {1}};
  return part[0];
}

Gemm with_stored_weights(Schedules& schedules, Gemm gemm) {
  Value& weights = gemm.product.weights;
  for (int axis = 0; axis < gemm.batch_axes; ++axis) {
    if (weights.layout.strides[axis] == 0) weights.layout.shape[axis] = 1;
  }
  weights = stored_weights(schedules, gemm.product.node, weights);
  return gemm;
}

void add_gemm(Schedules& schedules, Gemm gemm, const Chooser& chooser) {
  GemmKernel kernel(schedules, std::move(gemm));
  GemmTiling tiling = choose_tiling(schedules.target(), kernel.shape());
  chooser.choose("cpu.product.2", knobs_of(tiling, kernel.shape()),
                 [&] { return gemm_candidates(schedules.target(), kernel.shape()); });
  kernel.add(tiling);
}

void add_gemm(Schedules& schedules, Gemm gemm, const GemmTiling& tiling) {
  GemmKernel(schedules, std::move(gemm)).add(tiling);
}

}  // namespace systola::cpu
