#include "compiler/cpu/depthwise.h"

#include "compiler/cpu/gemm_tiling.h"
#include "compiler/loops/movement.h"
#include "compiler/loops/reduction.h"
#include "compiler/loops/transforms.h"
#include "core/arithmetic.h"

namespace systola::cpu {
namespace {

using namespace loops;

// From this width on, a window is worth a padded copy of the data.
constexpr int64_t kWideWindow = 4;

// A tile is one pixel's channels, and taps outside the data are skipped.
void tile_channels(const Schedules& schedules, Nest& nest, const Product& product) {
  const std::vector<Var> taps = nest.vars(true);
  const int64_t vectors = ceil_div(product.node.type.shape.back(), schedules.width());
  const int64_t most = is_long(product.epilogue.map) ? 4 : schedules.target().registers * 3 / 4;
  schedules.tile_in_vectors(nest, *last_point_loop(nest), even_block(vectors, most));
  if (!taps.empty() && nest.loop(taps.back()).extent.constant() < kWideWindow)
    unroll(nest, taps.back());
}

// A tile is a few pixels of a row, which share each weight that is loaded.
void tile_pixels(const Schedules& schedules, Nest& nest, const Product& product) {
  constexpr int64_t kVectors = 2;
  // The last two keep the last tap within the data, which the padding has seen to.
  nest.term_conditions.resize(nest.term_conditions.size() - 2);
  const std::vector<Var> points = nest.vars(false);
  const Var last_tap = nest.loops.back().var;
  schedules.tile_in_vectors(nest, points.back(), kVectors);
  const int64_t pixels = schedules.target().registers * 3 / 4 / kVectors;
  const Var pixel = split(nest, points[points.size() - 2], pixels, Tail::balance).inner;
  move_inside(nest, pixel, last_tap);
  unroll(nest, pixel);
  nest.roll_finish = is_long(product.epilogue.map);
}

// Pads the last spatial axis, and leaves the convolution no padding there.
Value pad_rows(Schedules& schedules, graph::Node& node, const Value& data) {
  graph::Conv& conv = std::get<graph::Conv>(node.op);
  graph::WindowAxis& window = conv.window.back();
  const size_t axis = conv.window.size();
  Dims shape = data.shape();
  Dims before(shape.size());
  before[axis] = std::exchange(window.pad_before, 0);
  shape[axis] =
      (node.type.shape[axis] - 1) * window.stride + (window.size - 1) * window.dilation + 1;
  if (before[axis] == 0 && shape[axis] <= data.shape()[axis]) return data;
  Value padded = schedules.planner.temporary({data.dtype, shape});
  add_pad(schedules, node, data,
          {before, static_cast<double>(conv.data_zero_point), Expr::input(0, data.dtype)}, padded);
  return padded;
}

}  // namespace

void add_depthwise(Schedules& schedules, const Product& whole) {
  graph::Node node = whole.node;
  const std::vector<graph::WindowAxis>& window = node.as<graph::Conv>()->window;
  const bool is_wide =
      !window.empty() && window.back().size >= kWideWindow && node.type.shape[window.size()] > 1;
  const Product product{node, is_wide ? pad_rows(schedules, node, whole.data) : whole.data,
                        stored_weights(schedules, node, whole.weights), whole.bias, whole.epilogue};
  KernelBuilder kernel(node, "depthwise");
  Nest nest{kernel.function};
  product_in(kernel, nest, product);
  if (is_wide) {
    tile_pixels(schedules, nest, product);
  } else {
    tile_channels(schedules, nest, product);
  }
  share_among_threads(nest, kernel.launch.executed_macs / schedules.width());
  kernel.function.body = lower(nest);
  schedules.planner.launch(std::move(kernel));
}

}  // namespace systola::cpu
