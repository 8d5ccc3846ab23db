// The schedule of any plain nest.
#include "compiler/gpu/schedules.h"

#include <algorithm>

#include "compiler/loops/llvm/scalar.h"
#include "compiler/loops/transforms.h"
#include "core/arithmetic.h"

namespace systola::gpu {

using namespace loops;

namespace {

constexpr int64_t kBlockThreads = 256;
constexpr int64_t kReducingThreads = 512;
// Fewer threads than this leave a large GPU partly idle.
constexpr int64_t kBusyThreads = 1 << 14;

// The warps of a block swap their results through shared memory, so that each has all of them.
void combine_across_block(Nest& nest, Var thread) {
  combine_across_warp(nest);
  Block steps;
  Block reads;
  for (const Accumulator& sum : nest.accumulators) {
    const DType type = sum.combine.type();
    constexpr int64_t kWarps = kReducingThreads / kWarpThreads;
    const BufferId shared = nest.function.add_buffer({"sums", type, kWarps, Space::shared});
    const Index lane = thread % kWarpThreads;
    steps.emplace_back(
        If{{lane * -1}, {copy({shared, thread / kWarpThreads}, type, {{sum.buffer}}, type)}});
    reads.emplace_back(If{{kWarps - 1 - lane},
                          {copy({sum.buffer}, type, {{shared, lane}}, type)},
                          {fill({sum.buffer}, type, sum.identity)}});
  }
  steps.emplace_back(Collective(Barrier{}));
  append(steps, std::move(reads));
  append(steps, std::move(nest.finish));
  nest.finish = std::move(steps);
}

// So many threads, a warp or a block, take neighbouring terms of one point.
void reduce_together(Nest& nest, int64_t threads) {
  const auto [rest, lane] = split(nest, fuse(nest, nest.vars(true)), threads, Tail::guard);
  nest.loop(lane).reduces = false;
  reorder(nest, {lane, rest});
  nest.finish = {If{{Index(lane) * -1}, std::move(nest.finish)}};
  if (threads > kWarpThreads) combine_across_block(nest, lane);
  combine_across_warp(nest);
  give_to_threads(nest, threads > kWarpThreads ? std::optional(threads) : std::nullopt);
}

}  // namespace

void give_to_threads(Nest& nest, std::optional<int64_t> block_threads) {
  std::vector<Var> outer;
  for (const NestLoop& loop : nest.loops) {
    if (loop.reduces || loop.kind != LoopKind::serial) break;
    outer.push_back(loop.var);
  }
  const Var all = fuse(nest, outer);
  const int64_t count = nest.loop(all).extent.constant();
  const int64_t threads = std::min(round_up(count, kWarpThreads),
                                   count < 4 * kBusyThreads ? kBlockThreads / 2 : kBlockThreads);
  const auto [block, thread] = split(nest, all, block_threads.value_or(threads), Tail::guard);
  parallelize(nest, block);
  bind_to_threads(nest, thread);
}

void combine_across_warp(Nest& nest) {
  Block steps;
  for (const Accumulator& sum : nest.accumulators) {
    const Access own{sum.buffer};
    const Access theirs = nest.add_temporary(sum.combine.type());
    for (int mask = kWarpThreads / 2; mask > 0; mask /= 2) {
      steps.emplace_back(Collective(Shuffle{theirs, own, mask}));
      steps.emplace_back(sum.merge(own, theirs));
    }
  }
  append(steps, std::move(nest.finish));
  nest.finish = std::move(steps);
}

void Schedules::schedule(Nest& nest, std::optional<Var> along) {
  constexpr int64_t kVectorElements = 4;
  const int64_t points = nest.count(false);
  const int64_t terms = nest.count(true);
  const bool is_row = along && nest.loop(*along).reduces;
  if (terms >= (is_row ? kWarpThreads / 2 : 8 * kWarpThreads) &&
      (is_row || points < kBusyThreads / 4)) {
    const bool is_long = terms >= 8 * kReducingThreads && points * kWarpThreads < kBusyThreads;
    return reduce_together(nest, is_long ? kReducingThreads : kWarpThreads);
  }
  if (along && !is_row && nest.loop(*along).extent.constant() % kVectorElements == 0 &&
      points >= kBusyThreads) {
    const Var lane = split(nest, *along, kVectorElements, Tail::guard).inner;
    if (nest.loops.back().var != lane) move_inside(nest, lane, nest.loops.back().var);
    vectorize(nest, lane);
  }
  give_to_threads(nest);
}

bool Schedules::is_external(const External& primitive) {
  const graph::Map* map = primitive.node.as<graph::Map>();
  if (map != nullptr ? map->lanes || is_self_contained(map->expr)
                     : !primitive.node.is<graph::Suppress>())
    return false;
  if (options_.no_host) {
    refuse("{}: --no-host is given, but the GPU has no kernel for {}",
           graph::describe(primitive.node), map != nullptr ? to_text(map->expr) : "it");
  }
  return true;
}

}  // namespace systola::gpu
