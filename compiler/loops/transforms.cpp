#include "compiler/loops/transforms.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace systola::loops {
namespace {

int64_t constant_extent(const NestLoop& loop) {
  SYSTOLA_ASSERT(loop.extent.as_constant().has_value());
  return loop.extent.constant();
}

bool is_plain(const NestLoop& loop) {
  return loop.kind == LoopKind::serial && loop.prologue.empty();
}

bool depends_on(const Nest& nest, const Index& index, Var var) {
  return index.uses(var) || std::ranges::any_of(nest.definitions, [&](const auto& definition) {
           return index.uses(definition.first) && depends_on(nest, definition.second, var);
         });
}

// `outer` runs `count` times over `extent` points.
Peeling peeling_of(Var outer, int64_t count, int64_t extent, int64_t factor, Tail tail) {
  Peeling peeling{.outer = outer};
  if (tail == Tail::peel) {
    peeling.boundary = extent / factor;
    peeling.before = {Index(outer) * factor, factor};
    peeling.after = {peeling.boundary * factor, extent % factor};
  } else {
    const int64_t shorter = extent / count;
    peeling.boundary = extent % count;
    peeling.before = {Index(outer) * (shorter + 1), shorter + 1};
    peeling.after = {Index(outer) * shorter + peeling.boundary, shorter};
  }
  return peeling;
}

void set_kind(Nest& nest, Var var, LoopKind kind) {
  NestLoop& loop = nest.loop(var);
  SYSTOLA_ASSERT(loop.kind == LoopKind::serial);
  loop.kind = kind;
}

}  // namespace

SplitLoops split(Nest& nest, Var var, int64_t factor, Tail tail) {
  const NestLoop whole = nest.loop(var);
  SYSTOLA_ASSERT(factor > 0 && is_plain(whole));
  const std::string name = nest.function.var_names[var.id];
  NestLoop outer{nest.function.add_var(name + "o"), (whole.extent + (factor - 1)) / factor,
                 whole.reduces};
  NestLoop inner{nest.function.add_var(name + "i"), factor, whole.reduces};
  Index start = Index(outer.var) * factor;
  if (whole.extent % factor == 0) {
    // There is no tail.
  } else if (tail == Tail::shorten) {
    inner.extent = outer.extent == 1 ? whole.extent : min(factor, whole.extent - start);
  } else if (tail == Tail::guard) {
    // At the extra points, a shortened loop's extent would be negative.
    for (const NestLoop& loop : nest.loops) SYSTOLA_ASSERT(!depends_on(nest, loop.extent, var));
    (whole.reduces ? nest.term_conditions : nest.point_guards).push_back(whole.extent - 1 - var);
  } else {
    Peeling peeling =
        peeling_of(outer.var, constant_extent(outer), constant_extent(whole), factor, tail);
    start = peeling.start = nest.function.add_var("start");
    inner.extent = peeling.size = nest.function.add_var("size");
    nest.peelings.push_back(std::move(peeling));
  }
  nest.definitions[var] = start + inner.var;
  const auto place = std::ranges::find(nest.loops, var, &NestLoop::var);
  *place = inner;
  nest.loops.insert(place, outer);
  return {outer.var, inner.var};
}

void reorder(Nest& nest, const std::vector<Var>& order) {
  std::vector<NestLoop> moved;
  for (const Var var : order) moved.push_back(nest.loop(var));
  auto next = moved.begin();
  for (NestLoop& loop : nest.loops) {
    if (std::ranges::count(order, loop.var) != 0) loop = std::move(*next++);
  }
  SYSTOLA_ASSERT(next == moved.end());
}

void move_inside(Nest& nest, Var var, Var outer) {
  std::vector<Var> order;
  for (const NestLoop& loop : nest.loops) {
    if (loop.var != var) order.push_back(loop.var);
    if (loop.var == outer) order.push_back(var);
  }
  reorder(nest, order);
}

Var fuse(Nest& nest, const std::vector<Var>& vars) {
  if (vars.size() == 1) return vars.front();
  NestLoop fused{nest.function.add_var("f"), 1};
  auto place = nest.loops.begin();
  if (!vars.empty()) {
    place = std::ranges::find(nest.loops, vars.front(), &NestLoop::var);
    SYSTOLA_ASSERT(nest.loops.end() - place >= std::ssize(vars));
    fused.reduces = place->reduces;
  }
  Index rest = fused.var;
  for (auto i = std::ssize(vars) - 1; i >= 0; --i) {
    const NestLoop& part = place[i];
    SYSTOLA_ASSERT(part.var == vars[i] && part.reduces == fused.reduces && is_plain(part));
    const int64_t extent = constant_extent(part);
    const int64_t radix = std::max<int64_t>(extent, 1);
    nest.definitions[part.var] = i == 0 ? rest : rest % radix;
    rest = rest / radix;
    fused.extent = checked_mul(fused.extent.constant(), extent);
  }
  return nest.loops.insert(nest.loops.erase(place, place + std::ssize(vars)), fused)->var;
}

void unroll(Nest& nest, Var var) {
  set_kind(nest, var, LoopKind::unrolled);
}

void spread(Nest& nest, Var var) {
  SYSTOLA_ASSERT(nest.loop(var).reduces);
  unroll(nest, var);
  nest.loop(var).spread = true;
}

void vectorize(Nest& nest, Var var) {
  SYSTOLA_ASSERT(nest.loops.back().var == var);
  set_kind(nest, var, LoopKind::vector);
  nest.loops.back().spread = nest.loops.back().reduces;
}

void parallelize(Nest& nest, Var var) {
  SYSTOLA_ASSERT(nest.loops.front().var == var && !nest.loops.front().reduces);
  set_kind(nest, var, LoopKind::parallel);
}

void bind_to_threads(Nest& nest, Var var) {
  SYSTOLA_ASSERT(nest.loops.size() > 1 && nest.loops[0].kind == LoopKind::parallel);
  SYSTOLA_ASSERT(nest.loops[1].var == var && !nest.loops[1].reduces);
  set_kind(nest, var, LoopKind::thread);
}

}  // namespace systola::loops
