#include "compiler/npu/pipeline/strips.h"

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "compiler/npu/lower/residency.h"
#include "compiler/npu/pipeline/slices.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

// By who reads it. Each has banks of its own, since a bank has one read port.
enum class Port : uint8_t { data, weights, lanes };
constexpr int kPortCount = 3;

// An input of a part that another part computes.
struct Link {
  size_t reader = 0;
  size_t input = 0;
  size_t result = 0;
  Reading reading;

  bool operator==(const Link& other) const {
    return reader == other.reader && input == other.input && result == other.result;
  }
};

// A box of a member. One that is read in boxes apart from each other has several.
struct Part {
  int64_t member = 0;
  Box box;  // that lies on chip for it
  std::vector<Link> links;
  // What the strip before has left of that, and what its kernel computes, if anything.
  std::optional<Box> carried;
  std::optional<Box> fresh;
  Kernel kernel;
};
// From the last member to the first, so a reader comes before what it reads.
using Strip = std::vector<Part>;

// Where a result of a part lies on chip, in all strips.
struct Ring {
  Port port = Port::data;
  int64_t slot_bytes = 0;
  int64_t slots = 1;
  int64_t address = 0;  // in its port's buffer
};

bool boxes_meet(const Box& a, const Box& b) {
  for (size_t d = 0; d < a.origin.size(); ++d) {
    if (a.origin[d] >= b.origin[d] + b.extent[d] || b.origin[d] >= a.origin[d] + a.extent[d])
      return false;
  }
  return true;
}

bool box_holds(const Box& outer, const Box& inner) {
  return box_around(outer, inner).extent == outer.extent;
}

// The first lines of `box`, if they are the last of `before`, and lie further on there than they
// reach, so that they can be copied within one slot.
std::optional<Box> shared_lines(const Box& before, const Box& box) {
  const auto axis = std::ranges::mismatch(before.origin, box.origin).in1 - before.origin.begin();
  if (axis + 1 >= std::ssize(box.origin)) return std::nullopt;
  const int64_t step = box.origin[axis] - before.origin[axis];
  Box shared = before;
  shared.origin[axis] += step;
  shared.extent[axis] -= step;
  Box start = box;
  start.extent[axis] = shared.extent[axis];
  const bool is_outermost = element_count({box.extent.begin(), box.extent.begin() + axis}) == 1;
  if (!is_outermost || shared.extent[axis] < 1 || shared.extent[axis] > step ||
      shared.origin != start.origin || shared.extent != start.extent) {
    return std::nullopt;
  }
  return shared;
}

// The rest of a box after its first lines.
Box after_lines(Box box, const Box& lines) {
  const auto axis = std::ranges::mismatch(box.extent, lines.extent).in1 - box.extent.begin();
  box.origin[axis] += lines.extent[axis];
  box.extent[axis] -= lines.extent[axis];
  return box;
}

Operand box_within(const Operand& stored, const Box& box, const Box& inner) {
  Dims origin = inner.origin;
  for (size_t d = 0; d < origin.size(); ++d) origin[d] -= box.origin[d];
  return stored.box(origin, inner.extent);
}

Port port_of(const Kernel& reader, size_t input) {
  return !reader.is_product() || input > 1 ? Port::lanes : input == 0 ? Port::data : Port::weights;
}

class StripCutter {
 public:
  StripCutter(const Target& target, const KernelList& list, const StripPlan& plan)
      : target_(target), list_(list), plan_(plan), sink_(list.kernels[plan.members.back()]) {}

  std::optional<Edit> run(size_t most_strips) {
    std::vector<Box> boxes = cut(box_of(sink_.nest()->shape()), plan_.strip);
    // Under a causal mask the last rows need most keys, which then serve the other rows too.
    if (has_mask(sink_)) std::ranges::reverse(boxes);
    boxes.resize(std::min(boxes.size(), most_strips));
    for (const Box& box : boxes) {
      std::optional<Strip> strip = strip_for(box);
      if (!strip || (!strips_.empty() && !is_like(*strip, strips_.front()))) return std::nullopt;
      strips_.push_back(std::move(*strip));
    }
    find_leads();
    size_rings();
    add_buffers();
    if (!place_parts()) return std::nullopt;
    interleave();
    return std::move(edit_);
  }

 private:
  static bool has_mask(const Kernel& kernel) {
    return kernel.is_product() && std::get<MatrixKernel>(kernel.work).row_depths != nullptr;
  }

  static bool is_like(const Strip& a, const Strip& b) {
    return std::ranges::equal(a, b, [](const Part& x, const Part& y) {
      return x.member == y.member && x.links == y.links;
    });
  }

  // The boxes of a member that the parts so far read.
  std::optional<std::vector<Part>> demands(const Strip& strip, int64_t member) const {
    const Kernel& kernel = list_.kernels[member];
    const std::vector<const Operand*> results = kernel.outputs();
    std::vector<Part> parts;
    for (size_t reader = 0; reader < strip.size(); ++reader) {
      const std::vector<const Operand*> inputs = strip[reader].kernel.inputs();
      for (size_t input = 0; input < inputs.size(); ++input) {
        const auto result = std::ranges::find(results, inputs[input]->buffer, &Operand::buffer);
        if (result == results.end()) continue;
        // A transposition reads and writes wider elements as bytes.
        if (size_bytes(inputs[input]->type) != size_bytes((*result)->type)) return std::nullopt;
        std::optional<Reading> reading = reading_of(inputs[input]->layout, (*result)->layout);
        if (!reading) return std::nullopt;
        Box box = widened(target_, list_, kernel, reading->box);
        // A masked softmax needs only the scores whose probabilities are read.
        if (has_mask(list_.kernels[strip[reader].member]) &&
            kernel.nest()->row_reductions.size() == 2)
          box.extent.back() = reading->box.extent.back();
        auto part = std::ranges::find_if(parts, [&](auto& p) { return boxes_meet(p.box, box); });
        if (part == parts.end()) part = parts.insert(part, {member, box});
        part->box = box_around(part->box, box);
        part->links.push_back(
            {reader, input, static_cast<size_t>(result - results.begin()), std::move(*reading)});
      }
    }
    std::ranges::sort(parts, std::greater{}, [](const Part& part) { return part.box.origin; });
    return parts;
  }

  // What the part of the strip before holds is not computed again.
  void take_over(const Part& before, Part& part) const {
    if (before.member != part.member) return;
    if (box_holds(before.box, part.box)) {
      part.box = before.box;
      part.fresh.reset();
      return;
    }
    const auto is_in_order = [](const Operand* result) { return result->layout.is_dense(); };
    if (!std::ranges::all_of(list_.kernels[part.member].outputs(), is_in_order)) return;
    part.carried = shared_lines(before.box, part.box);
    if (part.carried) part.fresh = after_lines(part.box, *part.carried);
  }

  std::optional<Strip> strip_for(const Box& box) const {
    if (widened(target_, list_, sink_, box).extent != box.extent) return std::nullopt;
    Strip strip;
    for (const int64_t member : plan_.members | std::views::reverse) {
      std::optional<std::vector<Part>> parts = std::vector<Part>{{member, box}};
      if (!strip.empty()) parts = demands(strip, member);
      if (!parts) return std::nullopt;
      for (Part& part : *parts) {
        part.fresh = part.box;
        if (!strips_.empty() && strip.size() < strips_.back().size())
          take_over(strips_.back()[strip.size()], part);
        std::optional<Kernel> kernel = slice(list_.kernels[member], part.fresh.value_or(part.box));
        if (!kernel) return std::nullopt;
        part.kernel = std::move(*kernel);
        strip.push_back(std::move(part));
      }
    }
    return strip;
  }

  void find_leads() {
    for (const Part& part : strips_.front()) {
      const int64_t ahead = plan_.all_run_ahead || !part.kernel.is_product() ? 1 : 0;
      int64_t lead = 0;
      for (const Link& link : part.links) lead = std::max(lead, leads_[link.reader] + ahead);
      leads_.push_back(lead);
    }
  }

  // A value for each row stays in DRAM, from where the lanes take it as an operand of its own kind.
  static bool is_kept(const Operand& result) {
    return result.layout.shape.back() > 1 && result.layout.strides.back() != 0;
  }

  void size_rings() {
    for (const Strip& strip : strips_) {
      for (size_t p = 0; p < strip.size(); ++p) {
        for (const Link& link : strip[p].links) {
          const Operand& whole = *list_.kernels[strip[p].member].outputs()[link.result];
          if (!is_kept(whole)) continue;
          const Port port = port_of(strip[link.reader].kernel, link.input);
          Ring& ring = rings_.try_emplace({p, link.result}, port).first->second;
          ring.slots = std::max(ring.slots, leads_[p] - leads_[link.reader] + 1);
          ring.slot_bytes = std::max(
              ring.slot_bytes, distinct_bytes(whole.box(strip[p].box.origin, strip[p].box.extent)));
        }
      }
    }
  }

  int add_buffer(int64_t size_bytes) {
    return edit_.add_buffer(list_, {.name = list_.layers[sink_.layer].name + " strips",
                                    .lifetime = {size_bytes},
                                    .home = Buffer::Home::chip});
  }

  void add_buffers() {
    std::array<int64_t, kPortCount> bytes{};
    for (auto& [key, ring] : rings_) {
      int64_t& used = bytes[static_cast<size_t>(ring.port)];
      ring.slot_bytes =
          round_up(ring.slot_bytes, std::max<int64_t>(4, target_.config.data_alignment_bytes));
      ring.address = std::exchange(used, used + ring.slots * ring.slot_bytes);
    }
    for (int port = 0; port < kPortCount; ++port) {
      if (bytes[port] > 0) buffers_[port] = add_buffer(bytes[port]);
    }
    const auto is_product = [](const Part& part) { return part.kernel.is_product(); };
    if (!std::ranges::all_of(strips_.front(), is_product))
      workspace_ = add_buffer(plan_.workspace_banks * target_.config.bank_bytes);
  }

  Operand slot_of(const Part& part, size_t result, const Ring& ring, int64_t turn) const {
    Operand slot = *list_.kernels[part.member].outputs()[result];
    slot.buffer = buffers_[static_cast<size_t>(ring.port)];
    slot.layout = dense_like(slot.layout, part.box.extent);
    slot.layout.offset =
        (ring.address + turn % ring.slots * ring.slot_bytes) / size_bytes(slot.type);
    return slot;
  }

  static Kernel carry(int layer, Operand from, Operand to) {
    from.zero_point = to.zero_point = {};
    Nest nest{.sides = {std::move(from)}, .results = {{Expr::input(1), std::move(to)}}};
    nest.window.resize(nest.rank());
    return {.layer = layer, .work = VectorKernel{std::move(nest)}, .is_fixed = true};
  }

  // Points a part's results, and those who read them, at their slots.
  void place_part(size_t s, size_t p, int64_t turn) {
    Part& part = strips_[s][p];
    for (size_t result = 0; result < part.kernel.outputs().size(); ++result) {
      const auto ring = rings_.find({p, result});
      if (ring == rings_.end()) continue;
      const Operand slot = slot_of(part, result, ring->second, turn);
      *part.kernel.outputs()[result] = box_within(slot, part.box, part.fresh.value_or(part.box));
      for (const Link& link : part.links) {
        if (link.result != result) continue;
        Operand& input = *strips_[s][link.reader].kernel.inputs()[link.input];
        input.buffer = slot.buffer;
        input.layout = link.reading.within(slot.layout, part.box.origin);
      }
      if (!part.carried) continue;
      const Part& before = strips_[s - 1][p];
      const Operand last = slot_of(before, result, ring->second, turn - 1);
      carries_[{s, p}].push_back(carry(part.kernel.layer,
                                       box_within(last, before.box, *part.carried),
                                       box_within(slot, part.box, *part.carried)));
    }
  }

  bool place_parts() {
    Dims turns(leads_.size(), -1);
    for (size_t s = 0; s < strips_.size(); ++s) {
      for (size_t p = 0; p < turns.size(); ++p)
        place_part(s, p, turns[p] += strips_[s][p].fresh ? 1 : 0);
      for (const Part& part : strips_[s]) {
        if (part.fresh && !is_addressable(part.kernel)) return false;
      }
    }
    return true;
  }

  bool is_addressable(const Kernel& kernel) const {
    return std::ranges::all_of(unaddressable_buffers(target_, kernel),
                               [&](int buffer) { return buffer < std::ssize(list_.buffers); });
  }

  // Other kernels between the members read none of them, and go first.
  void interleave() {
    edit_.replaced = {plan_.members.front(), plan_.members.back() + 1};
    for (int64_t k = edit_.replaced.first; k < edit_.replaced.last; ++k) {
      if (!std::ranges::binary_search(plan_.members, k)) edit_.kernels.push_back(list_.kernels[k]);
    }
    for (int64_t step = -std::ranges::max(leads_); step < std::ssize(strips_); ++step) {
      for (size_t p = leads_.size(); p-- > 0;) {
        const int64_t s = step + leads_[p];
        if (s < 0 || s >= std::ssize(strips_) || !strips_[s][p].fresh) continue;
        std::ranges::move(carries_[{s, p}], std::back_inserter(edit_.kernels));
        Kernel& kernel = edit_.kernels.emplace_back(std::move(strips_[s][p].kernel));
        if (!kernel.is_product()) kernel.workspace = workspace_;
      }
    }
    const auto first =
        std::ranges::find_if(edit_.kernels, &std::optional<int>::has_value, &Kernel::workspace);
    edit_.overlapped = {std::max<int64_t>(first - edit_.kernels.begin() - 1, 0),
                        std::ssize(edit_.kernels)};
  }

  const Target& target_;
  const KernelList& list_;
  const StripPlan& plan_;
  const Kernel& sink_;
  std::vector<Strip> strips_;
  std::map<std::pair<size_t, size_t>, std::vector<Kernel>> carries_;  // by strip and part
  Dims leads_;                                       // by part: the strips that it runs ahead
  std::map<std::pair<size_t, size_t>, Ring> rings_;  // by part and result
  std::array<int, kPortCount> buffers_{};
  std::optional<int> workspace_;
  Edit edit_;
};

}  // namespace

std::optional<Edit> cut_into_strips(const Target& target, const KernelList& list,
                                    const StripPlan& plan, size_t most_strips) {
  return StripCutter(target, list, plan).run(most_strips);
}

}  // namespace systola::npu
