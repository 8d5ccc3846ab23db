// Copies within DRAM: LOAD gathers a box into the scratchpad, and STORE scatters it.
#include <algorithm>

#include "compiler/npu/emit/emit_kernels.h"
#include "core/arithmetic.h"

namespace systola::npu {
namespace {

constexpr int64_t kSlots = 4;
constexpr int64_t kBurstsPerSlot = 32;

int64_t slot_size_bytes(const isa::Config& config) {
  return std::min(config.bank_bytes / kSlots, config.burst_bytes * kBurstsPerSlot);
}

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
  const int64_t slot_bytes = slot_size_bytes(emitter.target.config);
  emitter.allocate({{Pool::result, slot_bytes, kSlots, true}});
  for (auto [from, to, arguments] : kernel.pieces) {
    std::vector<Layout> both{from.layout, to.layout};
    if (arguments.empty()) collapse_axes(both);
    from.layout = both[0];
    to.layout = both[1];
    const Dims& shape = to.layout.shape;
    const Dims tile = largest_box(shape, slot_bytes / size_bytes(to.type));
    emitter.expect(2 * count_boxes(shape, tile));
    for (const Box& box : cut(box_of(shape), tile)) {
      const int64_t address = emitter.scratchpad().acquire(0).address;
      const Cutoffs cutoffs = cutoffs_of(arguments, box.origin);
      emitter.load(from.box(box.origin, box.extent), address, cutoffs);
      emitter.store(to.box(box.origin, box.extent), address, cutoffs, kernel.shift);
    }
  }
  return fmt::format("{} pieces", kernel.pieces.size());
}

std::string emit_gather(Emitter& emitter, const GatherKernel& kernel) {
  const int64_t slot_bytes = std::max<int64_t>(4, slot_size_bytes(emitter.target.config));
  emitter.allocate({{Pool::result, slot_bytes, kSlots, true}, {Pool::side, slot_bytes, 2}});
  const Dims& index_shape = kernel.indices.layout.shape;
  const Dims entry_shape(kernel.result.layout.shape.begin() + std::ssize(index_shape),
                         kernel.result.layout.shape.end());
  const int64_t slot_elements = slot_bytes / size_bytes(kernel.table.type);
  const Dims part_shape = largest_box(entry_shape, slot_elements);
  const int64_t most = std::min(
      {slot_elements / element_count(part_shape), slot_bytes / 4, emitter.target.limits.count});
  const int64_t gathers = ceil_div(element_count(index_shape), most);  // of each part
  emitter.expect(2 * static_cast<double>(gathers) * count_boxes(entry_shape, part_shape));
  // The indices of as many tiles as a slot holds are loaded together, since a gather waits for
  // them.
  for (const Box& batch : cut(box_of(index_shape), largest_box(index_shape, slot_bytes / 4))) {
    const int64_t batch_address = emitter.fetch(1, kernel.indices.box(batch.origin, batch.extent));
    int64_t done = 0;
    for (const Box& picks : cut(batch, largest_box(batch.extent, most))) {
      const int64_t count = element_count(picks.extent);
      for (const Box& part : cut(box_of(entry_shape), part_shape)) {
        const int64_t address = emitter.scratchpad().acquire(0).address;
        emitter.gather(kernel.table.box({0, Layout::dense(entry_shape).position(part.origin)},
                                        {kernel.table.layout.shape[0], element_count(part.extent)}),
                       batch_address + 4 * done, count, address);
        Box box = picks;
        box.origin.insert(box.origin.end(), part.origin.begin(), part.origin.end());
        box.extent.insert(box.extent.end(), part.extent.begin(), part.extent.end());
        emitter.store(kernel.result.box(box.origin, box.extent), address);
      }
      done += count;
    }
  }
  return fmt::format("{} entries of {}", element_count(index_shape), shape_text(entry_shape));
}

}  // namespace systola::npu
