// A MatMul or a Conv as batches of matrix products, read in place. A convolution's windows are
// never copied: each element's address follows from its row and depth.
#pragma once

#include <functional>
#include <vector>

#include "compiler/gpu/schedules.h"

namespace systola::gpu {

// The data, whose lines are the result's rows, or the weights, whose lines are its columns.
struct Operand {
  DType dtype = DType::f32;
  int64_t lines = 1;
  int32_t zero_point = 0;
  // Memory is contiguous along the depth, or else along the lines, in aligned runs of `run`.
  bool along_depth = true;
  int64_t run = 1;
  // Element `within` of a run. The coordinate along the runs counts whole runs. Outside the operand
  // it gives the zero point.
  std::function<loops::Read(loops::KernelBuilder&, const loops::Index& batch,
                            const loops::Index& line, const loops::Index& depth,
                            const loops::Index& within)>
      read;
};

struct Matrices {
  int64_t batches = 1;
  int64_t depth = 1;
  Operand data;
  Operand weights;
  // Where an element lies in the product's result.
  std::function<std::vector<loops::Index>(const loops::Index& batch, const loops::Index& row,
                                          const loops::Index& column)>
      position;
};

// With `for_tensor_cores`, constant weights are packed along the depth.
Matrices as_matrices(Schedules& schedules, const loops::Product& product, bool for_tensor_cores);

}  // namespace systola::gpu
