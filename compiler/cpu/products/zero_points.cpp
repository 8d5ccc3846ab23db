#include "compiler/cpu/products/zero_points.h"

#include <algorithm>

#include "compiler/cpu/products/panels.h"
#include "compiler/loops/lower/movement.h"
#include "compiler/loops/lower/reduction.h"

namespace systola::cpu {
namespace {

using namespace loops;

// `factor` times the sum of `x - offset` over the axes from `first` up to `end`.
struct Summing {
  int first = 0;
  int end = 0;
  int32_t offset = 0;
  int32_t factor = 1;

  Dims kept(Dims shape) const {
    shape.erase(shape.begin() + first, shape.begin() + end);
    return shape;
  }
};

Value add_sums(Schedules& schedules, const graph::Node& node, const Value& x,
               const Summing& summing) {
  const Dims& shape = x.shape();
  Value sums = schedules.planner.temporary({DType::i32, summing.kept(shape)});
  KernelBuilder kernel(node, "reduce");
  Nest nest{kernel.function};
  const std::vector<Index> to = nest.add_loops("i", sums.shape());
  const std::vector<Index> terms =
      nest.add_loops("k", {shape.begin() + summing.first, shape.begin() + summing.end}, true);
  std::vector<Index> from = to;
  from.insert(from.begin() + summing.first, terms.begin(), terms.end());
  const Access term = kernel.at(x, from);
  const Access sum =
      nest.add_accumulator(DType::i32, 0, combination(graph::ReduceOp::sum, DType::i32));
  const Expr so_far = Expr::input(0, DType::i32);
  const auto whole = [](int64_t value) {
    return Expr::integer(static_cast<int32_t>(value), DType::i32);
  };
  nest.update = {
      Assign{sum, so_far + Expr::input(1, x.dtype).cast(DType::i32), {Read{sum}, Read{term}}}};
  nest.finish = {Assign{kernel.at(sums, to),
                        (so_far - whole(nest.count(true) * summing.offset)) * whole(summing.factor),
                        {Read{sum}}}};
  const bool along_terms = !nest.loops.empty() && term.index.stride(nest.loops.back().var) == 1;
  schedules.launch(kernel, nest, along_terms ? nest.loops.back().var : last_point_loop(nest));
  return sums;
}

// The summed axes are all between the batches and the last. Unsigned numbers wrap as int32 does.
template <class Byte>
void add_known_sums(const Tensor& weights, const Summing& summing, Tensor& sums) {
  const int64_t columns = weights.shape().back();
  const int64_t depth = weights.count() / sums.count();
  const Byte* next = weights.values<Byte>().data();
  for (int64_t first = 0; first < sums.count(); first += columns) {
    std::vector<uint32_t> totals(columns);
    for (int64_t k = 0; k < depth; ++k, next += columns) {
      for (int64_t n = 0; n < columns; ++n) totals[n] += next[n] - summing.offset;
    }
    for (int64_t n = 0; n < columns; ++n) {
      int32_t& sum = sums.values<int32_t>()[first + n];
      sum = static_cast<int32_t>(static_cast<uint32_t>(sum) +
                                 totals[n] * static_cast<uint32_t>(summing.factor));
    }
  }
}

// The bias at the first of the rows, with the weights' batches.
std::optional<LazyTensor> known_bias(const Planner& planner, const Gemm& gemm, const Dims& shape) {
  const std::optional<Value>& bias = gemm.product.bias;
  if (!bias) return std::nullopt;
  Layout layout{shape, Dims(shape.size()), bias->layout.offset};
  if (bias->rank() > 1)
    std::copy_n(bias->layout.strides.begin(), gemm.batch_axes, layout.strides.begin());
  layout.strides.back() = bias->layout.strides.back();
  return planner.constant_of(bias->with(layout));
}

Value column_term(Schedules& schedules, Gemm& gemm) {
  Product& product = gemm.product;
  const Summing summing{gemm.batch_axes, product.weights.rank() - 1,
                        product.node.product()->weight_zero_point, -gemm.data_zero_point};
  const std::optional<LazyTensor> weights = schedules.planner.constant_of(product.weights);
  if (!weights) return add_sums(schedules, product.node, product.weights, summing);
  const Dims shape = summing.kept(product.weights.shape());
  const std::optional<LazyTensor> bias = known_bias(schedules.planner, gemm, shape);
  if (bias) product.bias.reset();
  return schedules.planner.constant(
      {{DType::i32, shape}, [=] {
         Tensor sums(DType::i32, shape);
         if (bias) std::ranges::copy(bias->get().values<int32_t>(), sums.values<int32_t>().begin());
         (weights->type().dtype == DType::u8
              ? add_known_sums<uint8_t>
              : add_known_sums<int8_t>)(weights->get(), summing, sums);
         return sums;
       }});
}

// Gives it so many further axes at a place, and repeats it to fill a shape.
Value repeated(Value value, int place, int count, const Dims& shape) {
  Layout& layout = value.layout;
  layout.shape.insert(layout.shape.begin() + place, count, 1);
  layout.strides.insert(layout.strides.begin() + place, count, 0);
  return value.with(layout.broadcast(shape));
}

}  // namespace

std::vector<Value> zero_point_terms(Schedules& schedules, Gemm& gemm) {
  const Product& product = gemm.product;
  const Dims& result = product.epilogue.result.shape();
  std::vector<Value> terms;
  if (gemm.data_zero_point != 0)
    terms.push_back(repeated(column_term(schedules, gemm), gemm.batch_axes, gemm.row_axes, result));
  if (const int32_t left = product.node.product()->weight_zero_point - packed_zero_point(gemm);
      left != 0) {
    Value data = product.data;
    data.layout.shape.back() = product.weights.shape().end()[-2];
    const int first = gemm.batch_axes + gemm.row_axes;
    const Value sums = add_sums(schedules, product.node, data, {first, data.rank(), 0, -left});
    terms.push_back(repeated(sums, first, 1, result));
  }
  return terms;
}

Block add_terms(KernelBuilder& kernel, std::span<const Value> terms,
                std::span<const Index> position, const Access& sum) {
  Block block;
  for (const Value& term : terms) {
    block.emplace_back(Assign{sum,
                              combination(graph::ReduceOp::sum, DType::i32),
                              {Read{sum}, Read{kernel.at(term, position)}}});
  }
  return block;
}

}  // namespace systola::cpu
