// How a constant's bytes in DRAM follow from a named tensor of the quantised model. With it, other
// values of that tensor can be packed without compiling again.
#pragma once

#include <string>
#include <vector>

#include "core/tensor.h"

namespace systola::isa {

// Between two layouts of one shape, in elements.
struct PackingCopy {
  Layout from;
  Layout to;
  bool to_high_nibble = false;  // of bytes, beside the low one that is there

  bool operator==(const PackingCopy&) const = default;
};

// Makes a tensor of the same element type: all `fill`, and then the copies in turn.
struct PackingStep {
  Dims shape;
  int32_t fill = 0;
  std::vector<PackingCopy> copies;
  // If not 0, it has no copies, and makes lines of `matmul_sparse` from bytes of
  // [...][depth][cols]: it keeps so many of each 4 of depth, and the others must equal `fill`.
  int32_t kept = 0;

  bool operator==(const PackingStep&) const = default;
};

struct Recipe {
  std::string source;
  TensorType source_type;
  std::vector<PackingStep> steps;  // each takes the result of the one before

  bool operator==(const Recipe&) const = default;
};

// The step that makes such lines from a tensor of this shape.
PackingStep sparse_step(Dims shape, int32_t zero, int32_t kept);

LazyTensor packed(const LazyTensor& source, const PackingStep& step);
// Refuses a recipe that leaves its tensors, or gives another type than `result`.
void check_recipe(const Recipe& recipe, const TensorType& result);

}  // namespace systola::isa
