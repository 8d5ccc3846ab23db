#include "isa/check/core_races.h"

#include <algorithm>

namespace systola::isa {

const CoreRaceDetector::Progress& CoreRaceDetector::Core::known_after(int64_t loads) const {
  return known[std::ranges::lower_bound(awaits, loads) - awaits.begin()];
}

CoreRaceDetector::CoreRaceDetector(const Program& program, std::span<const RaceDetector> cores)
    : program_(program), detectors_(cores), regions_(program), cores_(cores.size()) {}

void CoreRaceDetector::add_await(size_t core, const Dma& await) {
  if (std::cmp_equal(await.core, core)) refuse("it awaits its own core");
  const RaceDetector& peer = detectors_[await.core];
  for (const auto& [engine, count] :
       {std::pair(Engine::load, await.loads), std::pair(Engine::store, await.stores)}) {
    if (count <= peer.count(engine)) continue;
    refuse("it awaits {} {} instructions of core {}, but only {} come before it", count,
           name_of(engine), await.core, peer.count(engine));
  }
  const int64_t loads =
      std::max(await.loads, peer.completed_before(Engine::store, await.stores, Engine::load));
  const int64_t stores =
      std::max(await.stores, peer.completed_before(Engine::load, await.loads, Engine::store));
  Progress known = cores_[await.core].known_after(loads);
  known[await.core] = {static_cast<int32_t>(loads), static_cast<int32_t>(stores)};
  Core& own = cores_[core];
  for (size_t c = 0; c < cores_.size(); ++c) {
    for (const size_t writes : {0, 1})
      known[c][writes] = std::max(known[c][writes], own.known.back()[c][writes]);
  }
  own.awaits.push_back(detectors_[core].count(Engine::load) - 1);
  own.known.push_back(known);
}

std::optional<CoreRace> CoreRaceDetector::add(int64_t index) {
  const Instruction& instruction = program_.instructions[index];
  if (const Dma* await = awaited_by(instruction)) add_await(instruction.core, *await);
  const std::optional<DramRegion> region = regions_.of(instruction);
  if (!region) return std::nullopt;

  const RaceDetector& detector = detectors_[instruction.core];
  const Engine engine = program_.hardware.spec(instruction).engine;
  const int64_t count = detector.count(engine);
  Core& own = cores_[instruction.core];
  const Progress& known = own.known_after(
      engine == Engine::load ? count : detector.completed_before(engine, count, Engine::load));
  const size_t own_writes = region->bounds.writes ? 1 : 0;
  for (size_t c = 0; c < cores_.size(); ++c) {
    for (size_t writes = 1 - own_writes; writes < 2 && c != instruction.core; ++writes) {
      if (const auto* use = cores_[c].history[writes].latest(*region, known[c][writes]))
        return CoreRace{*use, region->bounds};
    }
  }
  own.history[own_writes].add({*region, count, index});
  return std::nullopt;
}

}  // namespace systola::isa
