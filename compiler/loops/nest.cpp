#include "compiler/loops/nest.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace systola::loops {

Assign Accumulator::merge(const Access& own, const Access& other) const {
  Assign assign{own, combine, {Read{own}, Read{other}}};
  if (in_lanes) assign.lanes = graph::LaneConversion{{0, 0}};
  return assign;
}

Var Nest::add_loop(std::string name, Index extent, bool reduces) {
  loops.push_back({function.add_var(std::move(name)), std::move(extent), reduces});
  return loops.back().var;
}

std::vector<Index> Nest::add_loops(const std::string& name, const Dims& shape, bool reduces) {
  std::vector<Index> position;
  for (const int64_t size : shape) {
    position.push_back(size == 1 ? Index(0) : Index(add_loop(name, size, reduces)));
  }
  return position;
}

Access Nest::add_accumulator(DType type, double identity, Expr combine, bool in_lanes) {
  const BufferId buffer = function.add_buffer({"sum", type, 1, Space::registers});
  accumulators.push_back({buffer, identity, std::move(combine), in_lanes});
  return {buffer};
}

Access Nest::add_temporary(DType type, int64_t count) {
  temporaries.push_back(function.add_buffer({"t", type, count, Space::registers}));
  return {temporaries.back()};
}

NestLoop& Nest::loop(Var var) {
  const auto found = std::ranges::find(loops, var, &NestLoop::var);
  SYSTOLA_ASSERT(found != loops.end());
  return *found;
}

std::vector<Var> Nest::vars(bool reduces) const {
  std::vector<Var> vars;
  for (const NestLoop& loop : loops) {
    if (loop.reduces == reduces) vars.push_back(loop.var);
  }
  return vars;
}

int64_t Nest::count(bool reduces) const {
  int64_t count = 1;
  for (const NestLoop& loop : loops) {
    if (loop.reduces == reduces) count = checked_mul(count, loop.extent.constant());
  }
  return count;
}

}  // namespace systola::loops
