#include "compiler/npu/emit/scratchpad.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <utility>

#include "core/arithmetic.h"

namespace systola::npu {
namespace {

constexpr int64_t kSlicesPerBank = 16;
constexpr int64_t kSlotAlignment = 4;
constexpr int64_t kDeepestRing = 8;
constexpr int64_t kLongAgo = -1'000'000;

int64_t slot_pitch(const RingRequest& request) {
  return round_up(request.slot_bytes, kSlotAlignment);
}

void deepen(const isa::Config& config, std::vector<RingRequest>& requests) {
  PoolBytes room = pool_bytes(requests);
  for (int64_t& bytes : room) bytes = round_up(bytes, config.bank_bytes) - bytes;
  for (int64_t round = 0; round < kDeepestRing; ++round) {
    for (RingRequest& request : requests) {
      int64_t& left = room[static_cast<size_t>(request.pool)];
      if (request.deepens && request.slots < kDeepestRing && slot_pitch(request) <= left) {
        ++request.slots;
        left -= slot_pitch(request);
      }
    }
  }
}

// LOAD can fill these ahead of time, while MATRIX still reads either.
bool feeds_anchor(Pool pool) {
  return pool == Pool::data || pool == Pool::weights;
}

}  // namespace

PoolBytes pool_bytes(std::span<const RingRequest> requests, PoolBytes bytes) {
  for (const RingRequest& request : requests) {
    bytes[static_cast<size_t>(request.pool)] += slot_pitch(request) * request.slots;
  }
  return bytes;
}

int64_t banks_needed(const isa::Config& config, const PoolBytes& bytes) {
  int64_t banks = 0;
  for (const int64_t own : bytes) banks += own > 0 ? ceil_div(own, config.bank_bytes) : 0;
  return banks;
}

Scratchpad::Scratchpad(const isa::Config& config)
    : config_(config),
      unreserved_banks_(config.scratchpad_banks),
      free_banks_(config.scratchpad_banks),
      last_use_(config.scratchpad_banks * kSlicesPerBank, kLongAgo),
      last_pool_(config.scratchpad_banks) {}

void Scratchpad::reserve(int64_t banks) {
  // What was reserved has been in use up to now.
  std::fill(last_use_.begin() + unreserved_banks_ * kSlicesPerBank, last_use_.end(), now_);
  std::fill(last_pool_.begin() + unreserved_banks_, last_pool_.end(), Pool::temporary);
  first_bank_ = 0;
  free_banks_ = unreserved_banks_ = config_.scratchpad_banks - banks;
}

void Scratchpad::confine(int64_t address, int64_t size_bytes) {
  first_bank_ = address / config_.bank_bytes;
  free_banks_ = size_bytes / config_.bank_bytes;
}

void Scratchpad::allocate(std::vector<RingRequest> requests) {
  SYSTOLA_ASSERT(banks_needed(config_, requests) <= free_banks_);
  deepen(config_, requests);
  rings_.clear();
  for (const RingRequest& request : requests) {
    rings_.push_back({.request = request});
    rings_.back().contents.resize(request.slots);
  }
  place_pools();
}

Scratchpad::Slot Scratchpad::acquire(int ring_number, const std::optional<Layout>& contents) {
  Ring& ring = rings_[ring_number];
  int64_t slot = contents ? std::ranges::find(ring.contents, contents) - ring.contents.begin()
                          : ring.request.slots;
  const bool is_new = slot == ring.request.slots;
  if (is_new) {
    slot = std::exchange(ring.next, (ring.next + 1) % ring.request.slots);
    ring.contents[slot] = contents;
  }
  const int64_t address = ring.address + slot * slot_pitch(ring.request);
  const int64_t first = address * kSlicesPerBank / config_.bank_bytes;
  const int64_t last =
      (address + ring.request.slot_bytes - 1) * kSlicesPerBank / config_.bank_bytes;
  ++now_;
  for (int64_t slice = first; slice <= last; ++slice) {
    last_use_[slice] = now_;
    last_pool_[slice / kSlicesPerBank] = ring.request.pool;
  }
  return {address, is_new};
}

// Near 1 for space that is in use to the very end of the kernel before, and near 0 for idle space.
double Scratchpad::conflict(Pool pool, int64_t address, int64_t size_bytes) const {
  int64_t latest = kLongAgo;
  const int64_t last = (address + size_bytes - 1) * kSlicesPerBank / config_.bank_bytes;
  for (int64_t slice = address * kSlicesPerBank / config_.bank_bytes; slice <= last; ++slice) {
    const int64_t bank = slice / kSlicesPerBank;
    const Pool before = last_pool_[bank];
    if (before == pool || (feeds_anchor(before) && feeds_anchor(pool))) {
      latest = std::max(latest, last_use_[slice]);
      continue;
    }
    // Another engine has the bank's ports, wherever in the bank it works.
    const auto slices = std::span(last_use_).subspan(bank * kSlicesPerBank, kSlicesPerBank);
    latest = std::max(latest, std::ranges::max(slices));
    slice = (bank + 1) * kSlicesPerBank - 1;
  }
  const auto age = static_cast<double>(now_ - latest);
  return 1 / (1 + age * age / 36);
}

// Lays the pool's rings out from an address, starts each at its idlest slot, and says how much that
// will keep the kernel waiting.
double Scratchpad::place_rings(Pool pool, int64_t address) {
  double total = 0;
  for (Ring& ring : rings_) {
    const RingRequest& request = ring.request;
    if (request.pool != pool) continue;
    ring.address = address;
    address += slot_pitch(request) * request.slots;
    const auto at = [&](int64_t slot) {
      return conflict(pool, ring.address + slot % request.slots * slot_pitch(request),
                      request.slot_bytes);
    };
    double least = HUGE_VAL;
    for (int64_t slot = 0; slot < request.slots; slot += ceil_div(request.slots, kDeepestRing)) {
      const double cost = at(slot) + at(slot + 1) / 4;
      if (cost < least) {
        least = cost;
        ring.next = slot;
      }
    }
    // LOAD works in order, so a wait for any later slot also stops it from running ahead.
    least += conflict(pool, ring.address,
                      address - ring.address - slot_pitch(request) + request.slot_bytes) /
             8;
    total += feeds_anchor(pool) ? least : least / 8;
  }
  return total;
}

// A pool that leaves most of its bank free may also lie further up, clear of the one before it.
double Scratchpad::place_pool(Pool pool, int64_t size_bytes, int64_t first_bank) {
  constexpr int64_t kMostPlaces = 4;
  const int64_t places = std::clamp<int64_t>(
      config_.bank_bytes / round_up(size_bytes, config_.line_bytes), 1, kMostPlaces);
  const int64_t step = config_.bank_bytes / places / config_.line_bytes * config_.line_bytes;
  const int64_t base = (first_bank_ + first_bank) * config_.bank_bytes;
  int64_t best = 0;
  double least = HUGE_VAL;
  for (int64_t place = 0; place < places; ++place) {
    const double cost = place_rings(pool, base + place * step);
    if (cost < least) std::tie(least, best) = std::pair(cost, place);
  }
  return best == places - 1 ? least : place_rings(pool, base + best * step);
}

// The cheapest arrangement, by dynamic programming over the pools placed and the banks used.
void Scratchpad::place_pools() {
  std::vector<RingRequest> requests;
  for (const Ring& ring : rings_) requests.push_back(ring.request);
  const PoolBytes bytes = pool_bytes(requests);
  const int64_t banks = free_banks_;

  struct Choice {
    Pool pool;
    int64_t banks;
    std::vector<double> cost;  // by first bank
  };
  std::vector<Choice> choices;
  for (int p = 0; p < kPoolCount; ++p) {
    if (bytes[p] == 0) continue;
    Choice choice{static_cast<Pool>(p), ceil_div(bytes[p], config_.bank_bytes)};
    for (int64_t bank = 0; bank + choice.banks <= banks; ++bank) {
      choice.cost.push_back(place_pool(choice.pool, bytes[p], bank));
    }
    choices.push_back(std::move(choice));
  }

  // best[bank][left] places the pools of the set `left` from `bank` on.
  struct Step {
    double cost = HUGE_VAL;
    int choice = -1;  // none: leave this bank empty
  };
  const size_t sets = size_t{1} << choices.size();
  std::vector<std::vector<Step>> best(banks + 1, std::vector<Step>(sets));
  best[banks][0].cost = 0;
  for (int64_t bank = banks; bank-- > 0;) {
    for (size_t left = 0; left < sets; ++left) {
      Step& step = best[bank][left];
      step.cost = best[bank + 1][left].cost;
      for (int c = 0; c < std::ssize(choices); ++c) {
        if ((left >> c & 1) == 0 || bank + choices[c].banks > banks) continue;
        const double cost =
            choices[c].cost[bank] + best[bank + choices[c].banks][left ^ (1U << c)].cost;
        if (cost <= step.cost) step = {cost, c};
      }
    }
  }
  int64_t bank = 0;
  for (size_t left = sets - 1; left != 0;) {
    const int c = best[bank][left].choice;
    if (c >= 0) {
      place_pool(choices[c].pool, bytes[static_cast<size_t>(choices[c].pool)], bank);
      left ^= 1U << c;
    }
    bank += c >= 0 ? choices[c].banks : 1;
  }
}

}  // namespace systola::npu
