#include "compiler/quantize/quantizer.h"

#include "compiler/quantize/lane_expr.h"
#include "core/lanes.h"

namespace systola::quantize {
namespace {

using namespace graph;

LazyTensor encoded(const LazyTensor& values, const Encoding& encoding) {
  return {{encoding.dtype, values.type().shape}, [=] {
            Tensor codes(DType::f64, values.type().shape);
            for (int64_t i = 0; i < codes.count(); ++i) {
              codes.values<double>()[i] = encoding.encode(values.get().number(i));
            }
            return codes.cast(encoding.dtype);
          }};
}

// Wide integers are stored in 32 bits, and must fit.
LazyTensor narrowed(const LazyTensor& values, const std::string& where) {
  const DType from = values.type().dtype;
  const DType to = stored_type(from);
  if (is_float(from) || from == to) return lazy_cast(values, to);
  return {{to, values.type().shape}, [=] {
            Tensor narrow = values.get().cast(to);
            if (narrow.cast(DType::f64) != values.get().cast(DType::f64)) {
              refuse("{}: a constant does not fit in the NPU's int32", where);
            }
            return narrow;
          }};
}

}  // namespace

Quantizer::Quantizer(const Graph& graph, const Calibration& calibration)
    : old(graph),
      uses(find_uses(graph)),
      pairs(passes::pair_kernels(graph, uses)),
      constants(graph),
      calibration_(calibration),
      plan_(plan_storage(graph, uses, pairs, constants)),
      values_(graph.size()),
      calibrated_(plan_.groups.size()) {}

void Quantizer::store(NodeId id, const Formula& formula, bool by_driver) {
  const std::optional<Encoding> encoding = planned_encoding(id);
  define(id, {compute(id, formula, encoding, by_driver), encoding});
}

Formula Quantizer::formula(NodeId id) const {
  if (constants.has(id)) return Formula::of_constant(lazy_cast(constants.value(id), DType::f32));
  const Value& value = values_[id];
  if (value.formula) return *value.formula;
  const auto& [node, encoding] = *value.stored;
  if (!encoding) return Formula::of_node(node);
  Formula formula = Formula::of_node(node, encoding->zero_point);
  formula.expr = formula.expr * Expr::constant(encoding->scale);
  return formula;
}

Stored Quantizer::stored(NodeId id) {
  if (!values_[id].stored) {
    if (constants.has(id)) {
      define(id, {builder.constant(narrowed(constants.value(id), describe(old[id])))});
    } else {
      store(id, formula(id));
      // All readers must see the same values: one may look for what another found as the maximum.
      values_[id].formula.reset();
    }
  }
  return *values_[id].stored;
}

NodeId Quantizer::stored_as(NodeId id, const std::optional<Encoding>& encoding) {
  if (constants.has(id)) {
    return encoding ? builder.constant(encoded(constants.value(id), *encoding)) : stored(id).node;
  }
  const std::optional<Stored>& present = values_[id].stored;
  if (present && present->encoding == encoding) return present->node;
  return compute(id, formula(id), encoding, false);
}

Stored Quantizer::codes(NodeId id) {
  if (!constants.has(id) && stored(id).encoding) return stored(id);
  std::optional<Encoding> encoding = constants.own_encoding(id);
  if (!encoding) encoding = planned_encoding(id);
  SYSTOLA_ASSERT(encoding);
  return {stored_as(id, encoding), encoding};
}

std::optional<Encoding> Quantizer::planned_encoding(NodeId id) {
  const int number = plan_.group_of[id];
  const StorageGroup& group = plan_.groups[number];
  if (!group.calibrated) return group.declared;
  if (!calibrated_[number]) {
    Range all;
    for (const NodeId member : group.read) all.include(range(member));
    calibrated_[number] = Encoding::covering(all, number);
  }
  return calibrated_[number];
}

Range Quantizer::range(NodeId id) {
  Range found;
  if (!calibration_) return found;
  if (constants.has(id)) {
    found.include(constants.value(id).get());
    return found;
  }
  if (ranges_.empty()) ranges_ = calibration_();
  return ranges_[id];
}

NodeId Quantizer::compute(NodeId id, Formula formula, const std::optional<Encoding>& encoding,
                          bool by_driver) {
  const TensorType type{encoding ? encoding->dtype : stored_type(old[id].type.dtype),
                        old[id].type.shape};
  if (encoding) formula = divided(std::move(formula), encoding->scale);
  if (formula.expr.op() == ScalarOp::input) {
    const Formula::Source& source = formula.sources[formula.expr.input_index()];
    if (!source.constant && builder[source.node].type == type) return source.node;
  }
  LaneConversion lanes{.output_zero_point = encoding ? encoding->zero_point : 0,
                       .by_driver = by_driver};
  std::vector<NodeId> inputs;
  for (const Formula::Source& source : formula.sources) {
    inputs.push_back(source.constant ? builder.constant(*source.constant) : source.node);
    lanes.input_zero_points.push_back(source.zero_point);
  }
  return builder.add(Map{formula.expr, MapRole::plain, std::move(lanes)}, std::move(inputs), type);
}

}  // namespace systola::quantize
