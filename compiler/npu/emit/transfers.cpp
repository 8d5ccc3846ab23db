#include "compiler/npu/emit/transfers.h"

namespace systola::npu {
namespace {

using isa::AffineField;

struct TransferAxis {
  int64_t size = 1;
  int64_t off_chip = 1;
  int64_t on_chip = 1;
  std::optional<Cutoff> cutoff;
  int64_t scale = 1;  // its steps for each position of the cutoff's axis

  bool is_run() const { return off_chip == 1 && on_chip == 1; }
};

// Innermost first, and as few as can be. An axis that is cut short joins no outer one, and no inner
// one but the run. Those of one position can only skip the transfer.
std::vector<TransferAxis> joined_axes(const Target& target, const Transfer& transfer,
                                      std::vector<Cutoff>& skips) {
  std::vector<TransferAxis> axes;
  for (size_t d = transfer.off_chip.shape.size(); d-- > 0;) {
    TransferAxis axis{transfer.off_chip.shape[d], transfer.off_chip.strides[d],
                      transfer.on_chip.strides[d]};
    if (!transfer.cutoffs.empty() && axis.off_chip != 0) axis.cutoff = transfer.cutoffs[d];
    if (axis.size == 1) {
      if (axis.cutoff) skips.push_back(*axis.cutoff);
      continue;
    }
    TransferAxis* inner = axes.empty() ? nullptr : &axes.back();
    const bool joins =
        inner != nullptr && !inner->cutoff && axis.off_chip == inner->off_chip * inner->size &&
        axis.on_chip == inner->on_chip * inner->size &&
        (!axis.cutoff || (axes.size() == 1 && inner->is_run() &&
                          inner->size * transfer.element_bytes <= target.limits.argument_scale));
    if (!joins) {
      axes.push_back(axis);
      continue;
    }
    *inner = {inner->size * axis.size, inner->off_chip, inner->on_chip, axis.cutoff, inner->size};
  }
  return axes;
}

}  // namespace

std::vector<isa::Instruction> instructions_for(const Target& target, const Transfer& transfer) {
  constexpr std::array kCounts{AffineField::count0, AffineField::count1, AffineField::count2};
  const int64_t element_bytes = transfer.element_bytes;
  std::vector<Cutoff> skips;
  std::vector<TransferAxis> axes = joined_axes(target, transfer, skips);
  TransferAxis run;
  if (!axes.empty() && axes.front().is_run()) {
    run = axes.front();
    axes.erase(axes.begin());
  }
  Dims shape;
  Dims most;
  for (size_t i = axes.size(); i-- > 0;) {
    shape.push_back(axes[i].size);
    most.push_back(i < kCounts.size() ? target.limits.count : 1);
  }

  std::vector<isa::Instruction> all;
  for (const Box& part : cut(box_of(shape), most)) {
    isa::Dma dma{.dram_address = transfer.dram_address + transfer.off_chip.offset * element_bytes,
                 .scratchpad_address = transfer.scratchpad_address,
                 .run_bytes = run.size * element_bytes};
    isa::Instruction cuts;
    if (run.cutoff)
      add_affine(cuts, AffineField::run_bytes, *run.cutoff, run.scale * element_bytes);
    for (const Cutoff& cutoff : skips) add_affine(cuts, AffineField::skip, cutoff);
    for (size_t i = 0; i < axes.size(); ++i) {
      const auto& [size, off_chip, on_chip, cutoff, scale] = axes[i];
      const int64_t origin = part.origin[axes.size() - 1 - i];
      dma.dram_address += origin * off_chip * element_bytes;
      dma.scratchpad_address += origin * on_chip * element_bytes;
      const bool is_loop = i < kCounts.size();
      if (is_loop) {
        dma.loops[i] = {part.extent[axes.size() - 1 - i], off_chip * element_bytes,
                        on_chip * element_bytes};
      }
      if (!cutoff) continue;
      Cutoff own = *cutoff;
      own.origin += origin;
      add_affine(cuts, is_loop ? kCounts[i] : AffineField::skip, own);
    }
    all.push_back(target.select(transfer.direction, dma));
    all.back().affines = cuts.affines;
  }
  return all;
}

}  // namespace systola::npu
