#include "compiler/passes/autodiff/gradients.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "compiler/passes/algebra.h"
#include "compiler/passes/autodiff/derivative.h"
#include "compiler/passes/views.h"

namespace systola::passes {
namespace {

using namespace graph;
using Gradient = std::optional<NodeId>;

// The windows over a tensor, as a View of it once it is padded: [result's axes..., taps...].
struct Unfolding {
  Unfolding(const Dims& input, const std::vector<WindowAxis>& window, const Dims& result) {
    for (size_t d = 0; d < input.size(); ++d) {
      const WindowAxis& axis = window[d];
      const int64_t reach = (result[d] - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1;
      before.push_back(axis.pad_before);
      after.push_back(std::max<int64_t>(0, reach - input[d] - axis.pad_before));
      padded.push_back(before[d] + input[d] + after[d]);
    }
    const Dims strides = dense_strides(padded);
    layout.shape = result;
    for (size_t d = 0; d < input.size(); ++d)
      layout.strides.push_back(strides[d] * window[d].stride);
    for (size_t d = 0; d < input.size(); ++d) {
      layout.shape.push_back(window[d].size);
      layout.strides.push_back(strides[d] * window[d].dilation);
    }
  }

  Dims before;
  Dims after;
  Dims padded;
  Layout layout;
};

class Rules {
 public:
  Rules(Builder& builder, const Node& node, int input, const Derivation& at)
      : b_(builder), node_(node), input_(input), at_(at), shape_(b_.shape(at.inputs[input])) {}

  Gradient operator()(const Map& map) {
    const Expr slope = derivative(map.expr, input_);
    if (!slope) return {};
    std::vector<NodeId> inputs = at_.inputs;
    const Expr exact = simplify(slope * Expr::input(static_cast<int>(inputs.size())));
    inputs.push_back(at_.gradient);
    const Expr is_finite =
        Expr::apply(ScalarOp::less, {Expr::apply(ScalarOp::abs, {exact}),
                                     Expr::constant(std::numeric_limits<double>::infinity())});
    return unbroadcast(b_.map(systola::select(is_finite, exact, Expr::constant(0)), inputs),
                       shape_);
  }

  Gradient operator()(const View& view) { return unview(at_.gradient, view.layout, shape_); }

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
    return add_at(b_.gather(positions(shape_), at_.inputs[1], gather.axis), at_.gradient, shape_);
  }

  Gradient operator()(const Scatter& scatter) {
    if (input_ == 1 || scatter.combine.value_or(ReduceOp::sum) != ReduceOp::sum) return {};
    const NodeId indices = at_.inputs[1];
    if (input_ == 2) return b_.gather(b_.reshape(at_.gradient, {node_.type.count()}), indices, 0);
    if (scatter.combine) return at_.gradient;
    return b_.scatter(at_.gradient, indices, zeros(b_.shape(indices)), std::nullopt);
  }

  Gradient operator()(const Scan& scan) {
    if (scan.op != ReduceOp::sum) return {};
    const int64_t length = shape_[scan.axis];
    const auto reversed = [&](NodeId x) { return b_.slice(x, scan.axis, length - 1, length, -1); };
    return reversed(b_.scan(reversed(at_.gradient), ReduceOp::sum, scan.axis));
  }

  Gradient operator()(const Reduce& reduce) {
    if (reduce.op == ReduceOp::product) return {};
    const Dims& result = node_.type.shape;
    bool is_whole = true;
    for (size_t d = 0; d < result.size(); ++d) {
      is_whole &= passes_through(reduce.window[d], shape_[d], result[d]) ||
                  (result[d] == 1 && reduce.window[d] == WindowAxis{.size = shape_[d]});
    }
    if (is_whole) return spread(reduce.op, at_.inputs[0], at_.result, at_.gradient);
    const Unfolding windows(shape_, reduce.window, result);
    Dims apart = result;
    apart.resize(2 * result.size(), 1);
    return fold(spread(reduce.op, unfold(at_.inputs[0], windows), b_.reshape(at_.result, apart),
                       b_.reshape(at_.gradient, apart)),
                windows);
  }

  // As (W g')', so that no weights are transposed.
  Gradient operator()(const MatMul& op) {
    if (input_ == 2) return {};
    return unbroadcast(input_ == 0 ? swapped(b_.matmul(operand(op, 1), swapped(at_.gradient)))
                                   : b_.matmul(swapped(operand(op, 0)), at_.gradient),
                       shape_);
  }

  Gradient operator()(const Conv& conv) {
    if (input_ == 2) return {};
    const auto is_dense = [](const WindowAxis& axis) {
      return axis.stride == 1 && axis.pad_before <= (axis.size - 1) * axis.dilation;
    };
    if (input_ == 0 && std::ranges::all_of(conv.window, is_dense)) return flipped_conv(conv);

    const Dims data = b_.shape(at_.inputs[0]);
    const int64_t groups = conv.groups;
    const int64_t channels = data.back() / groups;
    const int64_t outputs = node_.type.shape.back() / groups;
    const int64_t pixels = node_.type.count() / node_.type.shape.back();
    const int64_t depth = b_[at_.inputs[1]].type.count() / node_.type.shape.back();
    // A group is one window along the channels.
    std::vector<WindowAxis> window = conv.window;
    window.insert(window.begin(), WindowAxis{});
    window.push_back({.size = channels, .stride = channels});
    Dims result = node_.type.shape;
    result.back() = groups;
    const Unfolding windows(data, window, result);

    const auto by_group = [&](NodeId x, int64_t rows, int64_t columns) {
      return b_.transpose(b_.reshape(x, {rows, groups, columns}), {1, 0, 2});
    };
    const auto joined = [&](NodeId x, const Dims& shape) {
      return b_.reshape(b_.transpose(x, {1, 0, 2}), shape);
    };
    const NodeId gradient = by_group(at_.gradient, pixels, outputs);
    if (input_ == 1) {
      const NodeId rows = by_group(unfold(operand(conv, 0), windows), pixels, depth);
      return joined(b_.matmul(swapped(rows), gradient), shape_);
    }
    const NodeId weights = by_group(operand(conv, 1), depth, outputs);
    return fold(joined(b_.matmul(gradient, swapped(weights)), windows.layout.shape), windows);
  }

  Gradient operator()(const auto&) { return {}; }

 private:
  NodeId zeros(const Dims& shape) {
    return b_.constant({{DType::f32, shape}, [=] { return Tensor(DType::f32, shape); }});
  }

  NodeId positions(const Dims& shape) {
    return b_.constant({{DType::i64, shape}, [=] {
                          Tensor all = Tensor::uninitialized(DType::i64, shape);
                          std::iota(all.values<int64_t>().begin(), all.values<int64_t>().end(), 0);
                          return all;
                        }});
  }

  NodeId add_at(NodeId places, NodeId values, const Dims& shape) {
    return b_.scatter(zeros(shape), places, values, ReduceOp::sum);
  }

  NodeId unview(NodeId gradient, const Layout& layout, const Dims& shape) {
    if (!is_rearrangement(layout, element_count(shape))) {
      return add_at(b_.view(positions(shape), layout), gradient, shape);
    }
    return b_.reshape(b_.transpose(gradient, order_in_memory(layout)), shape);
  }

  NodeId unbroadcast(NodeId gradient, const Dims& shape) {
    Dims axes;
    for (int d = 0; d < std::ssize(shape); ++d) {
      if (shape[d] != b_.shape(gradient)[d]) axes.push_back(d);
    }
    return axes.empty() ? gradient : b_.reduce(gradient, ReduceOp::sum, axes);
  }

  NodeId swapped(NodeId x) {
    Dims order = identity_order(b_.rank(x));
    std::swap(order.end()[-2], order.back());
    return b_.transpose(x, order);
  }

  NodeId operand(const Product& op, int i) {
    const NodeId x = at_.inputs[i];
    if (b_.dtype(x) == DType::f32) return x;
    const int32_t zero_point = i == 0 ? op.data_zero_point : op.weight_zero_point;
    return b_.map(Expr::input(0, b_.dtype(x)).cast(DType::f32) - Expr::constant(zero_point), {x});
  }

  NodeId unfold(NodeId x, const Unfolding& windows) {
    return b_.view(b_.pad(x, windows.before, windows.after, 0), windows.layout);
  }

  NodeId fold(NodeId gradient, const Unfolding& windows) {
    return b_.view(unview(gradient, windows.layout, windows.padded),
                   Layout::dense(windows.padded).box(windows.before, shape_));
  }

  // To every term of a sum, or to those that are the extreme.
  NodeId spread(ReduceOp op, NodeId terms, NodeId result, NodeId gradient) {
    if (op == ReduceOp::sum) return b_.broadcast(gradient, b_.shape(terms));
    const DType type = b_.dtype(terms);
    const Expr is_it = Expr::apply(ScalarOp::equal, {Expr::input(0, type), Expr::input(1, type)});
    return b_.map(systola::select(is_it, Expr::input(2), Expr::constant(0)),
                  {terms, result, gradient});
  }

  // Without strides it is a convolution itself, and needs no room for every window.
  NodeId flipped_conv(Conv conv) {
    NodeId weights = operand(conv, 1);
    Dims shape = b_.shape(weights);
    const int64_t channels = shape.end()[-2];
    const int64_t outputs = shape.back() / conv.groups;
    const int64_t taps = element_count({shape.begin(), shape.end() - 2});
    weights = b_.slice(b_.reshape(weights, {taps, channels, conv.groups, outputs}), 0, taps - 1,
                       taps, -1);
    shape.end()[-2] = outputs;
    shape.back() = conv.groups * channels;
    weights = b_.reshape(b_.transpose(weights, {0, 3, 2, 1}), shape);
    static_cast<Product&>(conv) = {};
    for (WindowAxis& axis : conv.window) {
      axis.pad_before = (axis.size - 1) * axis.dilation - axis.pad_before;
    }
    return b_.conv(at_.gradient, weights, std::nullopt, conv,
                   {shape_.begin() + 1, shape_.end() - 1});
  }

  Builder& b_;
  const Node& node_;
  const int input_;
  const Derivation& at_;
  const Dims shape_;  // of the input
};

}  // namespace

std::optional<NodeId> add_gradient(Builder& builder, const Node& node, int input,
                                   const Derivation& at) {
  if (node.type.count() == 0 || builder[at.inputs[input]].type.count() == 0) return std::nullopt;
  return std::visit(Rules(builder, node, input, at), node.op);
}

}  // namespace systola::passes
