#include "simulator/memory/dram_channel.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "core/arithmetic.h"

namespace systola::sim {
namespace {

constexpr int64_t kActivationsInWindow = 4;

int exponent_of(int64_t power_of_two) {
  return std::countr_zero(static_cast<uint64_t>(power_of_two));
}

}  // namespace

DramChannel::Commands::Commands(const Gaps& gaps, int64_t groups)
    : gaps_(gaps), group_mask_(static_cast<int32_t>(groups - 1)) {
  for (const auto& after : gaps) {
    for (const auto& [apart, together] : after)
      longest_gap_ = std::max({longest_gap_, apart, together});
  }
}

size_t DramChannel::Commands::first_after(int64_t clock) const {
  size_t place = all_.size();
  while (place > 0 && all_[place - 1].clock > clock) --place;
  return place;
}

int64_t DramChannel::Commands::first_free_clock(Command command) const {
  int64_t& clock = command.clock;
  size_t passed = SIZE_MAX;  // the first that it was to come before
  for (size_t i = first_after(clock - longest_gap_);
       i < all_.size() && all_[i].clock < clock + longest_gap_;) {
    const Command& other = all_[i++];
    const bool together = ((other.bank ^ command.bank) & group_mask_) == 0;
    const int64_t after = other.clock + gaps_[other.writes][command.writes][together];
    if (clock >= after) continue;
    if (clock + gaps_[command.writes][other.writes][together] <= other.clock) {
      passed = std::min(passed, i - 1);
    } else {
      clock = after;
      i = std::min(i, std::exchange(passed, SIZE_MAX));
    }
  }
  return clock;
}

int64_t DramChannel::Commands::first_free_clock(Command command, int64_t window) const {
  for (int64_t tried = kLongAgo; tried != command.clock;) {
    tried = command.clock = first_free_clock(command);
    const auto next = static_cast<int64_t>(first_after(tried));
    for (int64_t first = std::max<int64_t>(next - kActivationsInWindow, 0);
         first <= next && first + kActivationsInWindow <= std::ssize(all_); ++first) {
      const int64_t begin = all_[first].clock;
      const int64_t end = all_[first + kActivationsInWindow - 1].clock;
      if (std::max(end, tried) - std::min(begin, tried) >= window) continue;
      command.clock = std::max(command.clock, end < tried ? begin + window : tried + 1);
    }
  }
  return command.clock;
}

bool DramChannel::Commands::has_other_bank_after(int64_t clock, int32_t bank) const {
  return std::ranges::any_of(all_ | std::views::drop(first_after(clock)),
                             [&](const Command& other) { return other.bank != bank; });
}

void DramChannel::Commands::add(const Command& command) {
  all_.insert(all_.begin() + static_cast<int64_t>(first_after(command.clock)), command);
}

int64_t DramChannel::Commands::clock_from_end(int64_t places) const {
  return std::ssize(all_) < places ? kLongAgo : all_.end()[-places].clock;
}

void DramChannel::Commands::forget_before(int64_t clock, size_t kept) {
  constexpr size_t kAtOnce = 256;
  if (all_.size() > kept + kAtOnce && all_[kAtOnce].clock + longest_gap_ < clock)
    all_.erase(all_.begin(), all_.begin() + kAtOnce);
}

namespace {

auto access_gaps(const isa::DramDevice& d) {
  const std::array alike{std::max(d.burst, d.ccd_s), std::max(d.burst, d.ccd_l)};
  const int64_t to_write = d.cl + d.burst + d.rtrs - d.cwl;
  const int64_t written = d.cwl + d.burst;
  return std::array{
      std::array{alike, std::array{std::max(to_write, alike[0]), std::max(to_write, alike[1])}},
      std::array{std::array{written + d.wtr_s, written + d.wtr_l}, alike}};
}

}  // namespace

DramChannel::DramChannel(const isa::DramDevice& device, Log* log)
    : device_(device),
      log_(log),
      access_shift_(exponent_of(device.access_bytes)),
      banks_(device.bank_groups * device.banks_per_group),
      accesses_(access_gaps(device), device.bank_groups),
      activations_({{{{{device.rrd_s, device.rrd_l}}}}}, device.bank_groups) {
  for (const isa::AddressPart part : device.address_order) {
    if (part == isa::AddressPart::column) {
      row_shift_ += exponent_of(device.row_bytes) - access_shift_;
    } else if (part == isa::AddressPart::group) {
      group_shift_ = std::exchange(row_shift_, row_shift_ + exponent_of(device.bank_groups));
    } else {
      bank_shift_ = std::exchange(row_shift_, row_shift_ + exponent_of(device.banks_per_group));
    }
  }
}

DramChannel::Place DramChannel::place_of(int64_t address) {
  if (address < 0) {
    if (address == kAnywhere) ++strays_;
    return {-1, -1 - strays_, static_cast<int32_t>(strays_ % std::ssize(banks_))};
  }
  const int64_t access = address >> access_shift_;
  const int64_t group = access >> group_shift_ & (device_.bank_groups - 1);
  const int64_t bank = access >> bank_shift_ & (device_.banks_per_group - 1);
  return {access, access >> row_shift_, static_cast<int32_t>(bank * device_.bank_groups + group)};
}

int64_t DramChannel::recovery_clocks(bool writes) const {
  return writes ? device_.cwl + device_.burst + device_.wr : device_.rtp;
}

// At each multiple of tREFI all banks are closed and refreshed, so a row must be done by then.
// Gives the clock of the access.
int64_t DramChannel::open_row(const Place& place, bool writes, int64_t ready) {
  Bank& bank = banks_[place.bank];
  Command activation{std::max(ready, bank.precharge_from), place.bank};
  if (activation.clock < bank.open_until) activation.clock += device_.rp;
  // A controller chooses late, and so leaves no gap between waiting activations that is too short
  // to use. To the same end, those keep to the even pace that tRRD and tFAW allow.
  const bool keeps_pace = activations_.has_other_bank_after(ready, place.bank);
  const int64_t window = std::max(device_.faw, kActivationsInWindow * device_.rrd_s);
  while (true) {
    const int64_t start = activation.clock / device_.refi * device_.refi;
    if (start > 0) activation.clock = std::max(activation.clock, start + device_.rp + device_.rfc);
    if (keeps_pace) {
      activation.clock =
          round_up(activation.clock * kActivationsInWindow, window) / kActivationsInWindow;
    }
    activation.clock = activations_.first_free_clock(activation, device_.faw);
    const int64_t clock =
        accesses_.first_free_clock({activation.clock + device_.rcd, place.bank, writes});
    bank = {place.row, start + device_.refi, clock, activation.clock + device_.ras};
    if (std::max(bank.precharge_from, clock + recovery_clocks(writes)) <= bank.open_until) break;
    activation.clock = bank.open_until;
  }
  activations_.add(activation);
  ++counts_.activations;
  if (log_ != nullptr) {
    log_->activations.push_back(activation);
    log_->activated_rows.push_back(place.row);
  }
  return bank.last_access;
}

int64_t DramChannel::schedule(const Place& place, bool writes, int64_t ready) {
  // It waits for a place in the queue, and spends a clock there.
  const int64_t has_place = accesses_.clock_from_end(device_.queue_depth);
  ready = std::max(ready, has_place) + 1;
  Bank& bank = banks_[place.bank];
  Command access{std::max(ready, bank.last_access), place.bank, writes};
  if (bank.row == place.row) access.clock = accesses_.first_free_clock(access);
  if (bank.row != place.row || access.clock + recovery_clocks(writes) > bank.open_until) {
    access.clock =
        open_row(place, writes, bank.row == place.row ? std::max(ready, bank.open_until) : ready);
  }
  bank.last_access = access.clock;
  bank.precharge_from = std::max(bank.precharge_from, access.clock + recovery_clocks(writes));
  accesses_.add(access);
  accesses_.forget_before(has_place, device_.queue_depth);
  activations_.forget_before(has_place - device_.faw, 0);
  ++counts_.accesses;
  if (log_ != nullptr) {
    log_->accesses.push_back(access);
    log_->accessed_rows.push_back(place.row);
  }
  return access.clock;
}

// Row by row, so that none is opened twice.
void DramChannel::drain_writes(int64_t clock) {
  std::ranges::stable_sort(buffered_, {}, &Place::row);
  drained_.clear();
  for (const Place& place : buffered_) drained_.push_back(schedule(place, true, clock));
  std::ranges::sort(drained_);
  drained_.insert(drained_.begin(), device_.queue_depth - std::ssize(drained_), 0);
  buffered_.clear();
}

// A buffer that is a quarter full drains once the queue has run empty.
void DramChannel::arrive(int64_t clock) {
  now_ = std::max(now_, clock);
  if (4 * std::ssize(buffered_) <= device_.queue_depth) return;
  const int64_t idle = std::max(accesses_.clock_from_end(1), last_write_clock_);
  if (idle + device_.burst < now_) drain_writes(idle);
}

int64_t DramChannel::read(int64_t address, int64_t clock) {
  arrive(clock);
  const Place place = place_of(address);
  // A read of what the one before is still to read shares it.
  if (place.access < 0 || place.access != last_read_ || now_ >= last_read_clock_)
    last_read_clock_ = schedule(place, false, now_);
  last_read_ = place.access;
  return last_read_clock_ + device_.cl + device_.burst;
}

int64_t DramChannel::write(int64_t address, int64_t clock) {
  arrive(clock);
  const Place place = place_of(address);
  last_write_clock_ = std::max(last_write_clock_, now_);
  if (place.access >= 0 &&
      std::ranges::find(buffered_, place.access, &Place::access) != buffered_.end())
    return last_write_clock_;
  if (!drained_.empty())
    last_write_clock_ = std::max(last_write_clock_, drained_[buffered_.size()]);
  buffered_.push_back(place);
  if (std::ssize(buffered_) == device_.queue_depth) drain_writes(last_write_clock_);
  return last_write_clock_;
}

DramCounts DramChannel::finish() {
  drain_writes(std::max(now_, last_write_clock_));
  return counts_;
}

}  // namespace systola::sim
