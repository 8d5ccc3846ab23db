#include "compiler/cpu/products/matrix_tiles.h"

#include <algorithm>

#include "compiler/cpu/products/panels.h"
#include "compiler/cpu/products/zero_points.h"
#include "compiler/loops/lower/reduction.h"
#include "compiler/loops/transforms.h"
#include "core/arithmetic.h"

namespace systola::cpu {
namespace {

using namespace loops;

constexpr int64_t kLeastTileDepth = TileStep::kMostDepth / 2;

// A tile's rows are one stride apart, so they lie within a line of the data. The last tile of a
// line, and the second of an odd pair, go back over rows that another has, and give the same again.
class TiledKernel {
 public:
  TiledKernel(Schedules& schedules, Gemm gemm)
      : schedules_(schedules),
        gemm_(with_stored_weights(schedules, std::move(gemm))),
        product_(gemm_.product),
        kernel_(product_.node, gemm_.kind) {
    const Layout& data = product_.data.layout;
    const int first_depth = gemm_.batch_axes + gemm_.row_axes;
    const Layout rows = collapsed(data, gemm_.batch_axes, first_depth);
    depth_ = collapsed(data, first_depth, product_.data.rank());
    line_ = rows.shape.back();
    step_.rows = even_block(line_, TileStep::kMostRows);
    step_.depth =
        depth_.shape.back() % TileStep::kMostDepth == 0 ? TileStep::kMostDepth : kLeastTileDepth;
    step_.row_stride = rows.strides.back();
    depth_.shape.back() /= step_.depth;
    depth_.strides.back() = step_.depth;
    line_tiles_ = ceil_div(line_, step_.rows);
    tiles_ = element_count(rows.shape) / line_ * line_tiles_;
  }

  // A task takes a block of the weights, which stays in the second cache, past some pairs of tiles.
  void add(const Chooser& chooser) {
    constexpr int64_t kTaskPairs = 4;
    const Dims& result = product_.epilogue.result.shape();
    const int64_t depth = element_count(depth_.shape) * step_.depth;
    const int64_t panels = ceil_div(result.back(), TileStep::kColumns);
    const int64_t pairs = ceil_div(tiles_, 2);
    int64_t block_panels =
        even_block(panels, schedules_.target().l2_bytes / 4 / (depth * TileStep::kColumns));
    const std::array knobs{Knob{"block_panels", &block_panels, 1, panels}};
    chooser.choose("cpu.tiles.1", knobs, [&] {
      return std::vector{tuning::Candidate{values_of(knobs), 1, {log_of(depth)}}};
    });

    panels_ = pack_panels(schedules_, gemm_, TileStep::kColumns);
    terms_ = zero_point_terms(schedules_, gemm_);
    Function& function = kernel_.function;
    sums_ = function.add_buffer(
        {"sums", DType::i32, 2 * step_.rows * TileStep::kColumns, Space::scratch});
    Nest tasks{function};
    batch_ = tasks.add_loops("b", {result.begin(), result.begin() + gemm_.batch_axes});
    const Index first_panel =
        tasks.add_loops("block", {ceil_div(panels, block_panels)})[0] * block_panels;
    const Index first_pair =
        tasks.add_loops("pairs", {ceil_div(pairs, kTaskPairs)})[0] * kTaskPairs;
    const Var pair = function.add_var("pair");
    const Var panel = function.add_var("panel");
    const Loop across{panel, min(block_panels, panels - first_panel), LoopKind::serial,
                      multiply(first_pair + pair, first_panel + panel)};
    tasks.finish = {step(TileStep::open),
                    Loop{pair, min(kTaskPairs, pairs - first_pair), LoopKind::serial, {across}},
                    step(TileStep::close)};
    constexpr int64_t kMacsPerCycle = 512;
    kernel_.launch.model_macs = product_.node.product()->model_macs;
    kernel_.launch.executed_macs = checked_mul(element_count(result), depth);
    if (kernel_.launch.executed_macs / kMacsPerCycle >= kLeastSharedCycles)
      parallelize(tasks, fuse(tasks, tasks.vars(false)));
    schedules_.launch_scheduled(kernel_, tasks);
  }

 private:
  TileStep step(TileStep::Kind kind, std::vector<Access> at = {}) const {
    return {kind, step_.rows, step_.depth, step_.row_stride, std::move(at)};
  }

  std::vector<Index> position_of(const Index& wanted_tile, const Index& row) const {
    const Dims& result = product_.epilogue.result.shape();
    const Index tile = min(wanted_tile, tiles_ - 1);
    const Index first =
        tile / line_tiles_ * line_ + min(tile % line_tiles_ * step_.rows, line_ - step_.rows);
    std::vector<Index> position = batch_;
    std::ranges::copy(unflatten(first + row, {result.begin() + gemm_.batch_axes, result.end() - 1}),
                      std::back_inserter(position));
    return position;
  }

  Block multiply(const Index& pair, const Index& panel) {
    Nest depth{kernel_.function};
    Index offset;
    Index chunk;
    for (size_t axis = 0; axis < depth_.shape.size(); ++axis) {
      const Index k = depth.add_loop("k", depth_.shape[axis]);
      offset = offset + k * depth_.strides[axis];
      chunk = chunk * depth_.shape[axis] + k;
    }
    std::vector<Access> operands;
    for (const int half : {0, 1}) {
      Access& data =
          operands.emplace_back(kernel_.at(product_.data, position_of(pair * 2 + half, 0)));
      data.index = data.index + offset;
    }
    std::vector<Index> in_panels = batch_;
    in_panels.insert(in_panels.end(), {panel, chunk * (step_.depth / kByteGroup)});
    operands.push_back(kernel_.at(panels_, in_panels));
    depth.finish = {step(TileStep::add, std::move(operands))};
    Block block{step(TileStep::clear)};
    append(block, lower(depth));
    block.emplace_back(step(TileStep::store, {{sums_, 0}}));
    append(block, finish(pair, panel));
    return block;
  }

  Block finish(const Index& pair, const Index& panel) {
    Nest nest{kernel_.function};
    const Index half = nest.add_loop("half", 2);
    const Index row = nest.add_loop("m", step_.rows);
    const Var column = nest.add_loop("n", TileStep::kColumns);
    std::vector<Index> position = position_of(pair * 2 + half, row);
    position.push_back(panel * TileStep::kColumns + column);
    const Access sum = nest.add_temporary(DType::i32);
    const Access stored{sums_, (half * step_.rows + row) * TileStep::kColumns + column};
    Block body{copy(sum, DType::i32, {stored}, DType::i32)};
    append(body, add_terms(kernel_, terms_, position, sum));
    append(body, finish_product(kernel_, nest, product_, position, sum));
    const int64_t columns = product_.epilogue.result.shape().back();
    if (columns % TileStep::kColumns != 0)
      body = {If{{columns - 1 - position.back()}, std::move(body)}};
    nest.finish = std::move(body);
    schedules_.tile_in_vectors(nest, column, TileStep::kColumns / schedules_.width());
    return lower(nest);
  }

  Schedules& schedules_;
  Gemm gemm_;
  const Product& product_;
  KernelBuilder kernel_;
  TileStep step_;
  Layout depth_;  // of the data, in steps
  int64_t line_ = 1;
  int64_t line_tiles_ = 1;
  int64_t tiles_ = 1;
  Value panels_;
  std::vector<Value> terms_;
  BufferId sums_ = 0;
  std::vector<Index> batch_;
};

}  // namespace

bool suits_tiles(const Target& target, const Product& product) {
  constexpr int64_t kFewestRows = 7;
  const Dims& weights = product.weights.shape();
  const graph::Conv* conv = product.node.as<graph::Conv>();
  return target.has_tiles && weights.end()[-2] % kLeastTileDepth == 0 &&
         weights.back() / (conv != nullptr ? conv->groups : 1) >= TileStep::kColumns / 2 &&
         product.node.type.shape.end()[-2] >= kFewestRows;
}

void add_tiled_product(Schedules& schedules, Gemm gemm, const Chooser& chooser) {
  TiledKernel(schedules, std::move(gemm)).add(chooser);
}

}  // namespace systola::cpu
