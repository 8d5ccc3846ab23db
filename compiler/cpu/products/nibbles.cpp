#include "compiler/cpu/products/nibbles.h"

#include "compiler/loops/lower/reduction.h"
#include "core/arithmetic.h"

namespace systola::cpu {
namespace {

using namespace loops;

constexpr int64_t kMostNibbleRows = 2;
constexpr int64_t kNibblesInWord = 8;
constexpr int64_t kNibbleVectors = 4;
constexpr int64_t kMostUnrolledWords = 4;

// [panels][steps][panel_columns], from `each` rows of `source` for a step. `merge` adds row k of
// those to a packed element.
template <class T>
Value pack_steps(Planner& planner, const LazyTensor& source, DType type, int64_t each,
                 int64_t panel_columns, void (*merge)(T&, float, int64_t)) {
  const int64_t rows = source.type().shape[0];
  const int64_t columns = source.type().shape[1];
  const TensorType packed{type, {ceil_div(columns, panel_columns), rows / each, panel_columns}};
  return planner.packed(packed, [=](std::byte* bytes) {
    const Tensor known = source.get().cast(DType::f32);
    const std::span<const float> values = known.values<float>();
    T* target = reinterpret_cast<T*>(bytes);
    std::fill_n(target, packed.count(), T{});
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t first = 0; first < columns; first += panel_columns) {
        T* step = target + first * (rows / each) + row / each * panel_columns;
        for (int64_t j = 0; j < std::min(panel_columns, columns - first); ++j) {
          merge(step[j], values[row * columns + first + j], row % each);
        }
      }
    }
  });
}

// Code k of a word, from input 0, less the zero point in input 1, times the scale in input 2.
Expr weight_in(int64_t k, bool is_signed) {
  const auto number = [](int64_t value) { return Expr::integer(value, DType::u32); };
  const Expr shifted =
      Expr::apply(ScalarOp::shift_right, {Expr::input(0, DType::u32), number(4 * k)});
  Expr code = Expr::apply(ScalarOp::bit_and, {shifted, number(15)});
  Expr zero_point = Expr::input(1, DType::i8).cast(DType::i32);
  if (is_signed) {
    code = Expr::apply(ScalarOp::bit_xor, {code, number(8)});
    zero_point = zero_point + Expr::integer(8, DType::i32);
  }
  return (code.cast(DType::i32) - zero_point).cast(DType::f32) * Expr::input(2);
}

}  // namespace

bool suits_nibbles(const Product& product) {
  if (!product.nibbles || product.data.dtype != DType::f32) return false;
  const int64_t depth = product.data.shape().back();
  return product.nibbles->group % kNibblesInWord == 0 && depth % product.nibbles->group == 0 &&
         product.node.type.count() <= kMostNibbleRows * product.node.type.shape.back();
}

void add_nibble_product(Schedules& schedules, const Product& product) {
  const quantize::NibbleConstant& weights = *product.nibbles;
  const int64_t panel_columns = kNibbleVectors * schedules.width();
  const Value words = pack_steps<uint32_t>(
      schedules.planner, weights.codes, DType::u32, kNibblesInWord, panel_columns,
      [](uint32_t& word, float code, int64_t k) {
        word |= (static_cast<uint32_t>(static_cast<int32_t>(code)) & 15U) << 4 * k;
      });
  const Value zero_points =
      pack_steps<int8_t>(schedules.planner, weights.zero_points, DType::i8, 1, panel_columns,
                         [](int8_t& own, float code, int64_t) { own = static_cast<int8_t>(code); });
  const Value scales =
      pack_steps<float>(schedules.planner, weights.scales, DType::f32, 1, panel_columns,
                        [](float& own, float scale, int64_t) { own = scale; });

  KernelBuilder kernel(product.node, "matmul");
  Nest nest{kernel.function};
  const Dims& shape = product.node.type.shape;
  const int64_t depth = product.data.shape().back();
  const int64_t group_words = weights.group / kNibblesInWord;
  std::vector<Index> position = nest.add_loops("m", {shape.begin(), shape.end() - 1});
  const Access row = kernel.at(in_batches(product.data, shape), position);
  const Var column = nest.add_loop("n", shape.back());
  position.emplace_back(column);
  const Var group = nest.add_loop("g", depth / weights.group, true);
  const Var word = nest.add_loop("w", group_words, true);
  const auto [panel, within] = split(nest, column, panel_columns, Tail::peel);

  const Index step = Index(group) * group_words + word;
  const std::vector<Operand> operands{
      Read{kernel.at(words, std::array<Index, 3>{panel, step, within})},
      Read{kernel.at(zero_points, std::array<Index, 3>{panel, group, within})},
      Read{kernel.at(scales, std::array<Index, 3>{panel, group, within})}};
  const Access sum =
      nest.add_accumulator(DType::f32, 0, combination(graph::ReduceOp::sum, DType::f32));
  const Access weight = nest.add_temporary(DType::f32);
  for (int64_t k = 0; k < kNibblesInWord; ++k) {
    const Index offset = (step * kNibblesInWord + k) * product.data.layout.strides.back();
    nest.update.emplace_back(
        Assign{weight, weight_in(k, weights.codes.type().dtype == DType::i8), operands});
    nest.update.emplace_back(MultiplyAdd{sum, {row.buffer, row.index + offset}, weight});
  }
  nest.update_may_overrun = true;
  nest.finish = finish_product(kernel, nest, product, position, sum);
  nest.roll_finish = is_long(product.epilogue.map);

  const auto [vector, lane] = split(nest, within, schedules.width(), Tail::guard);
  reorder(nest, {group, word, vector, lane});
  if (group_words <= kMostUnrolledWords) unroll(nest, word);
  unroll(nest, vector);
  vectorize(nest, lane);
  share_among_threads(nest, product.node.type.count() * depth / schedules.width());
  kernel.launch.model_macs = product.node.product()->model_macs;
  kernel.launch.executed_macs = product.node.type.count() * depth;
  schedules.launch_scheduled(kernel, nest);
}

}  // namespace systola::cpu
