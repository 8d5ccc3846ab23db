// `lower`: walks a nest's loops from the outside in. Each peeling and condition takes effect at the
// first loop that settles it.
#include <algorithm>
#include <set>
#include <span>

#include "compiler/loops/nest.h"
#include "compiler/loops/rewrite.h"

namespace systola::loops {
namespace {

using Loops = std::span<const NestLoop>;

// What is known at one place in the code.
struct Scope {
  std::map<Var, Index> values;
  std::set<Var> unset;  // loops not yet entered, and the variables of peelings not yet decided
  Conditions pending;
  bool spilled = false;  // the accumulators are in their spill buffers
};
using Body = std::function<Block(const Scope&)>;

class Lowering {
 public:
  explicit Lowering(const Nest& nest) : nest_(nest), function_(nest.function) {
    start_.values = nest.definitions;
    for (const NestLoop& loop : nest.loops) start_.unset.insert(loop.var);
    for (const Peeling& peeling : nest.peelings) start_.unset.insert({peeling.start, peeling.size});
    divide_loops();
    allocate();
  }

  Block run() {
    return walk(outer_, start_, [&](const Scope& scope) { return point(scope); });
  }

 private:
  void divide_loops() {
    const Loops all = nest_.loops;
    size_t tile = all.size();
    while (tile > 0 &&
           (all[tile - 1].kind == LoopKind::unrolled || all[tile - 1].kind == LoopKind::vector)) {
      --tile;
    }
    size_t inner = tile;
    while (inner > 0 && all[inner - 1].reduces) --inner;
    outer_ = all.first(inner);
    inner_ = all.subspan(inner);
    for (const NestLoop& loop : all.subspan(tile)) {
      if (loop.spread) spread_.push_back(loop);
      if (!loop.reduces) tile_.push_back({loop.var, loop.extent, false, loop.kind});
    }
    for (const NestLoop& loop : outer_) {
      if (loop.reduces) {
        blocks_.push_back(loop);
      } else if (!blocks_.empty()) {
        waiting_.push_back(loop);
      }
    }
    if (!all.empty() && all.back().kind == LoopKind::vector) {
      lane_ = all.back().var;
      width_ = most(all.back());
      SYSTOLA_ASSERT(all.back().reduces || spread_.empty());
    }
  }

  // The row-major position in these loops, and their size.
  std::pair<Index, int64_t> flatten(Loops loops) const {
    Index position;
    int64_t count = 1;
    for (const NestLoop& loop : loops) {
      position = position * most(loop) + loop.var;
      count *= most(loop);
    }
    return {position, count};
  }

  void allocate() {
    std::tie(spread_slot_, spread_count_) = flatten(spread_);
    std::tie(tile_slot_, slots_) = flatten(tile_);
    tile_slot_ = tile_slot_ * spread_count_;
    slots_ *= spread_count_;
    for (const BufferId buffer : nest_.temporaries) function_.buffers[buffer].count *= width_;
    for (const Accumulator& sum : nest_.accumulators) {
      function_.buffers[sum.buffer].count = slots_;
      if (blocks_.empty() && !nest_.roll_finish) continue;
      spills_[sum.buffer] = function_.add_buffer(
          {"partial", type_of(sum), slots_ * flatten(waiting_).second, Space::scratch});
    }
  }

  DType type_of(const Accumulator& sum) const { return function_.buffers[sum.buffer].dtype; }
  int64_t most(const NestLoop& loop) const {
    return std::max<int64_t>(bounds(loop.extent, start_).high, 1);
  }

  static Index resolve(const Index& index, const Scope& scope) {
    return index.substitute([&](Var var) {
      const auto value = scope.values.find(var);
      return value == scope.values.end() ? Index(var) : resolve(value->second, scope);
    });
  }

  Interval bounds(const Index& index, const Scope& scope) const {
    return resolve(index, scope).bounds([&](Var var) -> Interval {
      for (const NestLoop& loop : nest_.loops) {
        if (loop.var == var) return {0, std::max<int64_t>(bounds(loop.extent, scope).high - 1, 0)};
      }
      for (const Peeling& peeling : nest_.peelings) {
        if (peeling.size == var) return {peeling.after.size, peeling.before.size};
      }
      constexpr int64_t kAny = int64_t{1} << 40;
      return {-kAny, kAny};
    });
  }

  static bool is_settled(const Index& index, const Scope& scope) {
    const Index resolved = resolve(index, scope);
    return std::ranges::none_of(scope.unset, [&](Var var) { return resolved.uses(var); });
  }

  Conditions in_doubt(const Conditions& conditions, const Scope& scope) const {
    Conditions left;
    for (const Index& condition : conditions) {
      if (bounds(condition, scope).low < 0) left.push_back(resolve(condition, scope));
    }
    return left;
  }

  Block place(const Block& block, const Scope& scope, const Index& slot = {}) const {
    const auto index = [&](const Index& index) { return resolve(index, scope); };
    const auto access = [&](Access at) {
      if (std::ranges::count(nest_.temporaries, at.buffer) != 0) {
        at.index = at.index * width_ + (lane_ && !scope.unset.contains(*lane_) ? Index(*lane_) : 0);
      } else if (std::ranges::count(nest_.accumulators, at.buffer, &Accumulator::buffer) != 0) {
        at = scope.spilled ? spill(at.buffer, slot) : Access{at.buffer, slot};
      }
      return Access{at.buffer, index(at.index)};
    };
    return rewrite(block, {index, access, [&](const auto& all) { return in_doubt(all, scope); }});
  }

  Access spill(BufferId sum, const Index& slot) const {
    return {spills_.at(sum), flatten(waiting_).first * slots_ + slot};
  }

  Block walk(Loops loops, Scope scope, const Body& body) {
    for (const Peeling& peeling : nest_.peelings) {
      if (scope.unset.contains(peeling.size) && is_settled(peeling.outer, scope)) {
        return peel(peeling, loops, scope, body);
      }
    }
    const auto unsettled = std::ranges::stable_partition(
        scope.pending, [&](const Index& condition) { return is_settled(condition, scope); });
    const Conditions now = in_doubt({scope.pending.begin(), unsettled.begin()}, scope);
    scope.pending.erase(scope.pending.begin(), unsettled.begin());
    Block block = loops.empty() ? body(scope) : enter(loops, scope, body);
    if (now.empty()) return block;
    return {If{now, std::move(block)}};
  }

  Block peel(const Peeling& peeling, Loops loops, const Scope& scope, const Body& body) {
    const auto version = [&](const Peeling::Version& chosen) {
      Scope inside = scope;
      inside.values[peeling.start] = chosen.start;
      inside.values[peeling.size] = chosen.size;
      inside.unset.erase(peeling.start);
      inside.unset.erase(peeling.size);
      return walk(loops, inside, body);
    };
    if (peeling.boundary == 0) return version(peeling.after);
    return {If{{resolve(peeling.boundary - 1 - Index(peeling.outer), scope)},
               version(peeling.before),
               version(peeling.after)}};
  }

  Block enter(Loops loops, Scope scope, const Body& body) {
    const NestLoop& loop = loops.front();
    // Else it has been moved outside a loop that its extent depends on.
    SYSTOLA_ASSERT(is_settled(loop.extent, scope));
    const Index extent = resolve(loop.extent, scope);
    SYSTOLA_ASSERT(loop.kind == LoopKind::serial || extent.as_constant().has_value());
    scope.unset.erase(loop.var);
    if (extent == 1) scope.values[loop.var] = 0;
    Block block = walk({}, scope, [&](const Scope& inside) {
      Block steps = place(loop.prologue, inside);
      append(steps, walk(loops.subspan(1), inside, body));
      return steps;
    });
    if (extent == 1) return block;
    return {Loop{loop.var, extent, loop.kind, std::move(block)}};
  }

  // Does `step` to `count` consecutive slots, a vector at a time.
  Block over_slots(int64_t count, const std::function<Assign(const Index&)>& step) {
    const Var chunk = function_.add_var("c");
    const Var lane = function_.add_var("l");
    const auto vector = [&](const Index& first, int64_t size) -> Statement {
      if (size == 1) return step(first);
      return Loop{lane, size, LoopKind::vector, {step(first + lane)}};
    };
    Block block;
    if (count >= width_) {
      block = {
          Loop{chunk, count / width_, LoopKind::unrolled, {vector(Index(chunk) * width_, width_)}}};
    }
    if (count % width_ != 0) block.push_back(vector(count / width_ * width_, count % width_));
    return block;
  }

  enum class Move : uint8_t { clear, save, restore };

  Block move(Move what, const Scope& scope) {
    // A peeled tile is smaller than the buffer.
    const int64_t used = bounds(tile_slot_, scope).high + spread_count_;
    Block block;
    for (const Accumulator& sum : nest_.accumulators) {
      const DType type = type_of(sum);
      append(block, over_slots(used, [&](const Index& slot) {
               const Access live{sum.buffer, slot};
               if (what == Move::clear) return fill(live, type, sum.identity);
               Access saved = spill(sum.buffer, slot);
               saved.index = resolve(saved.index, scope);
               return what == Move::save ? copy(saved, type, {live}, type)
                                         : copy(live, type, {saved}, type);
             }));
    }
    return block;
  }

  // Halves the spread accumulators of each point until the first holds them all.
  Block combine_spread() {
    const Var point = function_.add_var("p");
    const Index first = Index(point) * spread_count_;
    Block block;
    for (int64_t left = spread_count_; left > 1;) {
      const int64_t kept = left > width_ ? (left / width_ + 1) / 2 * width_ : (left + 1) / 2;
      for (const Accumulator& sum : nest_.accumulators) {
        append(block, over_slots(left - kept, [&](const Index& slot) {
                 return sum.merge({sum.buffer, first + slot}, {sum.buffer, first + slot + kept});
               }));
      }
      left = kept;
    }
    if (block.empty()) return block;
    return {Loop{point, slots_ / spread_count_, LoopKind::unrolled, std::move(block)}};
  }

  Block finish(Scope scope) {
    Block block = combine_spread();
    std::vector<NestLoop> tile = tile_;
    if (nest_.roll_finish && tile.size() > 1) {
      append(block, move(Move::save, scope));
      tile.front().kind = LoopKind::serial;
      scope.spilled = true;
    }
    scope.pending = nest_.point_guards;
    append(block, walk(tile, scope, [&](const Scope& inside) {
             return place(nest_.finish, inside, tile_slot_);
           }));
    return block;
  }

  Block update(Scope scope) {
    if (nest_.update.empty()) return {};
    scope.pending = nest_.term_conditions;
    if (!nest_.update_may_overrun) {
      scope.pending.insert(scope.pending.end(), nest_.point_guards.begin(),
                           nest_.point_guards.end());
    }
    return walk(inner_, scope, [&](const Scope& inside) {
      return place(nest_.update, inside, tile_slot_ + spread_slot_);
    });
  }

  // The code for one register tile.
  Block point(const Scope& scope) {
    Conditions first;
    Conditions last;
    for (const NestLoop& loop : blocks_) {
      first.push_back(Index(loop.var) * -1);
      last.push_back(loop.var - loop.extent + 1);
    }
    const auto either = [&](const Conditions& when, Block then, Move otherwise) -> Block {
      const Conditions left = in_doubt(when, scope);
      if (left.empty()) return then;
      return {If{left, std::move(then), move(otherwise, scope)}};
    };
    Block block = either(first, move(Move::clear, scope), Move::restore);
    append(block, update(scope));
    append(block, either(last, finish(scope), Move::save));
    return block;
  }

  const Nest& nest_;
  Function& function_;
  Scope start_;
  Loops outer_;                    // around the accumulators' life
  Loops inner_;                    // within it
  std::vector<NestLoop> tile_;     // the inner loops that do not reduce
  std::vector<NestLoop> spread_;   // the inner loops that are spread
  std::vector<NestLoop> blocks_;   // the outer loops that reduce
  std::vector<NestLoop> waiting_;  // the other outer loops within those
  std::optional<Var> lane_;
  int64_t width_ = 1;
  Index tile_slot_;
  Index spread_slot_;
  int64_t spread_count_ = 1;
  int64_t slots_ = 1;
  std::map<BufferId, BufferId> spills_;
};

}  // namespace

Block lower(const Nest& nest) {
  return Lowering(nest).run();
}

}  // namespace systola::loops
