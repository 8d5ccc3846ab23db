// Row kernels: each task takes one row through all the steps, so that it stays in the first cache.
#include "compiler/cpu/schedules.h"
#include "compiler/loops/lower/lane_sum.h"
#include "compiler/loops/lower/reduction.h"
#include "compiler/loops/transforms.h"

namespace systola::cpu {

using namespace loops;

bool Schedules::holds_rows(int64_t length, int64_t steps) const {
  return length * steps * 4 <= target().l2_bytes;
}

void Schedules::add_rows(const Rows& rows) {
  KernelBuilder kernel(rows.steps.front().node, "rows");
  Function& function = kernel.function;
  Nest all{function};
  const int64_t length = rows.shape.back();
  std::vector<Index> position = all.add_loops("row", {rows.shape.begin(), rows.shape.end() - 1});
  position.emplace_back();

  std::vector<BufferId> kept;
  const auto locate = [&](const Rows::Source& source) {
    if (const Value* value = std::get_if<Value>(&source)) return kernel.at(*value, position);
    const size_t step = std::get<size_t>(source);
    if (const std::optional<Value>& result = rows.steps[step].result)
      return kernel.at(*result, position);
    return Access{kept[step], function.buffers[kept[step]].count == 1 ? 0 : position.back()};
  };
  for (const Rows::Step& step : rows.steps) {
    const TensorType& type = step.node.type;
    kept.push_back(
        step.result ? 0
                    : function.add_buffer({"row", type.dtype, type.shape.back(), Space::scratch}));
    const graph::Map* map = step.node.as<graph::Map>();
    std::optional<Access> largest;
    if (const auto* reduce = step.node.as<graph::Reduce>();
        reduce && reduce->lanes && reduce->op == graph::ReduceOp::sum) {
      Nest first_pass{function};
      position.back() = first_pass.add_loop("i", length, true);
      const Access term = locate(step.inputs[0]);
      if (is_float(function.buffers[term.buffer].dtype)) {
        largest = {function.add_buffer({"largest", DType::f32, 1, Space::registers}), 0};
        largest_in_lanes(first_pass, term, *largest);
        tile_in_vectors(first_pass, first_pass.loops[0].var, 4);
        append(all.finish, lower(first_pass));
      }
    }
    Nest nest{function};
    const bool is_wide = map == nullptr || type.shape.back() > 1;
    position.back() = is_wide ? Index(nest.add_loop("i", length, map == nullptr)) : Index(0);
    const Access target = locate(kept.size() - 1);
    if (map != nullptr) {
      Assign assign{target, map->expr, {}, map->lanes};
      for (const Rows::Source& input : step.inputs)
        assign.operands.emplace_back(Read{locate(input)});
      nest.finish = {assign};
    } else {
      const Access total = reduce_in(nest, step.node, locate(step.inputs[0]), length, largest);
      nest.finish.emplace_back(copy(target, type.dtype, {total}, type.dtype));
    }
    if (is_wide) tile_in_vectors(nest, nest.loops[0].var, nest.accumulators.size() == 1 ? 4 : 1);
    append(all.finish, lower(nest));
  }
  share_among_threads(all, element_count(rows.shape) * std::ssize(rows.steps) / width());
  launch_scheduled(kernel, all);
}

}  // namespace systola::cpu
