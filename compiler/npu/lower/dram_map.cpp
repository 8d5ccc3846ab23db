#include "compiler/npu/lower/dram_map.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/text.h"

namespace systola::npu {

Buffer packed_buffer(std::string name, const Buffer& source, const isa::PackingStep& step) {
  const LazyTensor value = isa::packed(source.constant.value(), step);
  Buffer buffer{std::move(name), {value.type().size_bytes()}, value};
  if (source.recipe) {
    isa::Recipe recipe = *source.recipe;
    recipe.steps.push_back(step);
    buffer.recipe = std::make_shared<const isa::Recipe>(std::move(recipe));
  }
  return buffer;
}

DramMap::DramMap(const isa::Config& config, std::vector<Buffer> buffers, const isa::Program* linked)
    : alignment_bytes_(config.burst_bytes), buffers_(std::move(buffers)) {
  const auto in_arena = [](const Buffer& buffer) {
    return !buffer.constant && !buffer.chip_address && !buffer.is_state;
  };
  // Each core has an arena of its own, so that none waits for another to finish with an address.
  std::map<std::optional<int>, std::vector<size_t>> arenas;
  for (size_t b = 0; b < buffers_.size(); ++b) {
    if (in_arena(buffers_[b])) arenas[buffers_[b].core].push_back(b);
  }
  addresses_.resize(buffers_.size());
  for (const auto& [core, members] : arenas) {
    std::vector<passes::Lifetime> lifetimes;
    for (const size_t b : members) lifetimes.push_back(buffers_[b].lifetime);
    const passes::MemoryPlan plan = passes::plan_memory(lifetimes, alignment_bytes_);
    const int64_t start = reserve(plan.size_bytes);
    for (size_t i = 0; i < members.size(); ++i) addresses_[members[i]] = start + plan.offsets[i];
  }
  if (linked != nullptr && !linked->entries.empty()) {
    segments_ = linked->constants;
    state_ = linked->state;
    for (size_t i = 0; i < segments_.size(); ++i) {
      if (segments_[i].recipe) shared_.emplace(segments_[i].recipe->source, i);
    }
    // The state follows the first entry point's arena, which serves again if it is large enough.
    const int64_t size_bytes = std::exchange(end_, linked->code_address);
    const int64_t start = size_bytes > state_.front().address ? reserve(size_bytes) : 0;
    for (std::optional<int64_t>& address : addresses_) {
      if (address) *address += start;
    }
  }
  place_state();
  // Otherwise this would show only after millions of instructions were made.
  if (end_ > config.dram_bytes) {
    refuse("the activations alone need {} MiB of DRAM, and dram.mib is {}",
           with_commas(ceil_div(end_, 1 << 20)), with_commas(config.dram_bytes >> 20));
  }
}

int64_t DramMap::reserve(int64_t size_bytes) {
  const int64_t address = round_up(end_, alignment_bytes_);
  end_ = checked_add(address, size_bytes);
  return address;
}

// Every entry point has the same, or the first of it, in the same order.
void DramMap::place_state() {
  size_t number = 0;
  for (size_t i = 0; i < buffers_.size(); ++i) {
    const int64_t size_bytes = buffers_[i].lifetime.size_bytes;
    if (!buffers_[i].is_state) continue;
    if (number == state_.size())
      state_.push_back({buffers_[i].name, reserve(size_bytes), size_bytes});
    SYSTOLA_ASSERT(size_bytes <= state_[number].size_bytes);
    addresses_[i] = state_[number++].address;
  }
}

int64_t DramMap::address(int buffer) {
  std::optional<int64_t>& address = addresses_[buffer];
  if (address) return *address;
  const Buffer& own = buffers_[buffer];
  if (own.recipe) {
    for (auto [other, end] = shared_.equal_range(own.recipe->source); other != end; ++other) {
      const isa::Segment& segment = segments_[other->second];
      if (*segment.recipe == *own.recipe) return *(address = segment.address);
    }
  }
  address = reserve(own.lifetime.size_bytes);
  if (own.number >= 0)
    relocations_.push_back({.index = std::ssize(segments_), .number = own.number});
  segments_.push_back({own.name, *address, *own.constant, own.recipe});
  return *address;
}

int DramMap::add_packed(std::string name, int source, const isa::PackingStep& step) {
  for (auto [other, end] = packings_.equal_range(source); other != end; ++other) {
    if (other->second.step == step) return other->second.buffer;
  }
  packings_.emplace(source, Packing{step, static_cast<int>(buffers_.size())});
  buffers_.push_back(packed_buffer(std::move(name), buffers_[source], step));
  addresses_.emplace_back();
  return static_cast<int>(buffers_.size()) - 1;
}

std::string DramMap::text() const {
  std::string text =
      fmt::format("{:>12} {:>12}  {:<16} {}\n", "address", "bytes", "layers", "name");
  for (size_t i = 0; i < buffers_.size(); ++i) {
    if (!addresses_[i] && !buffers_[i].chip_address) continue;
    const std::string address = addresses_[i] ? std::to_string(*addresses_[i]) : "on chip";
    const auto& [size_bytes, first, last] = buffers_[i].lifetime;
    text += fmt::format("{:>12} {:>12}  {:<16} {}\n", address, size_bytes,
                        buffers_[i].constant   ? "constant"
                        : buffers_[i].is_state ? "state"
                                               : fmt::format("{} to {}", first, last),
                        buffers_[i].name);
  }
  return text;
}

}  // namespace systola::npu
