// The schedule of any plain nest.
#include "compiler/cpu/schedules.h"

#include <algorithm>

#include "compiler/loops/transforms.h"
#include "core/arithmetic.h"

namespace systola::cpu {

using namespace loops;

namespace {

// Enough for many threads to balance, and few enough that finding a task's place costs nothing.
constexpr int64_t kTasks = 128;
// Waking the other threads costs about this much.
constexpr int64_t kLeastSharedCycles = 4000;
// Independent sums that hide an addition's latency.
constexpr int64_t kSumVectors = 4;

}  // namespace

void share_among_threads(Nest& nest, int64_t work) {
  if (work < kLeastSharedCycles) return;
  std::vector<Var> outer;
  int64_t tasks = 1;
  for (size_t i = 0; i < nest.loops.size() && tasks < kTasks / 4; ++i) {
    const NestLoop loop = nest.loops[i];
    if (loop.reduces || loop.kind != LoopKind::serial || !loop.extent.as_constant()) break;
    const int64_t extent = loop.extent.constant();
    if (tasks * extent > 2 * kTasks) {
      outer.push_back(split(nest, loop.var, tasks * extent / kTasks, Tail::shorten).outer);
      break;
    }
    outer.push_back(loop.var);
    tasks *= extent;
  }
  parallelize(nest, fuse(nest, outer));
}

Var Schedules::tile_in_vectors(Nest& nest, Var var, int64_t vectors) const {
  const bool reduces = nest.loop(var).reduces;
  const auto [rest, tile] = split(nest, var, vectors * width(), Tail::peel);
  const auto [vector, lane] = split(nest, tile, width(), Tail::guard);
  std::vector<Var> order;
  for (const NestLoop& loop : nest.loops) {
    if (loop.var != vector && loop.var != lane) order.push_back(loop.var);
  }
  order.insert(order.end(), {vector, lane});
  reorder(nest, order);
  (reduces ? spread : unroll)(nest, vector);
  vectorize(nest, lane);
  return rest;
}

void Schedules::schedule(Nest& nest, std::optional<Var> along) {
  int64_t points = 1;
  for (const NestLoop& loop : nest.loops) points = checked_mul(points, loop.extent.constant());
  if (along && points > 0) {
    // Two accumulators for each term would leave no registers.
    const int64_t sums = std::ssize(nest.accumulators);
    tile_in_vectors(nest, *along, sums == 1 ? kSumVectors : 1);
  }
  share_among_threads(nest, along ? points * 2 / width() : points * 2);
}

}  // namespace systola::cpu
