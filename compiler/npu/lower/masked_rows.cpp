#include "compiler/npu/lower/masked_rows.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.h"

namespace systola::npu {
namespace {

using namespace graph;

// No scaled sum of 8-bit products is larger. A value that lies kHidden below one has an exp of 0.
constexpr double kLargestScore = 1e30;
constexpr double kHidden = 1e36;
constexpr int kDeepestMask = 8;

// By default anything, NaN too.
struct Bounds {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  bool is_score = false;

  bool is_known() const { return low > -HUGE_VAL || high < HUGE_VAL; }
};

Bounds either(const Bounds& a, const Bounds& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

Bounds of_corners(const Bounds& a, const Bounds& b, auto op) {
  Bounds result{HUGE_VAL, -HUGE_VAL};
  for (const double x : {a.low, a.high}) {
    for (const double y : {b.low, b.high}) {
      const double value = op(static_cast<float>(x), static_cast<float>(y));
      if (std::isnan(value)) return {};
      result = either(result, {value, value});
    }
  }
  return result;
}

bool is_product_of(const Expr& expr, int input) {
  if (expr.op() == ScalarOp::input) return expr.input_index() == input;
  return expr.op() == ScalarOp::mul && is_product_of(expr.arg(0), input);
}

// The bounds of a score, for each value of the one constant that has a value for each.
class ScoreBounds {
 public:
  ScoreBounds(const Graph& graph, NodeId scores)
      : graph_(graph), scores_(scores), shape_(graph[scores].type.shape) {
    find_masks(scores, 0);
  }

  std::optional<NodeId> mask() const {
    return masks_.size() == 1 ? std::optional(masks_.front()) : std::nullopt;
  }

  Bounds with(double mask_value) {
    mask_value_ = mask_value;
    return of_node(scores_, 0);
  }

 private:
  bool has_rows_and_keys(const Node& node) const {
    const Dims& shape = node.type.shape;
    return shape.size() > 1 && std::equal(shape.end() - 2, shape.end(), shape_.end() - 2);
  }

  bool is_mask(const Node& node) const {
    return node.is<Constant>() && has_rows_and_keys(node) &&
           node.type.count() == shape_.back() * shape_.end()[-2];
  }

  void find_masks(NodeId id, int depth) {
    const Node& node = graph_[id];
    if (is_mask(node) && std::ranges::count(masks_, id) == 0) masks_.push_back(id);
    if (!node.is<Map>() || depth == kDeepestMask) return;
    for (const NodeId input : node.inputs) find_masks(input, depth + 1);
  }

  Bounds of_node(NodeId id, int depth) const {
    const Node& node = graph_[id];
    if (id == mask()) return {mask_value_, mask_value_};
    if (node.is<MatMul>()) return {-kLargestScore, kLargestScore, true};
    const Map* map = node.as<Map>();
    const bool is_exact = node.type.dtype == DType::f32 || node.type.dtype == DType::boolean;
    if (map == nullptr || !map->lanes || !is_exact || depth == kDeepestMask)
      return node.type.dtype == DType::boolean ? Bounds{0, 1} : Bounds{};
    const Bounds bounds = of_expr(map->expr, node, depth);
    return node.type.dtype == DType::boolean && !bounds.is_known() ? Bounds{0, 1} : bounds;
  }

  bool is_fixed(const Expr& expr, const Node& node) const {
    return expr.is_constant() || (expr.op() == ScalarOp::input &&
                                  graph_[node.inputs[expr.input_index()]].is<Constant>() &&
                                  node.inputs[expr.input_index()] != mask());
  }

  Bounds of_expr(const Expr& expr, const Node& node, int depth) const {
    using enum ScalarOp;
    if (expr.is_constant()) return expr.is_scale() ? Bounds{} : Bounds{expr.value(), expr.value()};
    if (expr.op() == input) {
      if (node.as<Map>()->lanes->input_zero_points[expr.input_index()] != 0) return {};
      return of_node(node.inputs[expr.input_index()], depth + 1);
    }
    const Bounds a = of_expr(expr.arg(0), node, depth);
    if (expr.op() == mul && a.is_score && is_fixed(expr.arg(1), node)) return a;
    if (expr.op() == less || expr.op() == less_equal || expr.op() == equal) return {0, 1};
    if (arity(expr.op()) < 2) return {};
    const Bounds b = of_expr(expr.arg(1), node, depth);
    if (expr.op() == select) {
      const Bounds c = of_expr(expr.arg(2), node, depth);
      return a.low > 0 || a.high < 0 ? b : a.low == 0 && a.high == 0 ? c : either(b, c);
    }
    if (!a.is_known() || !b.is_known()) return {};
    switch (expr.op()) {
      case add: return of_corners(a, b, std::plus{});
      case sub: return of_corners(a, b, std::minus{});
      case min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
      case max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
      case mul:
        if (a.low == a.high && b.low == b.high) return of_corners(a, b, std::multiplies{});
        return {};
      default: return {};
    }
  }

  const Graph& graph_;
  NodeId scores_;
  Dims shape_;
  std::vector<NodeId> masks_;
  double mask_value_ = 0;
};

// The scores, if the product's data are their softmax and nothing else reads its terms.
std::optional<NodeId> softmax_scores(const Graph& graph, const std::vector<Uses>& uses,
                                     const Node& product) {
  const auto reduces = [&](NodeId id, ReduceOp op) {
    const Reduce* reduce = graph[id].as<Reduce>();
    return reduce != nullptr && reduce->op == op && graph[id].type.shape.back() == 1;
  };
  const auto is_read_by = [&](NodeId id, NodeId map, ReduceOp op) {
    return !uses[id].is_output && std::ranges::all_of(uses[id].readers, [&](NodeId reader) {
      return reader == map || reduces(reader, op);
    });
  };
  const NodeId codes = product.inputs[0];
  const Map* scaling = graph[codes].as<Map>();
  if (scaling == nullptr || !uses[codes].only_reader() || !is_product_of(scaling->expr, 0) ||
      scaling->lanes->output_zero_point != product.product()->data_zero_point) {
    return std::nullopt;
  }
  const NodeId terms = graph[codes].inputs[0];
  const Map* exp = graph[terms].as<Map>();
  if (exp == nullptr || !is_read_by(terms, codes, ReduceOp::sum) ||
      !same_structure(exp->expr, Expr::apply(ScalarOp::exp, {Expr::input(0) - Expr::input(1)}))) {
    return std::nullopt;
  }
  const NodeId scores = graph[terms].inputs[0];
  const NodeId largest = graph[terms].inputs[1];
  const bool is_softmax = reduces(largest, ReduceOp::max) && graph[largest].inputs[0] == scores &&
                          is_read_by(scores, terms, ReduceOp::max);
  return is_softmax && graph[scores].is<Map>() ? std::optional(scores) : std::nullopt;
}

// A score far below the others counts only in a row that may have no others.
int64_t count_visible(std::span<const float> mask, ScoreBounds& scores,
                      std::map<float, Bounds>& known) {
  int64_t finite = 1;
  int64_t ordinary = 1;
  bool has_ordinary = false;
  const Bounds* bounds = nullptr;
  for (int64_t key = 0; key < std::ssize(mask); ++key) {
    if (std::isnan(mask[key])) return std::ssize(mask);
    if (key == 0 || mask[key] != mask[key - 1]) {
      const auto [entry, is_new] = known.try_emplace(mask[key]);
      if (is_new) entry->second = scores.with(mask[key]);
      bounds = &entry->second;
    }
    if (bounds->high > -HUGE_VAL) finite = key + 1;
    if (bounds->high > -kHidden) ordinary = key + 1;
    has_ordinary |= bounds->low >= -2 * kLargestScore;
  }
  return has_ordinary ? ordinary : finite;
}

}  // namespace

std::shared_ptr<const Dims> visible_keys(const Graph& graph, const std::vector<Uses>& uses,
                                         const Node& product) {
  const std::optional<NodeId> scores = softmax_scores(graph, uses, product);
  if (!product.is<MatMul>() || !scores) return nullptr;
  ScoreBounds bounds(graph, *scores);
  if (!bounds.mask()) return nullptr;
  Tensor mask;
  try {
    mask = graph[*bounds.mask()].as<Constant>()->value.get().cast(DType::f32);
  } catch (const InputError&) {
    return nullptr;
  }
  const int64_t keys = mask.shape().back();
  std::map<float, Bounds> known;
  Dims visible;
  for (int64_t first = 0; first < mask.count(); first += keys)
    visible.push_back(count_visible(mask.values<float>().subspan(first, keys), bounds, known));
  return std::ranges::min(visible) < keys ? std::make_shared<const Dims>(visible) : nullptr;
}

}  // namespace systola::npu
