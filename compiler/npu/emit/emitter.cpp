#include "compiler/npu/emit/emitter.h"
#include "compiler/npu/emit/transfers.h"

#include <algorithm>
#include <utility>

#include "compiler/npu/lower/nest.h"
#include "core/arithmetic.h"
#include "core/text.h"

namespace systola::npu {
namespace {

// Far above any real network, and below what would exhaust the host's memory.
constexpr int64_t kMostInstructions = 8'000'000;

}  // namespace

Emitter::Emitter(const Target& target, std::vector<Buffer> buffers, const isa::Program* linked)
    : target(target),
      dram(target.config, std::move(buffers), linked),
      cores_(target.config.cores, {Scratchpad(target.config)}) {}

void Emitter::begin(const Kernel& kernel) {
  core_ = static_cast<uint8_t>(kernel.core);
  scratchpad().reserve(kernel.reserved_banks);
  skip_argument_ = kernel.skip_argument;
  is_beside_products_ = kernel.workspace.has_value();
  if (!kernel.workspace) return;
  const Buffer& workspace = dram.buffer(*kernel.workspace);
  scratchpad().confine(workspace.chip_address.value(), workspace.lifetime.size_bytes);
}

void Emitter::allocate(std::vector<RingRequest> rings) {
  if (banks_needed(target.config, rings) > scratchpad().free_banks())
    refuse_too_small(target.config, rings);
  scratchpad().allocate(std::move(rings));
}

void Emitter::expect(double count) const {
  if (static_cast<double>(instructions.size()) + count > kMostInstructions) {
    refuse(
        "the program would pass the limit of {} instructions; larger on-chip memories need fewer",
        with_commas(kMostInstructions));
  }
}

void Emitter::emit(const isa::Instruction& instruction) {
  expect(1);
  instructions.push_back(instruction);
  instructions.back().core = core_;
  // The ends of a long reduction may not be skipped, and take no time.
  const auto* vector = std::get_if<isa::Vector>(&instruction.fields);
  if (skip_argument_ && (vector == nullptr || vector->suspend == vector->resume)) {
    add_affine(instructions.back(), isa::AffineField::skip, {*skip_argument_});
  }
}

void Emitter::load(const Operand& box, int64_t address, const Cutoffs& cutoffs,
                   int64_t alignment_bytes) {
  for (const isa::Instruction& one :
       transfer(isa::Engine::load, box, address, cutoffs, alignment_bytes)) {
    emit(one);
  }
}

int64_t Emitter::make_room(int ring, const Operand& box) {
  return box.chip_address ? box.address() : scratchpad().acquire(ring).address;
}

void Emitter::store(const Operand& box, int64_t address, const Cutoffs& cutoffs,
                    const std::optional<CopyKernel::Shift>& shift) {
  if (box.chip_address) return;
  if (shift && shift->step_bytes > target.limits.argument_scale) {
    refuse("a position of its cache takes {} bytes, and the most is {}", shift->step_bytes,
           target.limits.argument_scale);
  }
  for (isa::Instruction& one : transfer(isa::Engine::store, box, address, cutoffs)) {
    if (shift)
      add_affine(one, isa::AffineField::dram_address, {shift->argument}, shift->step_bytes);
    emit(one);
  }
}

int64_t Emitter::fetch(int ring, const Operand& box, const Cutoffs& cutoffs,
                       int64_t alignment_bytes) {
  if (box.chip_address) return box.address();
  const Scratchpad::Slot slot = scratchpad().acquire(ring, box.layout);
  if (slot.is_new) load(box, slot.address, cutoffs, alignment_bytes);
  return slot.address;
}

void Emitter::gather(const Operand& table, int64_t index_address, int64_t count, int64_t address) {
  const int64_t element_bytes = size_bytes(table.type);
  isa::Dma dma{.dram_address = dram.address(table.buffer) + table.layout.offset * element_bytes,
               .scratchpad_address = address,
               .run_bytes = table.layout.shape[1] * element_bytes,
               .index_address = index_address,
               .index_limit = table.layout.shape[0]};
  dma.loops.back() = {count, table.layout.strides[0] * element_bytes, dma.run_bytes};
  emit(target.select(isa::Engine::load, dma));
}

int64_t Emitter::next_accumulator_banks(int64_t count) {
  int64_t& bank = cores_[core_].accumulator_bank;
  if (bank + count > target.config.accumulator_banks) bank = 0;
  return std::exchange(bank, bank + count) * target.config.accumulator_bank_rows;
}

std::vector<isa::Instruction> Emitter::transfer(isa::Engine direction, const Operand& box,
                                                int64_t address, const Cutoffs& cutoffs,
                                                int64_t alignment_bytes) {
  const int64_t element_bytes = size_bytes(box.type);
  Dims room = box.layout.shape;
  if (alignment_bytes > element_bytes) {
    room.back() = round_up(room.back(), alignment_bytes / element_bytes);
  }
  return instructions_for(target, {direction,
                                   element_bytes,
                                   dram.address(box.buffer),
                                   box.layout,
                                   address,
                                   {box.layout.shape, dense_strides(room)},
                                   cutoffs});
}

void refuse_too_small(const isa::Config& config, std::span<const RingRequest> rings) {
  refuse(
      "even its smallest tiles need {} scratchpad banks of {} bytes, and there are {}; raise "
      "scratchpad.kib or scratchpad.banks",
      banks_needed(config, rings), config.bank_bytes, config.scratchpad_banks);
}

}  // namespace systola::npu
