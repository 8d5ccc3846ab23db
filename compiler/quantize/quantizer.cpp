#include "compiler/quantize/quantizer.h"

#include <algorithm>
#include <array>

#include "compiler/quantize/lane_expr.h"
#include "core/lanes.h"

namespace systola::quantize {
namespace {

using namespace graph;

LazyTensor encoded(const LazyTensor& values, const Encoding& encoding) {
  return {{encoding.dtype, values.type().shape}, [=] {
            const Tensor reals = values.get().cast(DType::f64);
            Tensor codes = Tensor::uninitialized(DType::f64, reals.shape());
            std::ranges::transform(reals.values<double>(), codes.values<double>().begin(),
                                   [&](double real) { return encoding.encode(real); });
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

// Attention turns the NaNs of a fully masked row into zeros, and so does the conversion to a code.
Expr without_nan_guard(const Expr& x) {
  if (x.op() != ScalarOp::select || x.arg(0).op() != ScalarOp::equal) return x;
  const Expr& value = x.arg(1);
  const bool guards = same_structure(x.arg(0).arg(0), value) &&
                      same_structure(x.arg(0).arg(1), value) && x.arg(2).is_constant() &&
                      x.arg(2).value() == 0;
  return guards ? value : x;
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
  const StorageGroup& plan = group(id);
  if (id == plan.members[0] && (plan.keeps_half || plan.smoothed || !plan.slices.empty())) {
    return store_refined(id, formula, *encoding);
  }
  define(id, {compute(id, formula, encoding, by_driver), encoding});
}

void Quantizer::store_refined(NodeId id, Formula formula, const Encoding& encoding) {
  const Dims& shape = old[id].type.shape;
  const std::optional<LazyTensor> steps = channel_steps(id);
  formula =
      steps ? divided(std::move(formula), *steps) : divided(std::move(formula), encoding.scale);
  // In units of a code, float16 holds 256 times the calibrated range, whatever that is.
  if (group(id).keeps_half) {
    formula = Formula::of_node(add_map(formula, {DType::f32, shape}, 0));
    const Formula half = Formula::of_node(add_map(formula, {DType::f16, shape}, 0));
    const Formula step =
        steps ? Formula::of_constant(*steps) : Formula{Expr::scale(encoding.scale), {}};
    defer(id, combine(Expr::input(0) * Expr::input(1), std::array{half, step}));
  }
  define(id, {add_map(formula, {encoding.dtype, shape}, encoding.zero_point), encoding});
}

std::optional<LazyTensor> Quantizer::channel_steps(NodeId id) {
  if (!group(id).smoothed && group(id).slices.empty()) return std::nullopt;
  Dims shape(old[id].type.rank(), 1);
  shape.back() = old[id].type.shape.back();
  std::vector<float> steps = smoothing_factors(id);
  steps.resize(shape.back(), 1);
  for (float& step : steps) step *= planned_encoding(id)->scale;
  for (const Slice& slice : group(id).slices) {
    std::fill(steps.begin() + slice.first, steps.begin() + slice.last + 1,
              slice_encoding(slice.view)->scale);
  }
  return LazyTensor({DType::f32, shape}, [=] { return Tensor::of<float>(shape, steps); });
}

std::optional<Encoding> Quantizer::slice_encoding(NodeId id) {
  if (!plan_.is_slice[id]) return std::nullopt;
  return Encoding::centred(range(id).to_encode(), static_cast<int>(plan_.groups.size()) + id);
}

std::vector<float> Quantizer::smoothing_factors(NodeId id) {
  if (!group(id).smoothed) return {};
  return smooth_outliers(range(group(id).members[0]), old[id].type.shape.back()).factors;
}

Formula Quantizer::formula(NodeId id) const {
  if (constants.has(id)) return Formula::of_constant(lazy_cast(constants.value(id), DType::f32));
  const Value& value = values_[id];
  if (value.formula) return *value.formula;
  const auto& [node, encoding] = *value.stored;
  if (!encoding) return Formula::of_node(node);
  Formula formula = Formula::of_node(node, encoding->zero_point);
  formula.expr = formula.expr * Expr::scale(encoding->scale);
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
    Bounds all;
    if (group.smoothed) {
      all = smooth_outliers(range(group.members[0]), old[id].type.shape.back()).bounds;
    } else {
      for (const NodeId member : group.read) all.include(range(member).to_encode());
    }
    calibrated_[number] =
        group.slices.empty() ? Encoding::covering(all, number) : Encoding::centred(all, number);
  }
  return calibrated_[number];
}

Choices Quantizer::choices() {
  Choices all{.real = old, .quantized = builder.graph(), .products = products};
  for (NodeId id = 0; id < old.size(); ++id) {
    const auto& [stored, formula] = values_[id];
    if (!stored) continue;
    const bool has_steps = group(id).smoothed || id == group(id).members[0];
    all.tensors[id] = {stored->node, stored->encoding, has_steps ? channel_steps(id) : std::nullopt,
                       formula.has_value()};
  }
  return all;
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
  if (encoding) {
    formula.expr = without_nan_guard(formula.expr);
    formula = divided(std::move(formula), encoding->scale);
  }
  if (formula.expr.op() == ScalarOp::input) {
    const Formula::Source& source = formula.sources[formula.expr.input_index()];
    if (!source.constant && builder[source.node].type == type) return source.node;
  }
  return add_map(formula, type, encoding ? encoding->zero_point : 0, by_driver);
}

NodeId Quantizer::add_map(const Formula& formula, const TensorType& type, int32_t zero_point,
                          bool by_driver) {
  LaneConversion lanes{.output_zero_point = zero_point, .by_driver = by_driver};
  std::vector<NodeId> inputs;
  for (const Formula::Source& source : formula.sources) {
    inputs.push_back(source.constant ? builder.constant(*source.constant) : source.node);
    lanes.input_zero_points.push_back(source.zero_point);
  }
  return builder.add(Map{formula.expr, MapRole::plain, std::move(lanes)}, std::move(inputs), type);
}

}  // namespace systola::quantize
