#include "compiler/npu/lower/residency.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "compiler/npu/tile/matrix_problem.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

// Those that an instruction might address where they lie.
std::vector<Operand*> direct_operands(Nest& nest) {
  std::vector<Operand*> all;
  if (nest.source) all.push_back(&*nest.source);
  if (nest.weights) all.push_back(&*nest.weights);
  for (Operand& side : nest.sides) all.push_back(&side);
  for (Result& result : nest.results) all.push_back(&result.place);
  return all;
}

// Only DMA can step backwards, or gather channels that are apart.
bool is_addressable(const Layout& layout) {
  const auto stride = [&](int from_end) {
    return layout.shape.end()[-from_end] > 1 ? layout.strides.end()[-from_end] : 1;
  };
  return stride(1) == 1 && stride(2) >= 0 && stride(3) >= 0;
}

// Padding is recognised by its column, so pixels must not overlap.
bool can_slide_over(const Limits& limits, const Nest& nest) {
  const int x = nest.rank() - 2;
  const int64_t channels = nest.source->layout.shape.back();
  const int64_t stride = pixel_stride(*nest.source, channels);
  const int64_t pixels = reach(nest.window[x], nest.shape()[x], nest.window[x].size);
  return stride >= channels &&
         pixels <= limits.line_bytes / (stride * size_bytes(nest.source->type));
}

void rule_out(const Target& target, Kernel kernel, std::vector<int>& found) {
  if (const auto* copy = std::get_if<CopyKernel>(&kernel.work)) {
    for (const CopyKernel::Piece& piece : copy->pieces) {
      found.insert(found.end(), {piece.from.buffer, piece.to.buffer});
    }
    return;
  }
  if (const auto* gather = std::get_if<GatherKernel>(&kernel.work)) {
    for (const Operand& operand : {gather->table, gather->indices, gather->result})
      found.push_back(operand.buffer);
    return;
  }
  Nest& nest = *kernel.nest();
  if (const auto* matrix = std::get_if<MatrixKernel>(&kernel.work)) {
    shape_for_matrix(nest);
    if (!has_weights_in_place(target, *matrix) || nest.weights->buffer == nest.source->buffer)
      found.push_back(nest.weights->buffer);
    if (matrix->bias) found.push_back(matrix->bias->buffer);
    if (!is_aligned_in_place(target, *matrix)) found.push_back(nest.source->buffer);
    // MATRIX and VECTOR would take turns at its ports.
    for (const Operand& side : nest.sides) {
      if (side.buffer == nest.source->buffer || side.buffer == nest.weights->buffer)
        found.push_back(side.buffer);
    }
  } else {
    shape_for_vector(nest);
  }
  for (const Operand* operand : direct_operands(nest)) {
    const bool is_weights = nest.weights && operand == &*nest.weights;
    if (!is_weights && !is_addressable(operand->layout)) found.push_back(operand->buffer);
  }
  if (nest.source && !can_slide_over(target.limits, nest)) found.push_back(nest.source->buffer);
}

// Those that must stay come first, the longest lived at the top. Then come those that give their
// banks back soonest, and of them those that save most traffic.
std::vector<int> candidates(const KernelList& list) {
  std::vector<int> found;
  for (int b = 0; b < std::ssize(list.buffers); ++b) {
    const Buffer& buffer = list.buffers[b];
    if (buffer.home != Buffer::Home::dram && buffer.lifetime.size_bytes > 0) found.push_back(b);
  }
  std::ranges::stable_sort(found, {}, [&](int b) {
    const passes::Lifetime& life = list.buffers[b].lifetime;
    const bool may_go = list.buffers[b].home != Buffer::Home::chip;
    return std::tuple(may_go, (life.last_step - life.first_step) * (may_go ? 1 : -1),
                      -life.size_bytes);
  });
  return found;
}

// For which kernels each bank is taken, counting banks from the top.
class Bookings {
 public:
  explicit Bookings(int64_t banks) : banks_(banks) {}

  // The first of `count` neighbouring banks below `limit` that were free for the whole lifetime.
  std::optional<int64_t> book(int64_t count, const passes::Lifetime& life, int64_t limit) {
    int64_t first = 0;
    for (int64_t bank = 0; bank < limit; ++bank) {
      const auto next = banks_[bank].lower_bound(life.first_step);
      if (next != banks_[bank].end() && next->second <= life.last_step) first = bank + 1;
      if (bank + 1 - first < count) continue;
      for (int64_t b = first; b <= bank; ++b) banks_[b].emplace(life.last_step, life.first_step);
      return first;
    }
    return std::nullopt;
  }

 private:
  std::vector<std::map<int64_t, int64_t>> banks_;  // each booking's first step, by its last
};

}  // namespace

std::vector<int> unaddressable_buffers(const Target& target, const Kernel& kernel) {
  std::vector<int> found;
  rule_out(target, kernel, found);
  return found;
}

void mark_dram_buffers(const Target& target, KernelList& list) {
  for (Buffer& buffer : list.buffers) {
    if (buffer.constant || buffer.is_state || !buffer.core) buffer.home = Buffer::Home::dram;
  }
  for (const auto* ports : {&list.inputs, &list.outputs}) {
    for (const PortPlace& port : *ports) list.buffers[port.buffer].home = Buffer::Home::dram;
  }
  for (const Kernel& kernel : list.kernels) {
    for (const int b : unaddressable_buffers(target, kernel))
      list.buffers[b].home = Buffer::Home::dram;
  }
}

std::optional<int> keep_on_chip(const Target& target, int64_t most_banks, KernelList& list) {
  const isa::Config& config = target.config;
  std::vector<Bookings> bookings(config.cores, Bookings(config.scratchpad_banks));
  std::vector<int64_t> reserved(list.kernels.size());  // banks, by kernel
  int chosen = 0;
  for (const int candidate : candidates(list)) {
    Buffer& buffer = list.buffers[candidate];
    const bool must_stay = buffer.home == Buffer::Home::chip;
    const passes::Lifetime& life = buffer.lifetime;
    const int64_t banks = ceil_div(life.size_bytes, config.bank_bytes);
    const std::optional<int64_t> top = bookings[buffer.core.value()].book(
        banks, life, must_stay ? config.scratchpad_banks : most_banks);
    if (!top && must_stay) return std::nullopt;
    if (!top) continue;
    chosen += must_stay ? 0 : 1;
    buffer.chip_address = config.scratchpad_bytes - (*top + banks) * config.bank_bytes;
    for (int64_t k = life.first_step; k <= life.last_step && k < std::ssize(reserved); ++k) {
      if (list.kernels[k].core == buffer.core) reserved[k] = std::max(reserved[k], *top + banks);
    }
  }
  for (size_t k = 0; k < list.kernels.size(); ++k) {
    list.kernels[k].reserved_banks = reserved[k];
    Nest* nest = list.kernels[k].nest();
    if (nest == nullptr) continue;
    for (Operand* operand : direct_operands(*nest))
      operand->chip_address = list.buffers[operand->buffer].chip_address;
  }
  return chosen;
}

double bytes_used_on_chip(const KernelList& list) {
  double bytes = 0;
  for (Kernel kernel : list.kernels) {
    Nest* nest = kernel.nest();
    if (nest == nullptr) continue;
    for (const Operand* operand : direct_operands(*nest)) {
      if (!operand->chip_address) continue;
      bytes += static_cast<double>(TensorType{operand->type, operand->layout.shape}.size_bytes());
    }
  }
  return bytes;
}

}  // namespace systola::npu
