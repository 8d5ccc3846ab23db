// Keeps the array busy across layers: fuses them in strips, and runs the lanes' kernels beside
// products. Each change is tried on the few kernels that it touches, and kept if it is quicker.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "compiler/npu/emit/schedule.h"
#include "compiler/npu/kernel.h"

namespace systola::npu {

// Nothing if some kernel does not fit.
using Trial = std::function<std::optional<ScheduleEstimate>(KernelList)>;

// `plain` is the estimate of the list as it is. Nothing if no change pays.
std::optional<KernelList> pipeline(const Target& target, KernelList list,
                                   const ScheduleEstimates& plain, const Trial& trial);

}  // namespace systola::npu
