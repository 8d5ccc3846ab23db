#include "isa/check/races.h"

#include <algorithm>

namespace systola::isa {

void RaceDetector::Pending::paint(const Access& access, size_t use) {
  auto next = pieces_.lower_bound(access.begin);
  if (next != pieces_.begin()) {
    Piece& before = std::prev(next)->second;
    if (before.end > access.end) next = pieces_.emplace_hint(next, access.end, before);
    before.end = std::min(before.end, access.begin);
  }
  while (next != pieces_.end() && next->first < access.end) {
    const Piece covered = next->second;
    next = pieces_.erase(next);
    if (covered.end > access.end) next = pieces_.emplace_hint(next, access.end, covered);
  }
  pieces_.emplace_hint(next, access.begin, Piece{access.end, use});
}

const RaceDetector::Use* RaceDetector::Pending::find_overlap(const std::vector<Use>& uses,
                                                             int64_t completed,
                                                             const Access& access) {
  while (first_ < uses.size() && uses[first_].ordinal < completed) ++first_;

  // Engines usually run close together, and then looking at each use is quickest.
  constexpr size_t kFewUses = 16;
  if (uses.size() - first_ <= kFewUses) {
    for (size_t i = uses.size(); i-- > first_;) {
      if (uses[i].access.overlaps(access)) return &uses[i];
    }
    return nullptr;
  }

  for (painted_ = std::max(painted_, first_); painted_ < uses.size(); ++painted_) {
    paint(uses[painted_].access, painted_);
  }
  auto piece = pieces_.upper_bound(access.begin);
  if (piece != pieces_.begin() && std::prev(piece)->second.end > access.begin) --piece;
  // What has completed is dropped on sight, so no piece is passed over twice.
  while (piece != pieces_.end() && piece->first < access.end) {
    if (piece->second.use >= first_) return &uses[piece->second.use];
    piece = pieces_.erase(piece);
  }
  return nullptr;
}

RaceDetector::RaceDetector(const Config& config) : config_(config) {
  ports_[static_cast<int>(Space::scratchpad)].resize(config.scratchpad_banks);
  ports_[static_cast<int>(Space::accumulator)].resize(config.accumulator_banks);
}

RaceDetector::Clock RaceDetector::clock_at_start(int engine, const Clock& waits) const {
  Clock clock = clocks_[engine].empty() ? Clock{} : clocks_[engine].back();
  for (int other = 0; other < kEngineCount; ++other) {
    if (waits[other] == 0) continue;
    const int64_t awaited = std::ssize(clocks_[other]) - waits[other];
    if (awaited < 0) {
      refuse("wait.{0} is {1}, but only {2} {0} instructions come before it",
             name_of(static_cast<Engine>(other)), waits[other], clocks_[other].size());
    }
    for (int e = 0; e < kEngineCount; ++e)
      clock[e] = std::max(clock[e], clocks_[other][awaited][e]);
    clock[other] = std::max(clock[other], awaited + 1);
  }
  return clock;
}

RaceDetector::History& RaceDetector::history(Space space, int engine, bool writes) {
  return histories_[(static_cast<int>(space) * kEngineCount + engine) * 2 + (writes ? 1 : 0)];
}

const RaceDetector::Use* RaceDetector::memory_conflict(const Use& use, const Clock& clock) {
  const Access& access = use.access;
  for (int other = 0; other < kEngineCount; ++other) {
    if (other == use.engine && (access.writes || access.space != Space::scratchpad)) continue;
    for (const bool writes : {true, false}) {
      if (!writes && !access.writes) continue;
      History& past = history(access.space, other, writes);
      if (past.uses.empty() || past.uses.back().ordinal < clock[other]) continue;
      if (const Use* found = past.views[use.engine].find_overlap(past.uses, clock[other], access)) {
        return found;
      }
    }
  }
  return nullptr;
}

std::optional<Race> RaceDetector::take_ports(const Use& use, const Clock& clock) {
  if (use.access.space == Space::dram) return std::nullopt;
  const BankRange banks = banks_of(config_, use.access);
  for (int64_t bank = banks.first; bank <= banks.last; ++bank) {
    Use& last = ports_[static_cast<int>(use.access.space)][bank][use.access.writes ? 1 : 0];
    if (last.engine != use.engine && last.ordinal >= clock[last.engine]) {
      return race(last, use, bank);
    }
    last = use;
  }
  return std::nullopt;
}

Race RaceDetector::race(const Use& earlier, const Use& use, std::optional<int64_t> bank) const {
  return {earlier.index, earlier.access, use.access, bank,
          std::ssize(clocks_[earlier.engine]) - earlier.ordinal};
}

std::optional<Race> RaceDetector::add(int64_t index, Engine engine,
                                      const std::array<int64_t, kEngineCount>& waits,
                                      std::span<const Access> accesses) {
  Use use{.engine = static_cast<int>(engine), .index = index};
  use.ordinal = std::ssize(clocks_[use.engine]);
  const Clock clock = clock_at_start(use.engine, waits);
  for (const Access& access : accesses) {
    use.access = access;
    if (const Use* earlier = memory_conflict(use, clock)) return race(*earlier, use, std::nullopt);
    if (auto found = take_ports(use, clock)) return found;
  }
  for (const Access& access : accesses) {
    use.access = access;
    history(access.space, use.engine, access.writes).uses.push_back(use);
  }
  clocks_[use.engine].push_back(clock);
  return std::nullopt;
}

}  // namespace systola::isa
