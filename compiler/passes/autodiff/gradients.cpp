#include "compiler/passes/autodiff/gradients.h"

#include <algorithm>
#include <limits>

#include "compiler/passes/algebra.h"
#include "compiler/passes/autodiff/derivative.h"
#include "compiler/passes/autodiff/product_gradients.h"
#include "compiler/passes/autodiff/unview.h"

namespace systola::passes {
namespace {

using namespace graph;
using Gradient = std::optional<NodeId>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool may_have_pole(const Expr& slope) {
  return std::ranges::any_of(flatten(slope), [](const ExprStep& step) {
    using enum ScalarOp;
    const ScalarOp op = step.expr.op();
    return op == div || op == recip || op == rsqrt || op == log || op == pow;
  });
}

Expr finite_or_zero(const Expr& x) {
  const Expr size = Expr::apply(ScalarOp::abs, {x});
  return systola::select(Expr::apply(ScalarOp::less, {size, Expr::constant(kInfinity)}), x,
                         Expr::constant(0));
}

Expr are_equal(const Expr& a, const Expr& b) {
  return Expr::apply(ScalarOp::equal, {a, b});
}

class Rules {
 public:
  Rules(Builder& builder, const Node& node, int input, const Derivation& at)
      : b_(builder), node_(node), input_(input), at_(at), shape_(b_.shape(at.inputs[input])) {}

  Gradient operator()(const Map& map) {
    const Expr slope =
        derivative(map.expr, input_, at_.is_of_noise || map.role == MapRole::quantize);
    if (!slope) return {};
    std::vector<NodeId> inputs = at_.inputs;
    Expr term = simplify(slope * Expr::input(static_cast<int>(inputs.size())));
    inputs.push_back(at_.gradient);
    if (at_.is_of_noise || may_have_pole(term)) term = finite_or_zero(term);
    return add_unbroadcast(b_, b_.map(term, inputs), shape_);
  }

  Gradient operator()(const View& view) {
    return add_unview(b_, at_.gradient, view.layout, shape_);
  }

  Gradient operator()(const Cache& cache) {
    if (input_ != 0) return std::nullopt;
    return b_.gather(at_.gradient, at_.inputs[1], cache.axis);
  }

  Gradient operator()(const Pad& pad) {
    return b_.view(at_.gradient, Layout::dense(node_.type.shape).box(pad.before, shape_));
  }

  Gradient operator()(const Concat& concat) {
    int64_t start = 0;
    for (int i = 0; i < input_; ++i) start += b_.shape(at_.inputs[i])[concat.axis];
    return b_.slice(at_.gradient, concat.axis, start, shape_[concat.axis]);
  }

  Gradient operator()(const Gather& gather) {
    if (input_ == 1) return {};
    const NodeId places = b_.gather(add_positions(b_, shape_), at_.inputs[1], gather.axis);
    return b_.scatter(add_zeros(b_, shape_), places, at_.gradient, ReduceOp::sum);
  }

  Gradient operator()(const Scatter& scatter) {
    if (input_ == 1) return {};
    const NodeId indices = at_.inputs[1];
    if (input_ == 2) return b_.gather(b_.reshape(at_.gradient, {node_.type.count()}), indices, 0);
    if (scatter.combine) return at_.gradient;
    return b_.scatter(at_.gradient, indices, add_zeros(b_, b_.shape(indices)), std::nullopt);
  }

  Gradient operator()(const Scan& scan) {
    const NodeId reversed = add_reversed(b_, at_.gradient, scan.axis);
    return add_reversed(b_, b_.scan(reversed, ReduceOp::sum, scan.axis), scan.axis);
  }

  Gradient operator()(const Reduce& reduce) {
    const Dims& result = node_.type.shape;
    bool is_whole = true;
    for (size_t d = 0; d < result.size(); ++d) {
      is_whole &= passes_through(reduce.window[d], shape_[d], result[d]) ||
                  (result[d] == 1 && reduce.window[d] == WindowAxis{.size = shape_[d]});
    }
    if (is_whole) return spread(reduce.op, at_.inputs[0], result);
    Unfolding windows(shape_, reduce.window, result);
    windows.put_taps_first();
    Dims apart = result;
    apart.insert(apart.begin(), result.size(), 1);
    const double idle = reduce.op == ReduceOp::max   ? -kInfinity
                        : reduce.op == ReduceOp::min ? kInfinity
                                                     : 1;
    const NodeId terms = windows.unfold(b_, b_.cast(at_.inputs[0], DType::f32), idle);
    return windows.fold(b_, spread(reduce.op, terms, apart));
  }

  Gradient operator()(const auto&) { return {}; }

 private:
  // To the terms of a reduction, whose result has this shape beside them.
  NodeId spread(ReduceOp op, NodeId terms, const Dims& shape) {
    const NodeId gradient = b_.reshape(at_.gradient, shape);
    if (op == ReduceOp::sum) return b_.broadcast(gradient, b_.shape(terms));
    terms = b_.cast(terms, DType::f32);
    if (op == ReduceOp::product) return spread_product(terms, gradient, shape);
    const Expr a = Expr::input(0);
    const Expr b = Expr::input(1);
    const NodeId extremes = b_.reshape(b_.cast(at_.result, DType::f32), shape);
    const NodeId hits = b_.map(are_equal(a, b), {terms, extremes});
    const NodeId share = b_.map(a / systola::max(b, Expr::constant(1)),
                                {gradient, add_unbroadcast(b_, hits, shape)});
    return b_.map(systola::select(a, b, Expr::constant(0)), {hits, share});
  }

  // The product of the other terms, without dividing by one that is zero.
  NodeId spread_product(NodeId terms, NodeId gradient, const Dims& shape) {
    const Expr is_zero = are_equal(Expr::input(0), Expr::constant(0));
    const Expr factor = systola::select(is_zero, Expr::constant(1), Expr::input(0));
    Dims axes;
    for (int d = 0; d < std::ssize(shape); ++d) {
      if (shape[d] == 1) axes.push_back(d);
    }
    const NodeId product = b_.reduce(b_.map(factor, {terms}), ReduceOp::product, axes);
    const NodeId zeros = b_.reduce(b_.map(is_zero, {terms}), ReduceOp::sum, axes);
    return b_.map(systola::select(are_equal(Expr::input(2), is_zero),
                                  Expr::input(1) / factor * Expr::input(3), Expr::constant(0)),
                  {terms, product, zeros, gradient});
  }

  Builder& b_;
  const Node& node_;
  const int input_;
  const Derivation& at_;
  const Dims shape_;  // of the input
};

}  // namespace

bool is_differentiable(const Node& node) {
  if (const Scan* scan = node.as<Scan>()) return scan->op == ReduceOp::sum;
  const Scatter* scatter = node.as<Scatter>();
  return scatter == nullptr || scatter->combine.value_or(ReduceOp::sum) == ReduceOp::sum;
}

std::optional<NodeId> add_gradient(Builder& builder, const Node& node, int input,
                                   const Derivation& at) {
  if (node.type.count() == 0 || builder[at.inputs[input]].type.count() == 0 ||
      !is_differentiable(node))
    return std::nullopt;
  if (node.product() != nullptr) return add_product_gradient(builder, node, input, at);
  return std::visit(Rules(builder, node, input, at), node.op);
}

}  // namespace systola::passes
