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
void combine_across_block(const Target& target, Nest& nest, Var thread, int64_t threads) {
  const int64_t warp = target.warp_threads;
  const int64_t warps = threads / warp;
  combine_across_warp(target, nest);
  Block steps;
  Block reads;
  for (const Accumulator& sum : nest.accumulators) {
    const DType type = sum.combine.type();
    const BufferId shared = nest.function.add_buffer({"sums", type, warps, Space::shared});
    const Index lane = thread % warp;
    steps.emplace_back(
        If{{lane * -1}, {copy({shared, thread / warp}, type, {{sum.buffer}}, type)}});
    reads.emplace_back(If{{warps - 1 - lane},
                          {copy({sum.buffer}, type, {{shared, lane}}, type)},
                          {fill({sum.buffer}, type, sum.identity)}});
  }
  steps.emplace_back(Collective(Barrier{}));
  append(steps, std::move(reads));
  append(steps, std::move(nest.finish));
  nest.finish = std::move(steps);
}

// So many threads, a warp or a block, take neighbouring terms of one point.
void reduce_together(const Target& target, Nest& nest, int64_t threads) {
  const auto [rest, lane] = split(nest, fuse(nest, nest.vars(true)), threads, Tail::guard);
  nest.loop(lane).reduces = false;
  reorder(nest, {lane, rest});
  nest.finish = {If{{Index(lane) * -1}, std::move(nest.finish)}};
  const bool is_block = threads > target.warp_threads;
  if (is_block) combine_across_block(target, nest, lane, threads);
  combine_across_warp(target, nest);
  is_block ? give_to_threads(target, nest, threads) : give_to_warps(target, nest);
}

}  // namespace

void give_to_threads(const Target& target, Nest& nest, std::optional<int64_t> block_threads) {
  std::vector<Var> outer;
  for (const NestLoop& loop : nest.loops) {
    if (loop.reduces || loop.kind != LoopKind::serial) break;
    outer.push_back(loop.var);
  }
  const Var all = fuse(nest, outer);
  const int64_t count = nest.loop(all).extent.constant();
  const int64_t threads = std::min(round_up(count, target.warp_threads),
                                   count < 4 * kBusyThreads ? kBlockThreads / 2 : kBlockThreads);
  const auto [block, thread] = split(nest, all, block_threads.value_or(threads), Tail::guard);
  parallelize(nest, block);
  bind_to_threads(nest, thread);
}

void give_to_warps(const Target& target, Nest& nest) {
  give_to_threads(target, nest,
                  target.has_shuffles ? std::nullopt : std::optional<int64_t>(target.warp_threads));
}

void combine_across_warp(const Target& target, Nest& nest) {
  Block steps;
  for (const Accumulator& sum : nest.accumulators) {
    const Access own{sum.buffer};
    const Access theirs = nest.add_temporary(sum.combine.type());
    for (int mask = target.warp_threads / 2; mask > 0; mask /= 2) {
      steps.emplace_back(Collective(Shuffle{theirs, own, mask}));
      steps.emplace_back(sum.merge(own, theirs));
    }
  }
  append(steps, std::move(nest.finish));
  nest.finish = std::move(steps);
}

void Schedules::schedule(Nest& nest, std::optional<Var> along) {
  constexpr int64_t kVectorElements = 4;
  const int64_t warp = target().warp_threads;
  const int64_t points = nest.count(false);
  const int64_t terms = nest.count(true);
  const bool is_row = along && nest.loop(*along).reduces;
  if (terms >= (is_row ? warp / 2 : 8 * warp) && (is_row || points < kBusyThreads / 4)) {
    const bool is_long = terms >= 8 * kReducingThreads && points * warp < kBusyThreads;
    const int64_t block = std::min<int64_t>(kReducingThreads, target().most_threads);
    return reduce_together(target(), nest, is_long ? block : warp);
  }
  if (along && !is_row && nest.loop(*along).extent.constant() % kVectorElements == 0 &&
      points >= kBusyThreads) {
    const Var lane = split(nest, *along, kVectorElements, Tail::guard).inner;
    if (nest.loops.back().var != lane) move_inside(nest, lane, nest.loops.back().var);
    vectorize(nest, lane);
  }
  give_to_threads(target(), nest);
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
