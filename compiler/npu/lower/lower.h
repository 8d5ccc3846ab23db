// Cuts a quantised graph into fused kernels. How it does so changes no bit of the results.
#pragma once

#include "compiler/decoder/entries.h"
#include "compiler/npu/kernel.h"

namespace systola::npu {

struct LowerOptions {
  // Without it every node is a kernel, and every tensor is written to DRAM.
  bool fusion = true;
  // Softmaxes and norms over more channels than this are a kernel for each of their passes.
  int64_t longest_fused_row = INT64_MAX;
  // Of a burst. The entries of a table that is read by index start at multiples of it.
  int64_t entry_alignment_bytes = 1;
  // Of a decoder: what the graph is, and whether MATRIX can read its keys as they come.
  const decoder::Entry* entry = nullptr;
  bool reads_transposed = true;
  int64_t most_kept_weights = 0;  // of each 4, for the array to skip the others
  bool keeps_state = true;        // a stream's state is the program's own, and no port
};

// Those that suit some hardware.
LowerOptions lower_options(const isa::Config& config, bool fusion = true);

KernelList lower(const graph::Graph& graph, const LowerOptions& options = {});

}  // namespace systola::npu
