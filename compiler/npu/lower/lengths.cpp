#include "compiler/npu/lower/lengths.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "compiler/npu/lower/nest.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

constexpr int64_t kNoPeriod = INT64_MAX;

// per * u + lead, where u is a length in the units of its register.
struct Line {
  double per = 0;
  double lead = 0;

  void raise_to(const Line& other) {
    *this = {std::max(per, other.per), std::max(lead, other.lead)};
  }
};

// Of each period of a buffer, somebody reads only the bytes below the line.
struct Need {
  int length = 0;
  int64_t period = kNoPeriod;
  Line bytes;
};

// How an operand lies in a buffer that has a period, seen along one axis. All in bytes.
struct Course {
  double step = 0;
  double lowest = 0;   // of the first position, within its period
  double highest = 0;  // likewise, and its end
};

int64_t stride_bytes(const Operand& operand, int axis) {
  return operand.layout.strides[axis] * size_bytes(operand.type);
}

// Nothing if the axis does not run forwards within one period.
std::optional<Course> course_of(const Operand& operand, int axis, int64_t period) {
  const Layout& layout = operand.layout;
  const int64_t step = stride_bytes(operand, axis);
  int64_t lowest = layout.offset * size_bytes(operand.type) % period;
  int64_t highest = lowest + size_bytes(operand.type);
  for (int d = 0; d < std::ssize(layout.shape); ++d) {
    const int64_t stride = stride_bytes(operand, d);
    if (d == axis || stride % period == 0) continue;
    (stride < 0 ? lowest : highest) += stride * (layout.shape[d] - 1);
  }
  if (step <= 0 || lowest < 0 || highest + step * (layout.shape[axis] - 1) > period) return {};
  return Course{static_cast<double>(step), static_cast<double>(lowest),
                static_cast<double>(highest)};
}

// The least stride that steps over all of the axis.
int64_t period_of(const Operand& operand, int axis) {
  int64_t period = kNoPeriod;
  for (int d = 0; d < std::ssize(operand.layout.shape); ++d) {
    const int64_t stride = stride_bytes(operand, d);
    if (d != axis && operand.layout.shape[d] > 1 &&
        stride > stride_bytes(operand, axis) * (operand.layout.shape[axis] - 1))
      period = std::min(period, stride);
  }
  return period;
}

// The positions along one axis of a kernel that are needed.
struct Demand {
  int length = 0;
  int axis = 0;
  Line positions;
};

// The least whole number that is not below the line is not above this one.
Line rounded_up(const Line& line) {
  return {line.per, line.per == std::floor(line.per) ? std::ceil(line.lead) : line.lead + 1};
}

class Follower {
 public:
  struct Cut {
    Cutoffs* cutoffs;
    int rank;
    Demand demand;
    int64_t size;
    bool is_product;
  };

  // `units` has, for each length, how many of them make its output's room.
  Follower(const Target& target, std::span<const std::vector<graph::LengthOutput>> lengths,
           const Dims& units, KernelList& list)
      : target_(target) {
    for (const PortPlace& port : list.outputs) note_output(port, lengths, units, list);
    for (Kernel& kernel : list.kernels | std::views::reverse) {
      if (auto* copy = std::get_if<CopyKernel>(&kernel.work)) {
        for (CopyKernel::Piece& piece : copy->pieces) follow(piece);
      } else if (!follow(kernel)) {
        for (const Operand* input : kernel.inputs()) needs_[input->buffer].reset();
      }
    }
  }

  const std::vector<Cut>& cuts() const { return cuts_; }

  static int64_t room_of(const KernelList& list, const graph::LengthOutput& length) {
    const auto name = [](const PortPlace& port) { return port.binding.name; };
    return std::ranges::find(list.outputs, length.output, name)->binding.type.shape[length.axis];
  }

 private:
  void note_output(const PortPlace& port, std::span<const std::vector<graph::LengthOutput>> lengths,
                   const Dims& units, const KernelList& list) {
    const isa::Binding& binding = port.binding;
    const Layout layout{binding.type.shape, binding.strides,
                        binding.address / size_bytes(binding.stored_type)};
    for (int l = 0; l < std::ssize(lengths); ++l) {
      const auto own = std::ranges::find(lengths[l], binding.name, &graph::LengthOutput::output);
      if (own == lengths[l].end()) continue;
      const double per =
          static_cast<double>(room_of(list, lengths[l].front())) / static_cast<double>(units[l]);
      return note({port.buffer, binding.stored_type, layout}, {l, own->axis, {per, 0}});
    }
    needs_[port.buffer].reset();
  }

  // Says that the operand is read at those positions, through a window.
  void note(const Operand& operand, const Demand& demand, const graph::WindowAxis& window = {}) {
    const int64_t period = period_of(operand, demand.axis);
    const std::optional<Course> course = course_of(operand, demand.axis, period);
    if (!course) return needs_[operand.buffer].reset();
    const Line count = rounded_up(demand.positions);
    const auto stride = static_cast<double>(window.stride);
    const auto halo = static_cast<double>((window.size - 1) * window.dilation - window.pad_before);
    const Need need{demand.length,
                    period,
                    {count.per * stride * course->step,
                     ((count.lead - 1) * stride + halo) * course->step + course->highest}};
    std::optional<Need>& known = needs_.try_emplace(operand.buffer, need).first->second;
    if (known && (known->length != need.length || known->period != period)) known.reset();
    if (known) known->bytes.raise_to(need.bytes);
  }

  // Along its outermost axis within the period.
  std::optional<Demand> demand_on(const Operand& result) const {
    const auto found = needs_.find(result.buffer);
    if (found == needs_.end() || !found->second) return std::nullopt;
    const auto& [length, period, bytes] = *found->second;
    std::optional<int> axis;
    for (int d = 0; d < std::ssize(result.layout.shape); ++d) {
      const int64_t stride = stride_bytes(result, d);
      if (result.layout.shape[d] > 1 && stride < period &&
          (!axis || stride > stride_bytes(result, *axis)))
        axis = d;
    }
    const std::optional<Course> course = axis ? course_of(result, *axis, period) : std::nullopt;
    if (!course) return std::nullopt;
    const Line line{bytes.per / course->step, (bytes.lead - course->lowest) / course->step};
    const Line whole = rounded_up(line);
    return Demand{length, *axis, whole.lead - line.lead < 1 ? whole : line};
  }

  void follow(CopyKernel::Piece& piece) {
    const std::optional<Demand> demand = demand_on(piece.to);
    if (!demand) return needs_[piece.from.buffer].reset();
    note(piece.from, *demand);
    const Dims& shape = piece.to.layout.shape;
    cuts_.push_back(
        {&piece.arguments, static_cast<int>(shape.size()), *demand, shape[demand->axis], false});
  }

  std::optional<Demand> demand_on(const Nest& nest) const {
    std::optional<Demand> all = demand_on(nest.result());
    for (const Result& result : nest.results) {
      const std::optional<Demand> own = demand_on(result.place);
      if (!all || !own || own->length != all->length || own->axis != all->axis) return std::nullopt;
      all->positions.raise_to(own->positions);
    }
    const int from_last = nest.rank() - 1 - all->axis;
    const bool is_elementwise = !nest.source && nest.row_reductions.empty();
    // An instruction numbers its positions by the width that it has at run time.
    if ((from_last == 0 && !is_elementwise) || (from_last == 1 && nest.shape().end()[-3] > 1))
      return std::nullopt;
    return all;
  }

  bool follow(Kernel& kernel) {
    Nest* nest = kernel.nest();
    const std::optional<Demand> demand = nest != nullptr ? demand_on(*nest) : std::nullopt;
    if (!demand) return false;
    // An instruction may compute a little more than is needed, from whatever lies there. Where a
    // value can stop the run, all that it computes must be real.
    Demand read = *demand;
    const auto stops = [](const Result& result) { return result.stops != Stops{}; };
    if (const auto [per, lead] = read.positions;
        per != 1 && std::ranges::any_of(nest->results, stops)) {
      const double scale = std::ceil(per);
      if (!nest->row_reductions.empty() ||
          scale > static_cast<double>(target_.limits.argument_scale))
        return false;
      read.positions = {scale, std::max(lead, 0.0) * scale / per + scale};
    }
    const int axis = demand->axis;
    if (nest->source) note(*nest->source, read, nest->window[axis]);
    if (nest->weights) needs_[nest->weights->buffer].reset();
    for (const Operand& side : nest->sides) note(side, read);
    if (const auto* matrix = std::get_if<MatrixKernel>(&kernel.work); matrix && matrix->bias)
      needs_[matrix->bias->buffer].reset();
    cuts_.push_back(
        {&nest->arguments, nest->rank(), *demand, nest->shape()[axis], kernel.is_product()});
    return true;
  }

  const Target& target_;
  std::map<int, std::optional<Need>> needs_;  // by buffer. Nothing if all of it is read
  std::vector<Cut> cuts_;
};

}  // namespace

void cut_to_lengths(const Target& target, std::span<const std::vector<graph::LengthOutput>> lengths,
                    KernelList& list) {
  if (lengths.empty() || !target.hardware.has_arguments()) return;
  lengths = lengths.first(std::min<size_t>(lengths.size(), isa::kArgumentRegisters));
  // A unit is one position of the coarsest product. Half of a register's range is for the halos.
  const int64_t most = target.hardware.field_max(isa::Engine::load, "from0") / 2;
  Dims units;
  for (const auto& outputs : lengths)
    units.push_back(std::clamp<int64_t>(Follower::room_of(list, outputs.front()), 1, most));
  const Follower finest(target, lengths, units, list);
  for (const Follower::Cut& cut : finest.cuts()) {
    // Others go in blocks of positions.
    constexpr int64_t kFewestUnits = 32;
    const int64_t room = Follower::room_of(list, lengths[cut.demand.length].front());
    if (cut.is_product && cut.size >= kFewestUnits && room % cut.size == 0)
      units[cut.demand.length] = std::min(units[cut.demand.length], cut.size);
  }

  const Follower follower(target, lengths, units, list);
  for (int l = 0; l < std::ssize(lengths); ++l) {
    // One whose whole axis is always needed, or lies past the register's range, gains nothing.
    auto cuts = follower.cuts() | std::views::filter([&](const Follower::Cut& cut) {
                  const auto& [per, lead] = cut.demand.positions;
                  const auto size = static_cast<double>(cut.size);
                  return cut.demand.length == l && lead < size &&
                         size + std::abs(lead) < per * static_cast<double>(most);
                });
    if (cuts.empty()) continue;
    double least = 0;
    for (const Follower::Cut& cut : cuts)
      least = std::max(least, std::ceil(cut.demand.positions.lead / cut.demand.positions.per));
    for (const auto& [cutoffs, rank, demand, size, is_product] : cuts) {
      const auto& [per, lead] = demand.positions;
      cutoffs->resize(rank);
      (*cutoffs)[demand.axis] =
          Cutoff{static_cast<int>(list.arguments.size()), 0, per, std::min(lead - per * least, 0.0),
                 target.limits.argument_scale};
    }
    const auto min = static_cast<int64_t>(least);
    list.arguments.push_back({lengths[l].front().name(), min, min + units[l]});
  }
}

int64_t argument_for(const isa::Argument& argument, int64_t length, int64_t room) {
  if (room == 0) return argument.min;
  const int64_t units = argument.max - argument.min;
  return argument.min + ceil_div(checked_mul(std::clamp<int64_t>(length, 0, room), units), room);
}

}  // namespace systola::npu
