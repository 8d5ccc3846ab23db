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
// Independent sums that hide an addition's latency.
constexpr int64_t kSumVectors = 4;
constexpr int64_t kLineElements = 16;

// The loop along which a Map reads an operand in order, if it is not the one along which it writes.
std::optional<Var> crossing_loop(const Nest& nest, Var along) {
  const Assign* assign = nest.finish.size() == 1 ? nest.finish.front().as<Assign>() : nullptr;
  if (assign == nullptr || !nest.update.empty()) return std::nullopt;
  for (const Operand& operand : assign->operands) {
    const Read* read = std::get_if<Read>(&operand);
    if (read == nullptr || read->at.index.stride(along).value_or(0) < kLineElements) continue;
    for (const NestLoop& loop : nest.loops) {
      if (read->at.index.stride(loop.var) == 1) return loop.var;
    }
  }
  return std::nullopt;
}

}  // namespace

bool is_long(const graph::Map& epilogue) {
  constexpr size_t kShortSteps = 8;
  const std::vector<ExprStep> steps = flatten(epilogue.expr);
  // One that makes codes follows so few instructions of a product that spilling its sums would
  // show.
  const bool makes_codes = epilogue.lanes || is_byte(epilogue.expr.type());
  return steps.size() > (makes_codes ? 2 : 1) * kShortSteps ||
         std::ranges::any_of(steps, [](const ExprStep& step) {
           return step.expr.op() >= ScalarOp::exp && step.expr.op() <= ScalarOp::atanh;
         });
}

void make_tasks(Nest& nest) {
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

void share_among_threads(Nest& nest, int64_t work) {
  if (work >= kLeastSharedCycles) make_tasks(nest);
}

Var Schedules::tile_in_vectors(Nest& nest, Var var, int64_t vectors) const {
  const bool reduces = nest.loop(var).reduces;
  const auto [rest, tile] = split(nest, var, vectors * width(), Tail::peel);
  const auto [vector, lane] = split(nest, tile, width(), Tail::guard);
  if (nest.loops.back().var != lane) {
    move_inside(nest, vector, nest.loops.back().var);
    move_inside(nest, lane, vector);
  }
  (reduces ? spread : unroll)(nest, vector);
  vectorize(nest, lane);
  return rest;
}

void Schedules::schedule(Nest& nest, std::optional<Var> along) {
  const int64_t points = checked_mul(nest.count(false), nest.count(true));
  if (along && points > 0) {
    // Two accumulators for each term would leave no registers.
    const int64_t sums = std::ssize(nest.accumulators);
    const std::optional<Var> across = crossing_loop(nest, *along);
    const Var rest = tile_in_vectors(nest, *along, sums == 1 ? kSumVectors : 1);
    // A transposition goes in squares, so that it uses up the cache lines that it touches.
    if (across) move_inside(nest, split(nest, *across, kLineElements, Tail::shorten).inner, rest);
  }
  share_among_threads(nest, checked_mul(points, 2) / (along ? width() : 1));
}

}  // namespace systola::cpu
