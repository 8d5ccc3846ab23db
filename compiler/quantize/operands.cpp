// Turns a float tensor into the pieces and the scales of an operand's format.
#include <array>
#include <utility>

#include "compiler/passes/analysis/queries.h"
#include "compiler/passes/rewrites/softmax.h"
#include "compiler/quantize/plan/patterns.h"
#include "compiler/quantize/quantizer.h"

namespace systola::quantize {
namespace {

using namespace graph;

// A row of zeros has this scale, whose reciprocal is still a normal float32.
constexpr double kSmallestRowScale = 0x1p-120;

Formula apply(const Expr& expr, const Formula& x) {
  return combine(expr, std::array{x});
}

// `exact` is in codes of the first piece.
std::vector<Operand::Piece> add_pieces(Quantizer& q, const Formula& exact, const Dims& shape,
                                       int count, Stops stops) {
  const Expr x = Expr::input(0);
  std::vector<Operand::Piece> pieces{{q.add_map(exact, {DType::i8, shape}, {.stops = stops})}};
  if (count == 1) return pieces;
  const Expr rest = (x - Expr::apply(ScalarOp::round, {x})) * Expr::constant(1 / kLowPiece);
  pieces.push_back({q.add_map(apply(rest, exact), {DType::i8, shape})});
  return pieces;
}

// The two bytes of the model's own 16-bit codes, to the bit.
Operand add_bytes(Quantizer& q, const Formula& values, const Dims& shape, Encoding encoding) {
  const int32_t high_zero = encoding.zero_point >> 8;
  const int32_t low_zero = encoding.zero_point & 0xff;
  encoding.scale /= kLowPiece;
  const Formula exact =
      apply(Expr::input(0) + Expr::constant(low_zero * kLowPiece), divided(values, encoding.scale));
  // Rounding this gives the floor, and a code that is not quite whole cannot change it.
  const Expr high = Expr::input(0) - Expr::constant((1 - kLowPiece) / 2);
  const Expr low =
      (Expr::input(0) - Expr::apply(ScalarOp::round, {high})) * Expr::constant(1 / kLowPiece);
  const DType type = encoding.dtype == DType::i16 ? DType::i8 : DType::u8;
  const NodeId upper =
      q.add_map(apply(high, exact), {type, shape}, {.output_zero_point = high_zero});
  return {{{upper, high_zero}, {q.add_map(apply(low, exact), {DType::u8, shape}), low_zero}},
          encoding};
}

// The rows go first, since the kernel that makes them can find their extremes.
NodeId add_largest(Quantizer& q, NodeId sizes, const OperandFormat& format) {
  const int rank = q.builder.rank(sizes);
  for (const auto& [first, end] : {std::pair{rank - 1, rank}, std::pair{0, rank - 1}}) {
    TensorType type = q.builder[sizes].type;
    Reduce largest{ReduceOp::max, std::vector<WindowAxis>(rank), LaneReduction{}};
    for (int d = first; d < end; ++d) {
      if (format.shares_along(d, rank)) largest.window[d].size = std::exchange(type.shape[d], 1);
    }
    if (type != q.builder[sizes].type || (format.is_by_row() && end == rank))
      sizes = q.add(largest, {sizes}, type);
  }
  return sizes;
}

// A NaN or an infinity makes its scale, and so its part of the product, not finite.
Operand add_live_scales(Quantizer& q, const Formula& values, const Dims& shape,
                        const OperandFormat& format, const Encoding& encoding) {
  const Expr x = Expr::input(0);
  const NodeId largest = add_largest(
      q, q.add_map(apply(Expr::apply(ScalarOp::abs, {x}), values), {DType::f32, shape}), format);
  const TensorType rows = q.builder[largest].type;
  const Expr step = max(x * Expr::constant(1.0 / 127), Expr::constant(kSmallestRowScale));
  const NodeId scales = q.add_map(apply(step, Formula::of_node(largest)), rows);
  const NodeId inverses =
      q.add_map(apply(Expr::apply(ScalarOp::recip, {x}), Formula::of_node(scales)), rows);
  const Formula exact = combine(x * Expr::input(1), std::array{values, Formula::of_node(inverses)});
  return {add_pieces(q, exact, shape, format.pieces(), {}), encoding, scales};
}

Operand add_copy(Quantizer& q, int number) {
  const Coding& coding = q.plan.codings[number];
  const NodeId id = coding.members[0];
  const TensorType real{DType::f32, q.graph[id].type.shape};
  Encoding encoding = q.encoding_in(number, id);
  Formula values = q.formula(id);
  if (size_bytes(encoding.dtype) == 2) return add_bytes(q, values, real.shape, encoding);
  const Stops stops = q.stops_in(number, id);
  if (coding.format == kByTensor && !coding.keeps_half) {
    return {{{q.add_codes(values, real.shape, encoding, {.stops = stops}), encoding.zero_point}},
            encoding};
  }

  if (is_softmax_weight(q.graph, id)) values.expr = passes::without_nan_guard(values.expr);
  const bool is_at_hand = values.expr.op() == ScalarOp::input;
  const bool is_live = coding.format.at_run_time;
  if (is_live && encoding.factors.empty() && !coding.keeps_half) {
    encoding.scale = 1;
  } else {
    values = in_codes(std::move(values), encoding, real.rank());
  }
  // Each piece can repeat one multiplication.
  if (is_live || !is_at_hand) values = Formula::of_node(q.add_map(values, real));
  // In units of a code, float16 holds 256 times the calibrated range, whatever that is.
  if (coding.keeps_half) {
    const NodeId half =
        q.add_map(values, {DType::f16, real.shape}, {.stops = {.on_overflow = true}});
    q.defer(id, from_codes(Formula::of_node(half), encoding, real.rank()));
  }
  if (is_live) return add_live_scales(q, values, real.shape, coding.format, encoding);
  if (coding.format.pieces() > 1) {
    return {add_pieces(q, values, real.shape, coding.format.pieces(), stops), encoding};
  }
  const NodeId codes = q.add_map(values, {encoding.dtype, real.shape},
                                 {.output_zero_point = encoding.zero_point, .stops = stops});
  return {{{codes, encoding.zero_point}}, encoding};
}

// The layout that does to one value for each row what a View does to whole rows.
Layout of_rows(Layout layout) {
  const int64_t length = std::exchange(layout.shape.back(), 1);
  for (int64_t& stride : layout.strides) stride /= length;
  layout.offset /= length;
  return layout;
}

// One for each piece, however many products read it.
NodeId add_cache(Quantizer& q, NodeId cache, NodeId rows) {
  const Node& node = q.graph[cache];
  const NodeId source = passes::under_views(q.builder.graph(), rows);
  const auto [known, is_new] = q.caches.try_emplace({cache, source});
  if (is_new) {
    known->second = q.builder.add(node.op, {rows, q.stored(node.inputs[1]).node},
                                  {q.builder.dtype(rows), node.type.shape});
  }
  return known->second;
}

Operand viewed(Quantizer& q, int number, NodeId id) {
  const NodeId source = q.plan.codings[number].members[0];
  std::vector<NodeId> views;
  for (NodeId at = id; at != source; at = q.graph[at].inputs[0]) views.insert(views.begin(), at);
  Operand operand = q.copies.at(number);
  for (const NodeId view : views) {
    if (const Node& node = q.graph[view]; node.is<Cache>()) {
      for (Operand::Piece& piece : operand.pieces) piece.node = add_cache(q, view, piece.node);
      continue;
    }
    const Layout& layout = q.graph[view].as<View>()->layout;
    for (Operand::Piece& piece : operand.pieces) piece.node = q.builder.view(piece.node, layout);
    if (!operand.live_scales) continue;
    Dims shared(layout.shape.size(), 1);
    const OperandFormat& format = q.plan.codings[number].format;
    if (format.scales == kByColumn.scales) shared.back() = layout.shape.back();
    operand.live_scales = format.is_by_row() ? q.builder.view(*operand.live_scales, of_rows(layout))
                                             : q.builder.reshape(*operand.live_scales, shared);
  }
  // Rows keep their channels, and the model's own encoding has none.
  if (!operand.live_scales && !q.own[source]) operand.encoding = q.encoding_in(number, id);
  return operand;
}

}  // namespace

void make_copies(Quantizer& q, NodeId id) {
  for (const int number : q.plan.copies[id]) {
    if (!q.copies.contains(number)) q.copies[number] = add_copy(q, number);
  }
}

Operand operand_of(Quantizer& q, const Read& read) {
  const NodeId tensor = read.tensor(q.graph);
  const auto coding = q.plan.coding_of.find(read);
  if (coding == q.plan.coding_of.end() || q.plan.codings[coding->second].is_sole) {
    const auto [node, encoding] = q.stored(tensor);
    return {{{node, encoding.value().zero_point}}, *encoding};
  }
  make_copies(q, q.plan.codings[coding->second].members[0]);
  return viewed(q, coding->second, tensor);
}

Formula values_of(const Operand& operand, int rank) {
  const auto piece = [&](int i) {
    return Formula::of_node(operand.pieces[i].node, operand.pieces[i].zero_point);
  };
  const Expr a = Expr::input(0);
  const Expr b = Expr::input(1);
  Formula codes = piece(0);
  if (operand.pieces.size() > 1) {
    codes = combine(a + b * Expr::constant(kLowPiece), std::array{codes, piece(1)});
  }
  if (operand.live_scales) {
    codes = combine(a * b, std::array{codes, Formula::of_node(*operand.live_scales)});
  }
  return from_codes(codes, operand.encoding, rank);
}

}  // namespace systola::quantize
