#include "runtime/generate/token_figures.h"

#include <cmath>
#include <map>

#include "isa/derived.h"
#include "simulator/profile.h"

namespace systola::runtime {
namespace {

constexpr std::array kTokenCounts{
    &TokenFigures::weight_cycles,   &TokenFigures::cache_cycles, &TokenFigures::lane_cycles,
    &TokenFigures::bound_cycles,    &TokenFigures::macs,         &TokenFigures::dram_read_bytes,
    &TokenFigures::dram_write_bytes};

// Of packed weights and of state, as far as they are loaded.
int64_t needed_bytes(const isa::Program& program) {
  struct Region {
    int64_t size_bytes = 0;
    int64_t loaded_bytes = 0;
  };
  std::map<int64_t, Region, std::greater<>> regions;
  for (const isa::Segment& segment : program.constants) {
    if (segment.recipe && !segment.recipe->steps.empty()) {
      regions[segment.address] = {segment.contents.type().size_bytes()};
    }
  }
  for (const isa::StateRegion& state : program.state) regions[state.address] = {state.size_bytes};
  for (const isa::Instruction& instruction : program.instructions) {
    if (instruction.is_skipped ||
        program.hardware.spec(instruction).semantics != isa::Semantics::load) {
      continue;
    }
    const auto& dma = std::get<isa::Dma>(instruction.fields);
    const auto region = regions.lower_bound(dma.dram_address);
    if (region != regions.end() && dma.dram_address < region->first + region->second.size_bytes) {
      region->second.loaded_bytes += count_runs(dma) * dma.run_bytes;
    }
  }
  int64_t total = 0;
  for (const auto& [address, region] : regions) {
    total += std::min(region.size_bytes, region.loaded_bytes);
  }
  return total;
}

}  // namespace

TokenFigures& TokenFigures::operator+=(const TokenFigures& other) {
  cycles += other.cycles;
  for (const auto count : kTokenCounts) this->*count += other.*count;
  for (const sim::EnergyPart& part : sim::kEnergyParts) energy.*part.mj += other.energy.*part.mj;
  is_interpolated |= other.is_interpolated;
  return *this;
}

TokenFigures sum_of(std::span<const TokenFigures> all) {
  TokenFigures sum;
  for (const TokenFigures& each : all) sum += each;
  return sum;
}

TokenFigures figures_of(const TimedRun& run, const sim::Technology& technology) {
  const isa::Program& program = run.program;
  const sim::Profile profile = sim::profile(program, run.timeline);
  TokenFigures figures{.cycles = profile.total.cycles,
                       .bound_cycles = static_cast<int64_t>(
                           std::ceil(static_cast<double>(needed_bytes(program)) /
                                     program.hardware.config().peak_bytes_per_cycle())),
                       .macs = profile.total.macs,
                       .dram_read_bytes = profile.total.dram_read_bytes,
                       .dram_write_bytes = profile.total.dram_write_bytes,
                       .energy = sim::estimate_cost(program, profile, 0, technology).energy};
  for (size_t i = 0; i < program.layers.size(); ++i) {
    const std::string& kind = program.layers[i].kind;
    (kind == "matmul"                         ? figures.weight_cycles
     : kind == "attention" || kind == "cache" ? figures.cache_cycles
                                              : figures.lane_cycles) += profile.layers[i].cycles;
  }
  return figures;
}

TokenFigures interpolated(const TokenFigures& a, const TokenFigures& b, double share) {
  TokenFigures between{.is_interpolated = true};
  for (const auto count : kTokenCounts) {
    between.*count = std::llround(
        std::lerp(static_cast<double>(a.*count), static_cast<double>(b.*count), share));
  }
  between.cycles = between.weight_cycles + between.cache_cycles + between.lane_cycles;
  for (const sim::EnergyPart& part : sim::kEnergyParts) {
    between.energy.*part.mj = std::lerp(a.energy.*part.mj, b.energy.*part.mj, share);
  }
  return between;
}

}  // namespace systola::runtime
