// Cuts a quantised graph into fused kernels. It depends on no hardware parameter.
#pragma once

#include <string>

#include "compiler/npu/kernel.h"

namespace systola::npu {

KernelList lower(const graph::Graph& graph);

}  // namespace systola::npu
