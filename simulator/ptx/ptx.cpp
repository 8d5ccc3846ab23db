#include "simulator/ptx/ptx.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "core/error.h"
#include "simulator/ptx/context.h"
#include "simulator/ptx/grid.h"
#include "simulator/ptx/lexer.h"
#include "simulator/ptx/parser.h"

namespace systola::sim::ptx {
namespace {

constexpr int64_t kMostBlocks = INT32_MAX;
constexpr int64_t kLargestAllocationBytes = int64_t{1} << 38;
constexpr size_t kMostAllocations = 1 << 21;

}  // namespace

void poison(std::span<std::byte> bytes) {
  const size_t whole = bytes.size() / sizeof(kPoison) * sizeof(kPoison);
  for (size_t i = 0; i < whole; i += sizeof(kPoison)) {
    std::memcpy(&bytes[i], &kPoison, sizeof(kPoison));
  }
  if (whole < bytes.size()) std::memcpy(&bytes[whole], &kPoison, bytes.size() - whole);
}

struct Machine::State {
  Module module;
  int64_t block_budget_instructions = 0;
  std::deque<Region> regions;  // the module's variables, then the allocations
  Context context;

  std::vector<Region*>& windows(Space space) { return context.windows[static_cast<size_t>(space)]; }

  void map(Region& region) {
    std::vector<Region*>& all = windows(region.space);
    const size_t window = region.address >> window_bits(region.space);
    all.resize(std::max(all.size(), window + 1));
    all[window] = &region;
  }
};

Machine::Machine(std::string_view ptx, int64_t block_budget_instructions)
    : state_(new State{parse(ptx), block_budget_instructions}) {
  for (Variable& variable : state_->module.variables) {
    Region& region = state_->regions.emplace_back(
        Region{variable.name, variable.space, variable.address,
               static_cast<uint64_t>(variable.size_bytes), std::move(variable.initial)});
    if (region.space == Space::global || region.space == Space::constant) {
      region.bytes.resize(region.size_bytes);
      state_->map(region);
    }
  }
}

Machine::~Machine() = default;

uint64_t Machine::allocate(int64_t size_bytes) {
  const size_t window = std::max<size_t>(state_->windows(Space::global).size(), 1);
  if (size_bytes < 0 || size_bytes > kLargestAllocationBytes || window > kMostAllocations) {
    refuse("the PTX simulator cannot allocate {} bytes", size_bytes);
  }
  const size_t number = state_->regions.size() - state_->module.variables.size();
  Region& region = state_->regions.emplace_back(
      Region{fmt::format("allocation {}", number), Space::global,
             (window << window_bits(Space::global)) + 256, static_cast<uint64_t>(size_bytes),
             std::vector<std::byte>(size_bytes)});
  poison(region.bytes);
  state_->map(region);
  return region.address;
}

std::span<std::byte> Machine::memory(uint64_t address, int64_t size_bytes) {
  Region* region = state_->context.region_at(Space::global, address);
  const uint64_t offset = region == nullptr ? 0 : address - region->address;
  if (region == nullptr || offset > region->size_bytes ||
      static_cast<uint64_t>(size_bytes) > region->size_bytes - offset) {
    refuse("{} bytes at address {:#x} are not within an allocation", size_bytes, address);
  }
  return std::span(region->bytes).subspan(offset, size_bytes);
}

Counts Machine::launch(const std::string& kernel, int64_t blocks, int threads,
                       std::span<const uint64_t> parameters) {
  const auto found = state_->module.kernels.find(kernel);
  if (found == state_->module.kernels.end()) refuse("the PTX has no kernel {}", in_quotes(kernel));
  const Kernel& code = found->second;
  if (blocks < 1 || blocks > kMostBlocks) {
    refuse("kernel {}: a grid has 1 to {} blocks, not {}", kernel, kMostBlocks, blocks);
  }
  if (threads < 1 || threads > code.max_threads) {
    refuse("kernel {}: a block has 1 to {} threads, not {}", kernel, code.max_threads, threads);
  }
  if (code.required_threads != 0 && threads != code.required_threads) {
    refuse("kernel {}: a block must have {} threads, not {}", kernel, code.required_threads,
           threads);
  }
  if (std::ssize(parameters) != code.parameters) {
    refuse("kernel {} takes {} parameters, not {}", kernel, code.parameters, parameters.size());
  }

  state_->windows(Space::shared).clear();
  state_->windows(Space::local).clear();
  std::vector<Region*> variables;
  for (const size_t index : code.variables) {
    Region& region = state_->regions[index];
    region.bytes.resize(region.size_bytes * (region.space == Space::local ? threads : 1));
    state_->map(region);
    variables.push_back(&region);
  }
  state_->context.counts = {};
  run_grid(
      {kernel, code, blocks, threads, parameters, variables, state_->block_budget_instructions},
      state_->context);
  return state_->context.counts;
}

}  // namespace systola::sim::ptx
