#include "compiler/loops/order.h"

#include <bit>

#include "compiler/loops/movement.h"
#include "compiler/loops/reduction.h"

namespace systola::loops {
namespace {

Expr flag(int64_t value) {
  return Expr::integer(value, DType::i64);
}

// NaN is the greatest value.
Expr sorts_before(Expr a, Expr b, bool descending) {
  if (descending) std::swap(a, b);
  const auto is_number = [](const Expr& x) { return Expr::apply(ScalarOp::equal, {x, x}); };
  return select(Expr::apply(ScalarOp::less, {a, b}), flag(1),
                select(is_number(b), flag(0), select(is_number(a), flag(1), flag(0))));
}

// Merges the sorted runs of `width` in pairs. Each element finds its own place, by a binary search
// in the other run, so all can move at once. Without `order`, the runs are the keys themselves.
void add_merge(BackEnd& back_end, const graph::Node& node, const Value& keys, int64_t width,
               const std::optional<Value>& order, const Value& merged) {
  const graph::Sort& sort = *node.as<graph::Sort>();
  KernelBuilder kernel(node, "sort");
  Function& function = kernel.function;
  Nest nest{function};
  std::vector<Index> position = nest.add_loops("i", keys.shape());
  const Index own = position[sort.axis];
  const auto at = [&](const Value& value, const Index& place) {
    position[sort.axis] = place;
    return kernel.at(value, position);
  };
  const auto read = [&](Block& block, const Access& source) {
    const Var var = function.add_var("v");
    block.emplace_back(Let{var, source});
    return Index(var);
  };
  const auto element = [&](Block& block, const Index& place) {
    return order ? read(block, at(*order, place)) : place;
  };
  const Index is_second = own / width % 2;
  const Index other_run = (own / width + 1 - is_second * 2) * width;
  const Index other_length = min(width, keys.shape()[sort.axis] - other_run);

  // Of equal keys, those of the first run come first.
  const Expr mine = Expr::input(0, keys.dtype);
  const Expr theirs = Expr::input(1, keys.dtype);
  const Expr passes =
      select(Expr::input(2, DType::i64), flag(1) - sorts_before(mine, theirs, sort.descending),
             sorts_before(theirs, mine, sort.descending));

  Block& block = nest.finish;
  const Access ahead = nest.add_temporary(DType::i64);
  block.emplace_back(fill(ahead, DType::i64, 0));
  const Index me = element(block, own);
  for (int64_t step = width; step > 0; step /= 2) {
    const Index probe = read(block, ahead) + step;
    Block compare;
    const Index rival = element(compare, other_run + probe - 1);
    compare.emplace_back(
        Assign{ahead,
               Expr::input(3, DType::i64) + passes * flag(step),
               {Read{at(keys, me)}, Read{at(keys, rival)}, is_second, Read{ahead}}});
    block.emplace_back(If{{other_length - probe}, std::move(compare)});
  }
  const Index place = own - is_second * width + read(block, ahead);
  block.emplace_back(Assign{at(merged, place), Expr::input(0, DType::i64), {me}});
  back_end.launch(kernel, nest, std::nullopt);
}

}  // namespace

void add_scan(BackEnd& back_end, const graph::Node& node, const Value& input, const Value& result) {
  const graph::Scan& scan = *node.as<graph::Scan>();
  KernelBuilder kernel(node, "scan");
  Nest nest{kernel.function};
  Dims lines = result.shape();
  const int64_t length = std::exchange(lines[scan.axis], 1);
  std::vector<Index> position = nest.add_loops("i", lines);
  const DType wide = is_float(input.dtype) ? DType::f64 : input.dtype;
  const Access total = nest.add_temporary(wide);
  const auto write = [&] { return copy(kernel.at(result, position), result.dtype, {total}, wide); };
  nest.finish = {copy(total, wide, {kernel.at(input, position)}, input.dtype), write()};

  const Var step = kernel.function.add_var("k");
  position[scan.axis] = step + Index(1);
  const Expr next =
      substitute(combination(scan.op, wide),
                 std::array{Expr::input(0, wide), Expr::input(1, input.dtype).cast(wide)});
  nest.finish.emplace_back(
      Loop{step,
           length - 1,
           LoopKind::serial,
           {Assign{total, next, {Read{total}, Read{kernel.at(input, position)}}}, write()}});
  back_end.launch(kernel, nest, last_point_loop(nest));
}

void add_sort(BackEnd& back_end, const graph::Node& node, const Value& keys, const Value& result) {
  const int64_t length = keys.shape()[node.as<graph::Sort>()->axis];
  std::optional<Value> order;
  int64_t width = 1;
  for (; 2 * width < length; width *= 2) {
    const Value merged = back_end.planner.temporary(node.type);
    add_merge(back_end, node, keys, width, order, merged);
    order = merged;
  }
  add_merge(back_end, node, keys, width, order, result);
}

}  // namespace systola::loops
