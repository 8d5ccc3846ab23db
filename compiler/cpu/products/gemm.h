// The one product kernel of the CPU: register tiles that broadcast the data and stream the weights
// from packed panels. The data is read in place through any strides, so a convolution needs no copy
// of its windows.
#pragma once

#include "compiler/cpu/chooser.h"
#include "compiler/cpu/products/gemm_tiling.h"

namespace systola::cpu {

// The product's values, seen with these axes, of which there may be any number of each sort:
//   data      batch, rows, depth
//   weights   batch, depth, columns (one axis)
//   epilogue  batch, rows, columns
// The bias has the last axes of the epilogue. The data's last depth axis is padded to the group.
struct Gemm {
  loops::Product product;
  std::string kind;
  int batch_axes = 0;
  int row_axes = 1;
  // How many steps of the depth one instruction takes. Below `kByteGroup`, 8-bit data is already
  // widened and centred. At it, data and weights stay bytes, and the data has this zero point.
  int group = 1;
  int32_t data_zero_point = 0;
};

constexpr int kByteGroup = 4;

// These axes of a layout, merged where they can be.
Layout collapsed(const Layout& layout, int first, int end);
// A batch axis that repeats the weights is packed once.
Gemm with_stored_weights(Schedules& schedules, Gemm gemm);

void add_gemm(Schedules& schedules, Gemm gemm, const Chooser& chooser);
// The tiling may be that of a product with more rows.
void add_gemm(Schedules& schedules, Gemm gemm, const GemmTiling& tiling);

}  // namespace systola::cpu
