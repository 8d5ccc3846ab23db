// The public form of a run's figures.
#pragma once

#include "runtime/api/hand_written.h"
#include "runtime/api/internals.h"
#include "runtime/run.h"

namespace systola::api {

// What is the same in every run.
v1::Figures fixed_figures(const runtime::Workload& workload, const HandWritten& kernels);
void add_run(v1::Figures& figures, const runtime::Workload& workload,
             const runtime::RunResult& inference);

}  // namespace systola::api
