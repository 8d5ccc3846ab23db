#include "compiler/npu/emit/cutoffs.h"

#include <algorithm>

namespace systola::npu {

Cutoffs cutoffs_of(const Cutoffs& arguments, const Dims& origin) {
  Cutoffs cutoffs = arguments;
  for (size_t d = 0; d < arguments.size(); ++d) {
    if (cutoffs[d]) cutoffs[d]->origin += origin[d];
  }
  return cutoffs;
}

void add_affine(isa::Instruction& instruction, isa::AffineField field, const Cutoff& cutoff,
                int64_t scale) {
  const auto free =
      std::ranges::find(instruction.affines, isa::AffineField::none, &isa::Affine::sets);
  if (free == instruction.affines.end()) refuse("more than two of its sizes are left to run time");
  *free = {field, cutoff.argument, cutoff.origin, scale};
}

void cut_tile(isa::Instruction& instruction, const Cutoffs& cutoffs) {
  using enum isa::AffineField;
  constexpr std::array kFromLast{channels, out_width, out_height};
  for (size_t d = 0; d < cutoffs.size(); ++d) {
    const size_t from_last = cutoffs.size() - 1 - d;
    if (cutoffs[d])
      add_affine(instruction, from_last < 3 ? kFromLast[from_last] : skip, *cutoffs[d]);
  }
}

}  // namespace systola::npu
