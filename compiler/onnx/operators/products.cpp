// Matrix products, and Einsum as a chain of them.
#include <algorithm>
#include <cctype>

#include "compiler/onnx/operators/shared.h"

namespace systola::onnx_import {
namespace {

// The graph would widen an 8-bit product to int32, which only the integer operators do.
NodeId wide_operand(const Context& c, int i) {
  const DType type = c.dtype(c.arg(i));
  if (is_byte(type) || type == DType::boolean) {
    unsupported("operands of {} are not supported", name_of(type));
  }
  return c.arg(i);
}

NodeId matmul(Context& c) {
  return matrix_product(c, wide_operand(c, 0), wide_operand(c, 1));
}

NodeId gemm(Context& c) {
  return general_product(c, wide_operand(c, 0), wide_operand(c, 1), c.optional_arg(2));
}

// A tensor with a label for each axis. The axes of an ellipsis are labelled by control characters,
// counted from its end, so that ellipses of different lengths line up.
struct Term {
  NodeId node;
  std::string labels;
};

constexpr int kMaxEllipsisAxes = 31;

std::string expand_ellipsis(std::string labels, int64_t ellipsis_axes) {
  const size_t dots = labels.find("...");
  if (dots != std::string::npos) labels.erase(dots, 3);
  if (!std::ranges::all_of(labels, [](unsigned char label) { return std::isalpha(label); })) {
    refuse("the equation has the malformed term '{}'", labels);
  }
  if (dots == std::string::npos) return labels;
  for (int64_t axis = 1; axis <= std::min<int64_t>(ellipsis_axes, kMaxEllipsisAxes); ++axis) {
    labels.insert(dots, 1, static_cast<char>(axis));
  }
  return labels;
}

bool has(const std::string& labels, char label) {
  return labels.find(label) != std::string::npos;
}

template <class Keep>
std::string filter(std::string labels, Keep keep) {
  std::erase_if(labels, [&](char label) { return !keep(label); });
  return labels;
}

Dims sizes_of(const Context& c, const Term& term, const std::string& labels) {
  Dims shape;
  for (const char label : labels) shape.push_back(c.shape(term.node)[term.labels.find(label)]);
  return shape;
}

// A view with the axes `labels`. Where the term repeats a label, that is a diagonal.
NodeId arrange(Context& c, const Term& term, const std::string& labels) {
  const Layout dense = Layout::dense(c.shape(term.node));
  Layout layout{sizes_of(c, term, labels), Dims(labels.size())};
  for (size_t axis = 0; axis < term.labels.size(); ++axis) {
    const size_t place = labels.find(term.labels[axis]);
    if (layout.shape[place] != dense.shape[axis]) refuse("a diagonal needs axes of one size");
    layout.strides[place] += dense.strides[axis];
  }
  return c.view(term.node, layout);
}

// Leaves each label once, and only those that are `needed`; the others are summed over.
Term simplify(Context& c, const Term& term, const std::string& needed) {
  std::string kept;
  std::string summed;
  for (const char label : term.labels) {
    if (!has(kept + summed, label)) (has(needed, label) ? kept : summed) += label;
  }
  const NodeId x = arrange(c, term, kept + summed);
  if (summed.empty()) return {x, kept};
  const NodeId sums =
      c.reduce(x, ReduceOp::sum, axis_range(static_cast<int>(kept.size()), c.rank(x)));
  return {c.reshape(sums, sizes_of(c, term, kept)), kept};
}

Term contract(Context& c, Term a, Term b, const std::string& needed) {
  a = simplify(c, a, needed + b.labels);
  b = simplify(c, b, needed + a.labels);
  const std::string shared = filter(a.labels, [&](char label) { return has(b.labels, label); });
  const std::string batch = filter(shared, [&](char label) { return has(needed, label); });
  const std::string inner = filter(shared, [&](char label) { return !has(needed, label); });
  const std::string rows = filter(a.labels, [&](char label) { return !has(shared, label); });
  const std::string columns = filter(b.labels, [&](char label) { return !has(shared, label); });
  if (sizes_of(c, a, inner) != sizes_of(c, b, inner)) {
    refuse("the summed axes are {} and {}", shape_text(sizes_of(c, a, inner)),
           shape_text(sizes_of(c, b, inner)));
  }
  const auto matrices = [&](const Term& term, const std::string& down, const std::string& across) {
    const Dims matrix{element_count(sizes_of(c, term, down)),
                      element_count(sizes_of(c, term, across))};
    return c.reshape(arrange(c, term, batch + down + across),
                     joined({sizes_of(c, term, batch), matrix}));
  };
  const NodeId left = matrices(a, rows, inner);
  const NodeId product = c.matmul(left, matrices(b, inner, columns));
  const Dims shape = joined({sizes(c.shape(product), 0, static_cast<int>(batch.size())),
                             sizes_of(c, a, rows), sizes_of(c, b, columns)});
  return {c.reshape(product, shape), batch + rows + columns};
}

std::vector<Term> operand_terms(const Context& c, const std::string& left_side) {
  if (std::ranges::count(left_side, ',') + 1 != c.arg_count()) {
    refuse("the equation does not have a term for each of the {} inputs", c.arg_count());
  }
  std::vector<Term> terms;
  for (size_t start = 0; start <= left_side.size();) {
    const std::string text = left_side.substr(start, left_side.find(',', start) - start);
    const NodeId x = wide_operand(c, static_cast<int>(terms.size()));
    terms.push_back({x, expand_ellipsis(text, c.rank(x) + 3 - std::ssize(text))});
    if (std::ssize(terms.back().labels) != c.rank(x)) {
      refuse("the term '{}' does not fit an input of rank {}", text, c.rank(x));
    }
    start += text.size() + 1;
  }
  return terms;
}

// Without a right side, the result has the ellipsis and then the labels that occur once, sorted.
std::string result_labels(const std::vector<Term>& terms, std::optional<std::string> right_side) {
  std::string all;
  for (const Term& term : terms) all += term.labels;
  std::ranges::sort(all);
  const std::string dots = filter(all, [](char label) { return label <= kMaxEllipsisAxes; });
  if (!right_side) {
    right_side = "..." + filter(all, [&](char label) {
                   return !has(dots, label) && std::ranges::count(all, label) == 1;
                 });
  }
  std::string labels = expand_ellipsis(*right_side, dots.empty() ? 0 : dots.back());
  for (const char label : labels) {
    if (!has(all, label) || std::ranges::count(labels, label) > 1) {
      refuse("the result's label '{}' is repeated, or in no input", label);
    }
  }
  return labels;
}

NodeId einsum(Context& c) {
  const std::string equation = filter(c.text("equation"), [](char ch) { return ch != ' '; });
  const size_t arrow = equation.find("->");
  const std::vector<Term> terms = operand_terms(c, equation.substr(0, arrow));
  const std::string labels = result_labels(
      terms, arrow == std::string::npos ? std::nullopt : std::optional(equation.substr(arrow + 2)));
  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = labels;
    for (size_t later = i + 1; later < terms.size(); ++later) needed += terms[later].labels;
    result = contract(c, result, terms[i], needed);
  }
  return arrange(c, simplify(c, result, labels), labels);
}

// Each token's weights are gathered, so only the chosen groups cost any work.
NodeId grouped_matmul(Context& c) {
  const NodeId tokens = c.arg_of_rank(0, 2, 2);
  const NodeId groups = c.arg_of_rank(2, 2, 2);
  c.require_float(tokens);
  NodeId weights = c.arg_of_rank(1, 3, 3);
  if (c.flag("transB")) weights = move_axis(c, weights, 1, 2);
  const NodeId rows = c.reshape(tokens, {c.dim(tokens, 0), 1, 1, c.dim(tokens, 1)});
  const NodeId y = c.reshape(c.matmul(rows, c.gather(weights, groups, 0)),
                             joined({c.shape(groups), {c.dim(weights, 2)}}));
  if (!c.has_arg(3)) return y;
  return c.binary(ScalarOp::add, y,
                  c.gather(c.arg_of_shape(3, {c.dim(weights, 0), c.dim(weights, 2)}), groups, 0));
}

}  // namespace

NodeId matrix_product(Context& c, NodeId a, NodeId b, graph::Product product) {
  const bool is_row = c.rank(a) == 1;
  const bool is_column = c.rank(b) == 1;
  if (is_row) a = insert_axis(c, a, 0);
  if (is_column) b = insert_axis(c, b, 1);
  NodeId y = c.matmul(a, b, std::nullopt, {product});
  if (is_row) y = select_index(c, y, c.rank(y) - 2, 0);
  return is_column ? select_index(c, y, c.rank(y) - 1, 0) : y;
}

NodeId general_product(Context& c, NodeId a, NodeId b, std::optional<NodeId> addend) {
  // Since opset 29, the first operand may have any rank but 0.
  if (c.rank(a) == 0 || (c.rank(a) != 2 && c.opset() < 29) || c.rank(b) != 2) {
    refuse("it needs two matrices, not {} and {}", shape_text(c.shape(a)), shape_text(c.shape(b)));
  }
  if (c.flag("transA") && c.rank(a) > 1) a = move_axis(c, a, c.rank(a) - 1, c.rank(a) - 2);
  if (c.flag("transB")) b = c.transpose(b, {1, 0});
  const double alpha = c.real("alpha", 1);
  const double beta = c.real("beta", 1);
  const int64_t columns = c.dim(b, 1);
  if (beta == 0) addend.reset();
  if (addend && c.rank(a) > 1 && alpha == 1 && beta == 1 &&
      (c.shape(*addend) == Dims{columns} || c.shape(*addend) == Dims{1, columns})) {
    return c.matmul(a, b, c.reshape(*addend, {columns}));
  }
  const auto scaled = [&](NodeId x, double factor) {
    return factor == 1 ? x : c.apply([&](const Expr& v) { return v * factor; }, x);
  };
  const NodeId y = scaled(matrix_product(c, a, b), alpha);
  if (!addend) return y;
  c.require_broadcast(*addend, c.shape(y));
  return c.binary(ScalarOp::add, y, scaled(*addend, beta));
}

Operators product_operators() {
  return {
      {"Einsum", einsum, kVariadic, "equation"},
      {"Gemm", gemm, 3, "alpha beta broadcast transA transB"},
      {"GroupedMatMul", grouped_matmul, 4, "transB"},
      {"MatMul", matmul, 2},
  };
}

}  // namespace systola::onnx_import
