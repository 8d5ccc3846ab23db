#include "compiler/cpu/products/depthwise.h"

#include <algorithm>

#include "compiler/cpu/chooser.h"
#include "compiler/cpu/products/gemm_tiling.h"
#include "compiler/loops/lower/movement.h"
#include "compiler/loops/lower/reduction.h"
#include "compiler/loops/transforms.h"
#include "core/arithmetic.h"

namespace systola::cpu {
namespace {

using namespace loops;

// From this width on, a window is worth a padded copy of the data.
constexpr int64_t kWideWindow = 4;

// A tile is some channels of a few pixels of a row, which share each weight that is loaded.
struct Tiling {
  int64_t pixels = 1;
  int64_t vectors = 1;
  int64_t unroll_taps = 0;  // of a row of the window
  int64_t parallel = 1;
};

struct Shape {
  int64_t pixels = 1;  // in a row of the result
  int64_t vectors = 1;
  int64_t taps = 1;          // in a row of the window
  int64_t inner_taps = 1;    // along its last axis that has several
  int64_t work = 1;          // multiply-adds of vectors
  int64_t window_bytes = 1;  // of the data and the weights of one pixel of the result
  bool has_long_epilogue = false;
  bool is_integer = false;
  int64_t depth = 1;  // of a group

  // Whether what is loaded costs more than a load, to widen or to permute it, or serves many taps.
  bool is_wide() const {
    return (taps >= kWideWindow || ((is_integer || depth > 1) && taps > 1)) && pixels > 1;
  }
  // Unrolling a longer row of taps would only make much code.
  int64_t most_unrolling() const { return inner_taps <= 7 ? 1 : 0; }
};

Shape shape_of(const Schedules& schedules, const Product& product) {
  const std::vector<graph::WindowAxis>& window = product.node.as<graph::Conv>()->window;
  const Dims& result = product.node.type.shape;
  const auto inner =
      std::find_if(window.rbegin(), window.rend(), [](const auto& axis) { return axis.size > 1; });
  const int64_t all_taps = element_count(product.weights.shape()) / result.back();
  return {
      .pixels = window.empty() ? 1 : result[window.size()],
      .vectors = ceil_div(result.back(), schedules.width()),
      .taps = window.empty() ? 1 : window.back().size,
      .inner_taps = inner == window.rend() ? 1 : inner->size,
      .work = checked_mul(element_count(result), all_taps) / schedules.width(),
      .window_bytes = element_count(product.weights.shape()) * 2 * size_bytes(product.data.dtype),
      .has_long_epilogue = is_long(product.epilogue.map),
      .is_integer = product.is_quantized(),
      .depth = product.weights.shape().end()[-2]};
}

Tiling usual_tiling(const Target& target, const Shape& shape) {
  const int64_t sums = target.registers * 3 / 4;
  const int64_t parallel = shape.work >= kLeastSharedCycles ? 1 : 0;
  if (shape.is_wide()) {
    return {std::min(shape.pixels, sums / 2),
            std::min<int64_t>(shape.vectors, shape.depth > 1 ? 1 : 2),
            shape.inner_taps < kWideWindow ? 1 : 0, parallel};
  }
  // Once the weights no longer stay in the first cache, two pixels share each load of one.
  constexpr int64_t kFirstCacheBytes = 32 << 10;
  const bool shares = shape.window_bytes > kFirstCacheBytes && !shape.has_long_epilogue;
  const int64_t pixels = std::min<int64_t>(shape.pixels, shares ? 2 : 1);
  return {pixels, even_block(shape.vectors, shape.has_long_epilogue ? 4 : sums / pixels),
          shape.inner_taps < kWideWindow ? 1 : 0, parallel};
}

std::vector<Knob> knobs_of(Tiling& tiling, const Target& target, const Shape& shape) {
  return {{"pixels", &tiling.pixels, 1, std::min<int64_t>(shape.pixels, target.registers)},
          {"vectors", &tiling.vectors, 1, std::min<int64_t>(shape.vectors, target.registers)},
          {"unroll_taps", &tiling.unroll_taps, 0, shape.most_unrolling()},
          {"parallel", &tiling.parallel}};
}

// The estimate counts the loads of one tap, and the tests of whether it lies within the data.
tuning::Candidate candidate_of(const Target& target, const Shape& shape, Tiling tiling) {
  const int64_t sums = tiling.pixels * tiling.vectors;
  const int64_t steps = sums + tiling.vectors + 2 * (shape.is_wide() ? 1 : tiling.pixels);
  return {
      values_of(knobs_of(tiling, target, shape)),
      static_cast<double>(steps) / static_cast<double>(sums),
      {log_of(tiling.pixels), log_of(sums, target.registers), log_of(tiling.vectors, shape.vectors),
       static_cast<float>(tiling.unroll_taps), static_cast<float>(tiling.parallel),
       log_of(shape.taps), log_of(shape.pixels), shape.has_long_epilogue ? 1.0F : 0.0F}};
}

std::vector<tuning::Candidate> candidates(const Target& target, const Shape& shape) {
  const Tiling usual = usual_tiling(target, shape);
  std::vector<tuning::Candidate> all{candidate_of(target, shape, usual)};
  for (const int64_t pixels : {1, 2, 3, 4, 6, 12}) {
    for (const int64_t vectors : {1, 2, 3, 4, 6, 8, 12, 24}) {
      Tiling tiling{even_block(shape.pixels, pixels), even_block(shape.vectors, vectors), 0,
                    usual.parallel};
      if (tiling.pixels * tiling.vectors > target.registers * 3 / 4) continue;
      for (; tiling.unroll_taps <= shape.most_unrolling(); ++tiling.unroll_taps) {
        all.push_back(candidate_of(target, shape, tiling));
        if (!sharing_is_in_doubt(shape.work)) continue;
        Tiling other = tiling;
        other.parallel = 1 - usual.parallel;
        all.push_back(candidate_of(target, shape, other));
      }
    }
  }
  return all;
}

void tile(const Schedules& schedules, Nest& nest, const Shape& shape, const Tiling& tiling) {
  const std::vector<Var> points = nest.vars(false);
  const std::vector<Var> taps = nest.vars(true);
  const Var channels = schedules.tile_in_vectors(nest, points.back(), tiling.vectors);
  if (tiling.pixels > 1) {
    const Var pixel = split(nest, points[points.size() - 2], tiling.pixels, Tail::balance).inner;
    move_inside(nest, pixel, taps.empty() ? channels : taps.back());
    unroll(nest, pixel);
    nest.roll_finish = shape.has_long_epilogue;
  }
  // A group's channels come after the taps.
  const size_t unrolled = (shape.depth > 1 ? 1 : 0) + tiling.unroll_taps;
  for (const Var tap : std::span(taps).last(std::min(unrolled, taps.size()))) unroll(nest, tap);
  if (tiling.parallel != 0) make_tasks(nest);
}

// Gives each filter a copy of its channel, and so a group of its own.
Value repeat_channels(Schedules& schedules, graph::Node& node, const Value& data) {
  const int64_t channels = node.type.shape.back();
  if (node.as<graph::Conv>()->groups != data.shape().back()) return data;
  const int64_t filters = channels / std::exchange(std::get<graph::Conv>(node.op).groups, channels);
  if (filters == 1) return data;
  Dims shape = data.shape();
  shape.back() = channels;
  Value repeated = schedules.planner.temporary({data.dtype, shape});
  // The vectors lie along the data's channels, since the filters are too few to fill one.
  const int last = data.rank() - 1;
  const Layout to = split_axis(repeated.layout, last, filters);
  const Layout from = split_axis(data.layout, last, 1).broadcast(to.shape);
  add_elementwise(schedules, node, "copy",
                  Elementwise::copy(data.dtype, data.with(swap_last_axes(from)),
                                    repeated.with(swap_last_axes(to))));
  return repeated;
}

// Pads the last spatial axis, and leaves the convolution no padding there.
Value pad_rows(Schedules& schedules, graph::Node& node, const Value& data) {
  graph::Conv& conv = std::get<graph::Conv>(node.op);
  graph::WindowAxis& window = conv.window.back();
  const size_t axis = conv.window.size();
  Dims shape = data.shape();
  Dims before(shape.size());
  before[axis] = std::exchange(window.pad_before, 0);
  shape[axis] = reach_of(window, node.type.shape[axis]);
  if (before[axis] == 0 && shape[axis] <= data.shape()[axis]) return data;
  Value padded = schedules.planner.temporary({data.dtype, shape});
  add_pad(schedules, node, data,
          {before, static_cast<double>(conv.data_zero_point), Expr::input(0, data.dtype)}, padded);
  return padded;
}

// As `MultiplyAdd::halves` has them, and without a zero point.
std::optional<Value> in_halves(Schedules& schedules, graph::Node& node, const Value& weights) {
  const std::optional<LazyTensor> known = schedules.planner.constant_of(weights);
  if (!known || !is_byte(weights.dtype) || !schedules.target().multiplies_pairs)
    return std::nullopt;
  const int32_t zero_point = std::exchange(std::get<graph::Conv>(node.op).weight_zero_point, 0);
  return schedules.planner.constant({{DType::i32, weights.shape()}, [known, zero_point] {
                                       Tensor words = known->get().cast(DType::i32);
                                       for (int32_t& word : words.values<int32_t>())
                                         word = static_cast<uint16_t>(word - zero_point);
                                       return words;
                                     }});
}

}  // namespace

bool is_depthwise(const Schedules& schedules, const Product& product) {
  const int64_t groups = product.node.as<graph::Conv>()->groups;
  const int64_t filters = product.node.type.shape.back() / groups;
  const int64_t depth = product.data.shape().back() / groups;
  const int64_t width = schedules.width();
  // Several groups then fill a vector, whose lanes each pick their data from one load.
  const bool is_permuted = !product.is_quantized() && depth == filters && width % depth == 0 &&
                           product.data.shape().back() % width == 0 &&
                           product.data.layout.is_dense();
  // Enough filters fill the vectors of a plain product.
  return groups > 1 && (depth == 1 || is_permuted) && filters <= std::max<int64_t>(width / 2, 1);
}

void add_depthwise(Schedules& schedules, const Product& whole) {
  const Target& target = schedules.target();
  const Shape shape = shape_of(schedules, whole);
  Tiling tiling = usual_tiling(target, shape);
  Chooser(schedules, whole).choose("cpu.depthwise.2", knobs_of(tiling, target, shape), [&] {
    return candidates(target, shape);
  });

  // Padding is no knob: a padded tap makes a NaN of an infinite weight, and a skipped one does not.
  graph::Node node = whole.node;
  const Value data = repeat_channels(schedules, node, whole.data);
  const std::optional<Value> halves = in_halves(schedules, node, whole.weights);
  const Product product{node, shape.is_wide() ? pad_rows(schedules, node, data) : data,
                        halves ? *halves : stored_weights(schedules, node, whole.weights),
                        whole.bias, whole.epilogue};
  KernelBuilder kernel(node, "depthwise");
  Nest nest{kernel.function};
  product_in(kernel, nest, product);
  std::get<MultiplyAdd>(nest.update.back()).halves = halves.has_value();
  // The last two keep the last tap within the data, which the padding has seen to.
  if (shape.is_wide()) nest.term_conditions.resize(nest.term_conditions.size() - 2);
  tile(schedules, nest, shape, tiling);
  schedules.launch_scheduled(kernel, nest);
}

}  // namespace systola::cpu
