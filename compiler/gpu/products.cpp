// Matrix products and convolutions, tiled through shared memory. While a block multiplies one step
// of the depth, its loads for the next are in flight to registers.
#include "compiler/gpu/tiling.h"
#include "compiler/loops/lower/movement.h"
#include "compiler/loops/lower/reduction.h"
#include "core/arithmetic.h"

namespace systola::gpu {
namespace {

using namespace loops;

// The two halves of copying an operand's tile.
struct Staging {
  std::function<Block(const Index& step)> fetch;    // to registers, a step ahead
  std::function<Block(const Index& step)> deliver;  // to shared memory
};

// Each takes registers for its address as well as its value.
constexpr int64_t kMostLoadsInFlight = 8;

class ProductKernel {
 public:
  ProductKernel(Schedules& schedules, const Product& product, bool on_tensor_cores)
      : schedules_(schedules),
        product_(product),
        matrices_(as_matrices(schedules, product, on_tensor_cores)),
        tiling_(choose_tiling(matrices_, on_tensor_cores)),
        kernel_(product.node, std::string(product.node.is<graph::Conv>() ? "conv" : "matmul") +
                                  (on_tensor_cores ? " mma" : "")),
        function_(kernel_.function),
        block_(function_.add_var("block")),
        thread_(function_.add_var("thread")),
        tile_(on_tensor_cores ? tensor_cores(function_, tiling_.shape, thread_, matrices_,
                                             schedules.target().arch)
                              : multiply_adds(function_, tiling_.shape, thread_, matrices_)) {}

  void add() {
    const TileShape& shape = tiling_.shape;
    const Dims grid{tiling_.splits, matrices_.batches, ceil_div(matrices_.data.lines, shape.rows),
                    ceil_div(matrices_.weights.lines, shape.columns)};
    const std::vector<Index> place = unflatten(block_, grid);
    split_ = place[0];
    batch_ = place[1];
    if (tiling_.splits > 1) {
      Dims sums = product_.node.type.shape;
      sums.insert(sums.begin(), tiling_.splits);
      partial_ = schedules_.planner.temporary({product_.sum_type(), sums});
    }

    Block body = accumulate(stage(matrices_.data, tile_.data, place[2]),
                            stage(matrices_.weights, tile_.weights, place[3]));
    for (const SumRun& run : tile_.sums)
      append(body,
             finish(run, place[2] * shape.rows + run.row, place[3] * shape.columns + run.column));
    function_.body = {Loop{block_,
                           element_count(grid),
                           LoopKind::parallel,
                           {Loop{thread_, tiling_.threads, LoopKind::thread, std::move(body)}}}};
    kernel_.launch.model_macs = product_.node.product()->model_macs;
    kernel_.launch.executed_macs = checked_mul(element_count(grid) * shape.rows * shape.columns,
                                               tiling_.split_steps * tile_.depth);
    schedules_.planner.launch(std::move(kernel_));
    if (partial_) add_splits();
  }

 private:
  // Neighbouring threads take neighbouring runs. `tile_index` counts tiles along the lines.
  Staging stage(const Operand& operand, const SharedTile& tile, const Index& tile_index) {
    const int64_t run = operand.run;
    const int64_t lines = tile.lines / (operand.along_depth ? 1 : run);
    const int64_t depth = tile_.depth / (operand.along_depth ? run : 1);
    const int64_t loads = ceil_div(lines * depth, tiling_.threads);
    const int64_t turns = std::min(loads, kMostLoadsInFlight);
    const BufferId held =
        function_.add_buffer({"held", operand.dtype, turns * run, Space::registers});
    const Var round = function_.add_var("round");
    const Var turn = function_.add_var("turn");
    const Var lane = function_.add_var("l");
    const Index item =
        (Index(round) * (loads > turns ? turns : 0) + turn) * tiling_.threads + thread_;
    const Index line = operand.along_depth ? item / depth : item % lines;
    const Index k = operand.along_depth ? item % depth : item / lines;
    const Access own{held, Index(turn) * run + lane};
    const auto each = [=, this](const Assign& assign) -> Statement {
      Block block{Loop{lane, run, LoopKind::vector, {assign}}};
      if (lines * depth % (turns * tiling_.threads) != 0)
        block = {If{{lines * depth - 1 - item}, std::move(block)}};
      return Loop{turn, turns, LoopKind::unrolled, std::move(block)};
    };
    const auto load = [=, this, &operand](const Index& step) {
      const Index first = (split_ * tiling_.split_steps + step) * depth;
      const Read read = operand.read(kernel_, batch_, tile_index * lines + line, first + k, lane);
      return each(copy(own, operand.dtype, read, operand.dtype));
    };
    const Access shared =
        operand.along_depth ? tile.at(line, k * run + lane) : tile.at(line * run + lane, k);
    Assign moved = copy(shared, tile.dtype, {own}, operand.dtype);
    if (tile.zero_point != 0) moved.expr = moved.expr - Expr::integer(tile.zero_point, tile.dtype);
    const Statement store = each(moved);
    if (loads == turns) {
      return {[=](const Index& step) -> Block { return {load(step)}; },
              [=](const Index& /*step*/) -> Block { return {store}; }};
    }
    // Narrow runs are too many to hold, so they go in rounds when they are needed.
    return {[](const Index& /*step*/) { return Block(); },
            [=](const Index& step) -> Block {
              return {Loop{round, ceil_div(loads, turns), LoopKind::serial, {load(step), store}}};
            }};
  }

  Block accumulate(const Staging& data, const Staging& weights) {
    const auto fetch = [&](const Index& step) {
      Block block = data.fetch(step);
      append(block, weights.fetch(step));
      return block;
    };
    const Var step = function_.add_var("step");
    Block round = data.deliver(step);
    append(round, weights.deliver(step));
    round.emplace_back(Collective(Barrier{}));
    if (tiling_.split_steps > 1)
      round.emplace_back(If{{tiling_.split_steps - 2 - Index(step)}, fetch(step + Index(1))});
    append(round, tile_.multiply);
    round.emplace_back(Collective(Barrier{}));

    Block block = tile_.start;
    append(block, fetch(0));
    block.emplace_back(Loop{step, tiling_.split_steps, LoopKind::serial, std::move(round)});
    append(block, tile_.end);
    return block;
  }

  Block finish(const SumRun& run, const Index& row, const Index& column) {
    const int64_t columns = matrices_.weights.lines;
    // A run that may straddle the last column goes one sum at a time.
    const bool is_whole = columns % run.count == 0;
    Nest nest{function_};
    const Var lane = nest.add_loop("l", run.count);
    nest.loop(lane).kind = is_whole ? LoopKind::vector : LoopKind::unrolled;
    std::vector<Index> position = matrices_.position(batch_, row, column + lane);
    const Access sum{run.first.buffer, run.first.index + lane};
    if (partial_) {
      position.insert(position.begin(), split_);
      nest.finish = {
          copy(kernel_.at(*partial_, position), partial_->dtype, {sum}, partial_->dtype)};
    } else {
      nest.finish = finish_product(kernel_, nest, product_, position, sum);
    }
    if (matrices_.data.lines % tiling_.shape.rows != 0)
      nest.point_guards.push_back(matrices_.data.lines - 1 - row);
    if (columns % tiling_.shape.columns != 0)
      nest.point_guards.push_back(columns - 1 - (is_whole ? column : column + lane));
    return lower(nest);
  }

  // In a fixed order, so that every run gives the same bits.
  void add_splits() {
    KernelBuilder kernel(product_.node, "reduce");
    Nest nest{kernel.function};
    const std::vector<Index> position = nest.add_loops("i", product_.node.type.shape);
    std::vector<Index> from = position;
    from.insert(from.begin(), nest.add_loop("split", tiling_.splits, true));
    const Expr add = combination(graph::ReduceOp::sum, partial_->dtype);
    const Access sum = nest.add_accumulator(partial_->dtype, 0, add);
    nest.update = {Assign{sum, add, {Read{sum}, Read{kernel.at(*partial_, from)}}}};
    nest.finish = finish_product(kernel, nest, product_, position, sum);
    schedules_.launch(kernel, nest, last_point_loop(nest));
  }

  Schedules& schedules_;
  const Product& product_;
  Matrices matrices_;
  Tiling tiling_;
  KernelBuilder kernel_;
  Function& function_;
  Var block_;
  Var thread_;
  BlockTile tile_;
  Index split_;
  Index batch_;
  std::optional<Value> partial_;  // the sums of each split
};

}  // namespace

void Schedules::add_product(const Product& product) {
  // A narrower group would leave most of any tile empty.
  constexpr int64_t kLeastColumns = 8;
  const graph::Conv* conv = product.node.as<graph::Conv>();
  const bool is_narrow = conv != nullptr && conv->groups > 1 &&
                         product.node.type.shape.back() / conv->groups < kLeastColumns;
  Product stored = product;
  stored.weights = stored_weights(*this, product.node, product.weights);
  const bool stays_float32 =
      stored.weights.dtype == DType::f32 && planner.constant_of(stored.weights);
  const bool is_quantized = product.is_quantized();
  if (!is_narrow && !product.is_empty() && (is_quantized || product.node.type.dtype == DType::f32))
    return ProductKernel(
               *this, stored,
               target().has_tensor_cores() && (is_quantized || (float16 && !stays_float32)))
        .add();
  add_plain_product(*this, stored, is_narrow ? "depthwise" : conv != nullptr ? "conv" : "matmul");
}

}  // namespace systola::gpu
