#include "simulator/profile.h"

#include <algorithm>
#include <optional>
#include <span>

#include "core/arithmetic.h"
#include "isa/timing.h"
#include "simulator/sram_traffic.h"

namespace systola::sim {
namespace {

using isa::Engine;
using isa::kEngineCount;

// Each engine's instructions, as indices into the program, for core after core.
using EngineOrders = std::vector<std::vector<size_t>>;

size_t count_engines(const isa::Program& program) {
  return program.hardware.config().cores * kEngineCount;
}

Stall waiting_for(Engine engine) {
  switch (engine) {
    case Engine::load: return Stall::load;
    case Engine::matrix: return Stall::matrix;
    case Engine::vector: return Stall::vector;
    case Engine::store: return Stall::store;
  }
  fail_assertion("a known engine", __FILE__, __LINE__);
}

// Whose cycle it is: the layer of the instruction that MATRIX issues, or else VECTOR, or else the
// earliest layer that has one in flight, or else that of the next to start.
class Attribution {
 public:
  Attribution(const isa::Program& program, const Timeline& timeline)
      : program_(program),
        times_(timeline.instructions),
        cycles_(timeline.cycles),
        orders_(count_engines(program)),
        issuing_(orders_.size()),
        in_flight_(orders_.size()) {
    for (size_t i = 0; i < times_.size(); ++i) {
      if (layer_of(program, i)) orders_[engine_number(program, i)].push_back(i);
    }
  }

  std::vector<Stretch> stretches() {
    std::vector<Stretch> all;
    for (int64_t now = 0; now < cycles_ && !program_.layers.empty(); now = all.back().end) {
      const Stretch next = stretch_from(now, all.empty() ? 0 : all.back().layer);
      if (all.empty() || all.back().layer != next.layer) all.push_back(next);
      all.back().end = next.end;
    }
    return all;
  }

 private:
  // The engine's first instruction whose `time` is still to come. `place` only moves on.
  std::optional<size_t> first_after(size_t engine, size_t& place, int64_t InstructionTimes::* time,
                                    int64_t now) const {
    const std::vector<size_t>& order = orders_[engine];
    while (place < order.size() && times_[order[place]].*time <= now) ++place;
    return place < order.size() ? std::optional(order[place]) : std::nullopt;
  }

  Stretch stretch_from(int64_t now, size_t layer) {
    int64_t end = cycles_;
    for (const Engine engine : {Engine::matrix, Engine::vector}) {
      for (auto e = static_cast<size_t>(engine); e < orders_.size(); e += kEngineCount) {
        const std::optional<size_t> i = first_after(e, issuing_[e], &InstructionTimes::issued, now);
        if (!i) continue;
        if (times_[*i].start <= now)
          return {now, std::min(end, times_[*i].issued), *layer_of(program_, *i)};
        end = std::min(end, times_[*i].start);
      }
    }
    std::pair<int64_t, size_t> first{INT64_MAX, layer};
    for (size_t e = 0; e < orders_.size(); ++e) {
      const std::optional<size_t> i = first_after(e, in_flight_[e], &InstructionTimes::end, now);
      if (!i) continue;
      const InstructionTimes& times = times_[*i];
      end = std::min(end, times.start > now ? times.start : times.end);
      first = std::min(first, {std::max(times.start, now), *layer_of(program_, *i)});
    }
    return {now, end, first.second};
  }

  const isa::Program& program_;
  const std::vector<InstructionTimes>& times_;
  int64_t cycles_;
  EngineOrders orders_;
  std::vector<size_t> issuing_;
  std::vector<size_t> in_flight_;
};

// Books one engine's time from cycle 0 onwards, so that no cycle is missed or counted twice.
class Ledger {
 public:
  Ledger(Profile& profile, size_t number)
      : profile_(profile),
        stretches_(profile.stretches),
        core_(number / kEngineCount),
        engine_(number % kEngineCount) {}

  // The engine was stalled, or with no `stall` busy, in the cycles not yet booked before `until`.
  void book(int64_t until, std::optional<Stall> stall) {
    const auto add = [&](auto& engines, int64_t cycles) {
      EngineProfile& engine = engines[engine_];
      (stall ? engine.stall_cycles[static_cast<size_t>(*stall)] : engine.busy_cycles) += cycles;
    };
    while (now_ < until) {
      while (at_ < stretches_.size() && stretches_[at_].end <= now_) ++at_;
      const bool in_layer = at_ < stretches_.size();
      const int64_t next = in_layer ? std::min(until, stretches_[at_].end) : until;
      add(profile_.total.engines, next - now_);
      add(profile_.cores[core_], next - now_);
      if (in_layer) add(profile_.layers[stretches_[at_].layer].engines, next - now_);
      now_ = next;
    }
  }

 private:
  Profile& profile_;
  const std::vector<Stretch>& stretches_;
  size_t core_;
  size_t engine_;
  int64_t now_ = 0;
  size_t at_ = 0;
};

// The condition for starting that was met last. `earlier` holds its core's instructions before it.
Stall cause_of_stall(const isa::Program& program, const Timeline& timeline,
                     std::span<const std::vector<size_t>> earlier, size_t index) {
  const isa::Instruction& instruction = program.instructions[index];
  const Engine engine = program.hardware.spec(instruction).engine;
  Stall cause = Stall::fetch;
  int64_t latest = timeline.instructions[index].queued;
  // A tie goes to the later call, which names the more telling cause.
  const auto consider = [&](Engine awaited, int64_t distance) {
    const std::vector<size_t>& order = earlier[static_cast<size_t>(awaited)];
    if (distance <= 0 || distance > std::ssize(order)) return;
    const int64_t end = timeline.instructions[order[order.size() - distance]].end;
    if (end < latest) return;
    latest = end;
    cause = awaited == engine ? Stall::drain : waiting_for(awaited);
  };

  const std::vector<size_t>& own = earlier[static_cast<size_t>(engine)];
  if (!own.empty()) {
    consider(engine, implied_wait(program.hardware.config(), engine,
                                  program.instructions[own.back()].opcode, instruction));
  }
  consider(engine, instruction.waits[static_cast<size_t>(engine)]);
  for (int e = 0; e < kEngineCount; ++e) {
    if (static_cast<Engine>(e) != engine) consider(static_cast<Engine>(e), instruction.waits[e]);
  }
  return cause;
}

void add_cycles(const isa::Program& program, const Timeline& timeline, Profile& result) {
  result.stretches = Attribution(program, timeline).stretches();
  result.total.cycles = timeline.cycles;
  for (const Stretch& stretch : result.stretches)
    result.layers[stretch.layer].cycles += stretch.end - stretch.start;

  std::vector<Ledger> ledgers;
  EngineOrders earlier(count_engines(program));
  for (size_t e = 0; e < earlier.size(); ++e) ledgers.emplace_back(result, e);
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    const Engine engine = program.hardware.spec(program.instructions[i]).engine;
    const InstructionTimes& times = timeline.instructions[i];
    const bool is_dma = engine == Engine::load || engine == Engine::store;
    const size_t number = engine_number(program, i);
    const auto own = std::span(earlier).subspan(number - number % kEngineCount, kEngineCount);
    const bool awaits = awaited_by(program.instructions[i]) != nullptr;
    ledgers[number].book(times.start, cause_of_stall(program, timeline, own, i));
    ledgers[number].book(is_dma ? times.end : times.issued,
                         awaits ? std::optional(Stall::core) : std::nullopt);
    earlier[number].push_back(i);
  }
  for (size_t e = 0; e < earlier.size(); ++e) {
    if (!earlier[e].empty()) {
      ledgers[e].book(timeline.instructions[earlier[e].back()].end, Stall::drain);
    }
    ledgers[e].book(timeline.cycles, Stall::idle);
  }
}

void add_counts(const isa::Program& program, const Timeline& timeline, Profile& result) {
  for (size_t l = 0; l < program.layers.size(); ++l) {
    result.layers[l].macs = program.layers[l].macs;
    result.total.macs = checked_add(result.total.macs, program.layers[l].macs);
  }
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    const Engine engine = program.hardware.spec(program.instructions[i]).engine;
    const SramTraffic sram = sram_traffic(program.hardware, program.instructions[i]);
    const auto add_to_engine = [&](auto& engines) {
      EngineProfile& own = engines[static_cast<size_t>(engine)];
      ++own.instructions;
      own.sram_read_bytes = checked_add(own.sram_read_bytes, sram.read_bytes);
      own.sram_write_bytes = checked_add(own.sram_write_bytes, sram.write_bytes);
    };
    const auto add = [&](LayerProfile& layer) {
      ++layer.instructions;
      layer.dram_read_bytes += timeline.fetch_bytes_each;
      (engine == Engine::store ? layer.dram_write_bytes : layer.dram_read_bytes) +=
          timeline.instructions[i].dram_bytes;
      add_to_engine(layer.engines);
    };
    add_to_engine(result.cores[program.instructions[i].core]);
    add(result.total);
    if (const auto layer = layer_of(program, i)) add(result.layers[*layer]);
  }
}

}  // namespace

std::string_view name_of(Stall stall) {
  constexpr std::array<std::string_view, kStallCount> kNames = {
      "load", "matrix", "vector", "store", "fetch", "drain", "idle", "core"};
  return kNames[static_cast<size_t>(stall)];
}

std::optional<size_t> layer_of(const isa::Program& program, size_t index) {
  if (index >= program.instruction_layers.size()) return std::nullopt;
  const int32_t layer = program.instruction_layers[index];
  if (layer < 0 || layer >= std::ssize(program.layers)) return std::nullopt;
  return layer;
}

Profile profile(const isa::Program& program, const Timeline& timeline) {
  SYSTOLA_ASSERT(timeline.instructions.size() == program.instructions.size());
  Profile result{.dram = timeline.dram};
  result.cores.resize(program.hardware.config().cores);
  result.layers.resize(program.layers.size());
  add_cycles(program, timeline, result);
  add_counts(program, timeline, result);
  return result;
}

}  // namespace systola::sim
