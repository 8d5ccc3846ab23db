#include "compiler/loops/lower/reduction.h"

#include <cmath>
#include <limits>

#include "compiler/loops/lower/lane_sum.h"
#include "compiler/loops/lower/movement.h"
#include "core/arithmetic.h"

namespace systola::loops {
namespace {

using graph::ReduceOp;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double identity_of(ReduceOp op, DType type) {
  if (op == ReduceOp::sum) return 0;
  if (op == ReduceOp::product) return 1;
  if (op == ReduceOp::min) return kInfinity;
  return type == DType::boolean ? 0 : -kInfinity;
}

Access max_in_lanes(Nest& nest, const Access& term, int32_t zero_point) {
  const Expr larger = combination(ReduceOp::max, DType::f32);
  const Access most = nest.add_accumulator(DType::f32, -kInfinity, larger, true);
  nest.update = {
      Assign{most, larger, {Read{most}, Read{term}}, graph::LaneConversion{{0, zero_point}}}};
  return most;
}

// The coordinate that a tap of a window reads. A tap outside the input is no term.
Index tap_of(Nest& nest, const graph::WindowAxis& window, const Index& position, int64_t size) {
  const Index tap = nest.add_loops("k", {window.size}, true).front();
  Index at = position * window.stride + tap * window.dilation - window.pad_before;
  nest.term_conditions.insert(nest.term_conditions.end(), {at, size - 1 - at});
  return at;
}

struct Factors {
  std::vector<Index> data;
  std::vector<Index> weights;
};

Factors conv_factors(Nest& nest, const Product& product, const std::vector<Index>& position) {
  const graph::Conv& conv = *product.node.as<graph::Conv>();
  Factors at{{position.front()}, {}};
  for (size_t axis = 0; axis < conv.window.size(); ++axis) {
    at.data.push_back(
        tap_of(nest, conv.window[axis], position[axis + 1], product.data.shape()[axis + 1]));
    at.weights.push_back(conv.window[axis].size == 1 ? Index(0) : Index(nest.loops.back().var));
  }
  const int64_t depth = product.data.shape().back() / conv.groups;
  const Index channel = nest.add_loops("c", {depth}, true).front();
  const Index group =
      conv.groups == 1 ? 0 : position.back() / (product.node.type.shape.back() / conv.groups);
  at.data.push_back(group * depth + channel);
  at.weights.insert(at.weights.end(), {channel, position.back()});
  return at;
}

Factors matmul_factors(Nest& nest, const Product& product, const std::vector<Index>& position) {
  Factors at{position, position};
  at.data.back() = at.weights[position.size() - 2] =
      nest.add_loops("k", {product.data.shape().back()}, true).front();
  return at;
}

}  // namespace

Expr combination(ReduceOp op, DType type) {
  constexpr ScalarOp kOps[] = {ScalarOp::add, ScalarOp::mul, ScalarOp::max, ScalarOp::min};
  return Expr::apply(kOps[static_cast<int>(op)], {Expr::input(0, type), Expr::input(1, type)});
}

Access reduce_in(Nest& nest, const graph::Node& node, const Access& term, int64_t terms,
                 const std::optional<Access>& largest) {
  const graph::Reduce& reduce = *node.as<graph::Reduce>();
  const DType type = node.type.dtype;
  const Access result = nest.add_temporary(type);
  if (const auto& lanes = reduce.lanes) {
    const Access total = reduce.op == ReduceOp::max
                             ? max_in_lanes(nest, term, lanes->zero_point)
                             : sum_in_lanes(nest, term, lanes->zero_point, terms, largest);
    nest.finish.emplace_back(Assign{
        result, Expr::input(0), {Read{total}}, graph::LaneConversion{{0}, lanes->zero_point}});
    return result;
  }
  // Beyond this many terms, float32 would lose digits that the reference keeps.
  constexpr int64_t kFloatTerms = 1 << 12;
  DType wide = type == DType::f16 ? DType::f32 : type;
  if (is_float(type) && reduce.op == ReduceOp::sum && terms > kFloatTerms) wide = DType::f64;
  const Expr combine = combination(reduce.op, wide);
  const Access total = nest.add_accumulator(wide, identity_of(reduce.op, type), combine);
  nest.update = {
      Assign{total,
             substitute(combine, std::array{Expr::input(0, wide), Expr::input(1, type).cast(wide)}),
             {Read{total}, Read{term}}}};
  nest.finish = {copy(result, type, {total}, wide)};
  return result;
}

void add_reduce(BackEnd& back_end, const graph::Node& node, const Value& input,
                const Elementwise& epilogue) {
  const std::vector<graph::WindowAxis>& window = node.as<graph::Reduce>()->window;
  KernelBuilder kernel(node, "reduce");
  Nest nest{kernel.function};
  const std::vector<Index> position = nest.add_loops("i", node.type.shape);
  std::vector<Index> from;
  for (size_t axis = 0; axis < window.size(); ++axis) {
    from.push_back(tap_of(nest, window[axis], position[axis], input.shape()[axis]));
  }
  const Access term = kernel.at(input, from);
  const Access result = reduce_in(nest, node, term, nest.count(true));
  nest.finish.emplace_back(epilogue.statement(kernel, position, result));

  std::optional<Var> along = last_point_loop(nest);
  if (!nest.loops.empty()) {
    const NestLoop& last = nest.loops.back();
    const bool is_long_row = term.index.stride(last.var) == 1 && last.extent.constant() >= 8;
    if (!along || (is_long_row && term.index.stride(*along) != 1)) along = last.var;
  }
  back_end.launch(kernel, nest, along);
}

Block finish_product(KernelBuilder& kernel, Nest& nest, const Product& product,
                     std::span<const Index> position, const Access& sum) {
  const DType type = product.node.type.dtype;
  const Access result = nest.add_temporary(type);
  Assign total{result, Expr::input(0, product.sum_type()), {Read{sum}}};
  if (const std::optional<Value>& bias = product.bias) {
    total.expr = total.expr + Expr::input(1, bias->dtype).cast(product.sum_type());
    total.operands.emplace_back(Read{kernel.at(*bias, position.last(bias->rank()))});
  }
  total.expr = total.expr.cast(type);
  return {total, product.epilogue.statement(kernel, position, result)};
}

void product_in(KernelBuilder& kernel, Nest& nest, const Product& product) {
  const graph::Product& op = *product.node.product();
  const std::vector<Index> position = nest.add_loops("i", product.node.type.shape);
  const Factors at = product.node.is<graph::Conv>() ? conv_factors(nest, product, position)
                                                    : matmul_factors(nest, product, position);
  const DType type = product.sum_type();
  const Access sum = nest.add_accumulator(type, 0, combination(ReduceOp::sum, type));
  const auto factor = [&](const Value& value, const std::vector<Index>& where, int32_t zero_point) {
    Access element = kernel.at(value, where);
    if (zero_point == 0) return element;
    Access centred = nest.add_temporary(type);
    const Expr expr = Expr::input(0, value.dtype).cast(type) - Expr::integer(zero_point, type);
    nest.update.emplace_back(Assign{centred, expr, {Read{element}}});
    return centred;
  };
  const MultiplyAdd step{sum, factor(product.data, at.data, op.data_zero_point),
                         factor(product.weights, at.weights, op.weight_zero_point)};
  nest.update.emplace_back(step);
  nest.finish = finish_product(kernel, nest, product, position, sum);
  kernel.launch.model_macs = op.model_macs;
  kernel.launch.executed_macs = checked_mul(nest.count(false), nest.count(true));
}

void add_plain_product(BackEnd& back_end, const Product& product, const char* kind) {
  KernelBuilder kernel(product.node, kind);
  Nest nest{kernel.function};
  product_in(kernel, nest, product);
  back_end.launch(kernel, nest, last_point_loop(nest));
}

}  // namespace systola::loops
