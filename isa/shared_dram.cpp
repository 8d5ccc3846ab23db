#include "isa/shared_dram.h"

#include <algorithm>

#include "isa/hardware_state.h"

namespace systola::isa {
namespace {

constexpr size_t kHullBits = 3;

// How much of each `period` bytes the region may touch, from its beginning on.
int64_t band_bytes(const DramRegion& region, int64_t period) {
  int64_t bytes = region.run_bytes;
  for (const auto& [count, stride] : region.loops) {
    if (stride % period != 0) bytes += (count - 1) * stride;
  }
  return bytes;
}

bool are_apart(const DramRegion& a, const DramRegion& b, int64_t period) {
  const int64_t distance = ((b.bounds.begin - a.bounds.begin) % period + period) % period;
  return distance >= band_bytes(a, period) && distance + band_bytes(b, period) <= period;
}

}  // namespace

bool DramRegion::may_meet(const DramRegion& other) const {
  const auto parts_them = [&](const Steps& loop) {
    return loop.count > 1 && loop.stride > 0 && are_apart(*this, other, loop.stride);
  };
  return bounds.overlaps(other.bounds) && std::ranges::none_of(loops, parts_them) &&
         std::ranges::none_of(other.loops, parts_them);
}

DramRegions::DramRegions(const Program& program) : program_(program) {
  for (const Segment& segment : program.constants)
    constants_.emplace_back(segment.address + segment.contents.type().size_bytes(),
                            segment.address);
  std::ranges::sort(constants_);
}

std::optional<DramRegion> DramRegions::of(const Instruction& instruction) const {
  if (format_of(instruction) != Format::dma) return std::nullopt;
  const Hardware& hardware = program_.hardware;
  const auto& operands =
      hardware.state().access_pattern(hardware.spec(instruction).semantics).operands;
  const auto operand = std::ranges::find(operands, Space::dram, &OperandPattern::space);
  if (operand == operands.end()) return std::nullopt;

  const Slots slots = to_slots(instruction);
  const int64_t address = slots[operand->address_slot];
  DramRegion region{.run_bytes = operand->size.evaluate(slots)};
  Access& bounds = region.bounds = {operand->name, Space::dram, operand->written_bytes.has_value(),
                                    address, address + region.run_bytes};
  size_t loops = 0;
  const auto add_loop = [&](int64_t count, int64_t stride) {
    (stride < 0 ? bounds.begin : bounds.end) += (count - 1) * stride;
    region.loops.at(loops++) = {count, std::abs(stride)};
  };
  for (const auto& [count, stride] : operand->loops)
    add_loop(count.evaluate(slots), stride.evaluate(slots));
  for (const Affine& affine : instruction.affines) {
    if (affine.sets != AffineField::dram_address) continue;
    const Argument& argument = program_.arguments.at(affine.argument);
    for (int64_t* bound : {&bounds.begin, &bounds.end})
      *bound += (argument.min - affine.from) * affine.scale;
    add_loop(argument.max - argument.min + 1, affine.scale);
  }
  const auto holder = std::ranges::lower_bound(constants_, std::pair(bounds.end, int64_t{0}));
  if (holder != constants_.end() && holder->second <= bounds.begin) return std::nullopt;
  return region;
}

void DramHistory::add(const Use& use) {
  const Access& bounds = use.region.bounds;
  for (size_t level = 0; level < hulls_.size(); ++level) {
    std::vector<Hull>& hulls = hulls_[level];
    if (uses_.size() >> (level + 1) * kHullBits == hulls.size())
      hulls.push_back({bounds.begin, bounds.end});
    hulls.back() = {std::min(hulls.back().begin, bounds.begin),
                    std::max(hulls.back().end, bounds.end)};
  }
  uses_.push_back(use);
}

const DramHistory::Use* DramHistory::latest(const DramRegion& region, int64_t completed) const {
  for (size_t left = uses_.size(); left > 0 && uses_[left - 1].count > completed;) {
    const size_t last = left - 1;
    size_t bits = hulls_.size() * kHullBits;
    for (; bits > 0; bits -= kHullBits) {
      const Hull& hull = hulls_[bits / kHullBits - 1][last >> bits];
      if (hull.end <= region.bounds.begin || region.bounds.end <= hull.begin) break;
    }
    if (bits == 0 && uses_[last].region.may_meet(region)) return &uses_[last];
    left = last >> bits << bits;
  }
  return nullptr;
}

}  // namespace systola::isa
