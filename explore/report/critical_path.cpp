#include "explore/report/critical_path.h"

#include <algorithm>
#include <cmath>

#include "isa/timing.h"

namespace systola::explore {
namespace {

using isa::Engine;

// When DRAM's channel moved data. A timeline has no bursts, so each instruction's fetch and bytes
// are put as late as its times and the later transfers allow.
class Channel {
 public:
  Channel(const isa::Config& config, const sim::Timeline& timeline) {
    std::vector<std::pair<int64_t, int64_t>> transfers;  // the last cycle, and the bytes
    for (const sim::InstructionTimes& times : timeline.instructions) {
      transfers.emplace_back(times.queued, timeline.fetch_bytes_each);
      if (times.dram_bytes > 0) transfers.emplace_back(times.end, times.dram_bytes);
    }
    std::ranges::sort(transfers, std::greater());
    const double rate = config.peak_bytes_per_cycle();
    auto free_until = static_cast<double>(timeline.cycles);
    double busy_after = 0;
    for (const auto& [deadline, bytes] : transfers) {
      const double end = std::min(free_until, static_cast<double>(deadline));
      free_until = end - static_cast<double>(bytes) / rate;
      uses_.push_back({free_until, end, busy_after});
      busy_after += end - free_until;
    }
    busy_cycles_ = busy_after;
  }

  int64_t busy_between(int64_t from, int64_t to) const {
    return std::llround(busy_since(from) - busy_since(to));
  }

 private:
  struct Use {
    double start = 0;
    double end = 0;
    double busy_after = 0;
  };

  double busy_since(int64_t cycle) const {
    const auto time = static_cast<double>(cycle);
    const auto use =
        std::ranges::partition_point(uses_, [&](const Use& each) { return each.start > time; });
    return use == uses_.end() ? busy_cycles_ : use->busy_after + std::max(0.0, use->end - time);
  }

  std::vector<Use> uses_;  // the latest first
  double busy_cycles_ = 0;
};

// One of an instruction's four times.
struct Event {
  size_t index = 0;
  int64_t sim::InstructionTimes::* time = nullptr;
};
constexpr auto kQueued = &sim::InstructionTimes::queued;
constexpr auto kStart = &sim::InstructionTimes::start;
constexpr auto kIssued = &sim::InstructionTimes::issued;
constexpr auto kEnd = &sim::InstructionTimes::end;

// Steps from an event to the one that held it up, by the rules of docs/hardware.md. Each step goes
// to an earlier instruction or to an earlier event of the same one, so the walk ends.
class Walk {
 public:
  Walk(const isa::Program& program, const sim::Timeline& timeline, const sim::Profile& profile)
      : program_(program),
        config_(program.hardware.config()),
        timeline_(timeline),
        profile_(profile),
        channel_(config_, timeline),
        orders_(config_.cores * isa::kEngineCount),
        streams_(config_.cores),
        now_(timeline.cycles),
        stretches_(profile.stretches) {
    path_.layers.resize(profile.layers.size());
    for (size_t i = 0; i < program.instructions.size(); ++i) {
      last_end_before_.push_back(std::max(last_end_before_.back(), timeline.instructions[i].end));
      orders_[engine_number(program, i)].push_back(i);
      streams_[program.instructions[i].core].push_back(i);
    }
  }

  // Instructions [first, last), which ran after all those before them had ended.
  void follow_stage(size_t first, size_t last) {
    if (first == last) return;
    first_ = first;
    std::optional<Event> event = last_end(first, last);
    while (event) {
      if (event->time == kQueued) {
        event = before_queued(event->index);
      } else {
        event = event->time == kStart ? before_start(event->index) : before_finish(*event);
      }
    }
    wait_for_dram(last_end_before_[first], Bottleneck::fetch);
  }

  const CriticalPath& path() const { return path_; }

 private:
  Engine engine_of(size_t index) const {
    return program_.hardware.spec(program_.instructions[index]).engine;
  }
  bool is_dma(size_t index) const {
    return engine_of(index) == Engine::load || engine_of(index) == Engine::store;
  }
  int64_t cycle_of(const Event& event) const {
    return timeline_.instructions[event.index].*event.time;
  }

  Event last_end(size_t first, size_t last) const {
    const auto stage = std::span(timeline_.instructions).subspan(first, last - first);
    return {first + (std::ranges::max_element(stage, {}, kEnd) - stage.begin()), kEnd};
  }

  const std::vector<size_t>& order_of(int64_t core, Engine engine) const {
    return orders_[core * isa::kEngineCount + static_cast<int>(engine)];
  }

  // The instruction of its core's `engine` that stands `distance` of that engine's before `index`.
  std::optional<size_t> earlier(size_t index, Engine engine, int64_t distance) const {
    return earlier(index, order_of(program_.instructions[index].core, engine), distance);
  }

  std::optional<size_t> earlier(size_t index, const std::vector<size_t>& order,
                                int64_t distance) const {
    const auto place = std::ranges::lower_bound(order, index);
    if (distance <= 0 || distance > place - order.begin()) return std::nullopt;
    const size_t found = *(place - distance);
    return found >= first_ ? std::optional(found) : std::nullopt;
  }

  Event before_awaited(size_t index, const isa::Dma& await) {
    Event latest{index, kStart};
    for (const auto& [engine, count] :
         {std::pair(Engine::load, await.loads), std::pair(Engine::store, await.stores)}) {
      if (count == 0) continue;
      const Event end{std::ranges::lower_bound(order_of(await.core, engine), first_)[count - 1],
                      kEnd};
      if (cycle_of(end) > cycle_of(latest)) latest = end;
    }
    book_back_to(cycle_of(latest), Bottleneck::pipeline);
    return latest;
  }

  Event before_finish(const Event& event) {
    if (const isa::Dma* await = awaited_by(program_.instructions[event.index]))
      return before_awaited(event.index, *await);
    const Event start{event.index, kStart};
    if (is_dma(event.index)) {
      wait_for_dram(cycle_of(start), Bottleneck::latency);
      return start;
    }
    book_back_to(cycle_of({event.index, kIssued}), Bottleneck::pipeline);
    if (engine_of(event.index) == Engine::vector) {
      book_back_to(cycle_of(start), Bottleneck::lanes);
      return start;
    }
    const auto held = static_cast<double>(now_ - cycle_of(start));
    book_back_to(now_ - std::llround(held * filled_share(event.index)), Bottleneck::array);
    book_back_to(cycle_of(start), Bottleneck::unfilled_array);
    return start;
  }

  Event before_start(size_t index) {
    const isa::Instruction& instruction = program_.instructions[index];
    const Engine engine = engine_of(index);
    Event latest{index, kQueued};
    // A tie goes to the later call.
    const auto consider = [&](Engine other, int64_t distance, auto time) {
      const auto found = earlier(index, other, distance);
      if (found && cycle_of({*found, time}) >= cycle_of(latest)) latest = {*found, time};
    };
    for (int e = 0; e < isa::kEngineCount; ++e) {
      consider(static_cast<Engine>(e), instruction.waits[e], kEnd);
    }
    const auto previous = earlier(index, engine, 1);
    if (previous) {
      const int opcode = program_.instructions[*previous].opcode;
      consider(engine, isa::implied_wait(config_, engine, opcode, instruction), kEnd);
    }
    consider(engine, 1, kIssued);
    book_back_to(cycle_of(latest), Bottleneck::pipeline);
    return latest;
  }

  std::optional<Event> before_queued(size_t index) {
    // A place in a queue is free a cycle after a start, and is filled a cycle later.
    constexpr int64_t kRefillCycles = 2;
    const auto dispatched_after = [&](const Event& event) {
      book_back_to(cycle_of(event), Bottleneck::fetch);
      return event;
    };
    const auto holder = earlier(index, engine_of(index), config_.queue_depth);
    if (holder && cycle_of({*holder, kStart}) + kRefillCycles >= now_) {
      return dispatched_after({*holder, kStart});
    }
    const std::vector<size_t>& stream = streams_[program_.instructions[index].core];
    if (const auto last = earlier(index, stream, 1);
        last && cycle_of({*last, kQueued}) + 1 >= now_) {
      return dispatched_after({*last, kQueued});
    }
    const auto ahead = earlier(index, stream, config_.fetch_depth);
    if (!ahead) return std::nullopt;
    const Event requested{*ahead, kQueued};
    wait_for_dram(cycle_of(requested), Bottleneck::fetch);
    return requested;
  }

  // A hand-written program need not count its MACs, and then its array counts as full.
  double filled_share(size_t index) const {
    if (profile_.total.macs == 0) return 1;
    const auto layer = sim::layer_of(program_, index);
    const sim::LayerProfile& own = layer ? profile_.layers[*layer] : profile_.total;
    const double slots = static_cast<double>(config_.rows * config_.cols) *
                         static_cast<double>(std::max<int64_t>(own.array_cycles(), 1));
    return std::min(1.0, static_cast<double>(own.macs) / slots);
  }

  void wait_for_dram(int64_t since, Bottleneck while_idle) {
    book_back_to(std::max(since, now_ - channel_.busy_between(since, now_)), Bottleneck::bandwidth);
    book_back_to(since, while_idle);
  }

  // Time is booked from the end backwards, so that no cycle is missed or counted twice.
  void book_back_to(int64_t cycle, Bottleneck bottleneck) {
    const auto column = static_cast<size_t>(bottleneck);
    while (now_ > cycle) {
      while (!stretches_.empty() && stretches_.back().start >= now_)
        stretches_ = stretches_.first(stretches_.size() - 1);
      const bool in_layer = !stretches_.empty();
      const int64_t next = in_layer ? std::max(cycle, stretches_.back().start) : cycle;
      path_.total[column] += now_ - next;
      if (in_layer) path_.layers[stretches_.back().layer][column] += now_ - next;
      now_ = next;
    }
  }

  const isa::Program& program_;
  const isa::Config& config_;
  const sim::Timeline& timeline_;
  const sim::Profile& profile_;
  Channel channel_;
  // The instructions of each engine, and of each core.
  std::vector<std::vector<size_t>> orders_;
  std::vector<std::vector<size_t>> streams_;
  std::vector<int64_t> last_end_before_{0};  // by instruction
  size_t first_ = 0;                         // of the stage
  int64_t now_;
  std::span<const sim::Stretch> stretches_;  // up to now
  CriticalPath path_;
};

}  // namespace

CriticalPath critical_path(const isa::Program& program, const sim::Timeline& timeline,
                           const sim::Profile& profile, std::span<const size_t> stage_starts) {
  Walk walk(program, timeline, profile);
  size_t last = program.instructions.size();
  for (auto first = stage_starts.rbegin(); first != stage_starts.rend(); ++first) {
    walk.follow_stage(*first, last);
    last = *first;
  }
  walk.follow_stage(0, last);
  return walk.path();
}

}  // namespace systola::explore
