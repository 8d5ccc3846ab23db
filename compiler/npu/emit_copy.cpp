// Copies within DRAM: LOAD gathers a box into the scratchpad, and STORE scatters it.
#include <algorithm>

#include "compiler/npu/emit_kernels.h"

namespace systola::npu {
namespace {

constexpr int64_t kSlots = 4;
constexpr int64_t kBurstsPerSlot = 32;

// As many of the innermost elements as fit.
Dims largest_box(const Dims& shape, int64_t elements) {
  Dims box(shape.size());
  for (size_t d = shape.size(); d-- > 0;) {
    box[d] = std::clamp<int64_t>(elements, 1, shape[d]);
    elements /= shape[d];
  }
  return box;
}

}  // namespace

std::string emit_copy(Emitter& emitter, const CopyKernel& kernel) {
  const isa::Config& config = emitter.target.config;
  const int64_t slot_bytes =
      std::min(config.bank_bytes / kSlots, config.burst_bytes * kBurstsPerSlot);
  emitter.scratchpad.allocate({{Pool::result, slot_bytes, kSlots, true}});
  for (auto [from, to] : kernel.pieces) {
    std::vector<Layout> both{from.layout, to.layout};
    collapse_axes(both);
    from.layout = both[0];
    to.layout = both[1];
    const Dims& shape = to.layout.shape;
    for (const Box& box :
         cut(box_of(shape), largest_box(shape, slot_bytes / size_bytes(to.type)))) {
      const int64_t address = emitter.scratchpad.acquire(0).address;
      emitter.load(from.box(box.origin, box.extent), address);
      emitter.store(to.box(box.origin, box.extent), address);
    }
  }
  return fmt::format("{} pieces", kernel.pieces.size());
}

}  // namespace systola::npu
