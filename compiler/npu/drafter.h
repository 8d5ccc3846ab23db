// Makes programs of one graph under different plans and tilings, and chooses among them by their
// estimates. A tuner simulates them instead.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/decoder/entries.h"
#include "compiler/npu/compile.h"
#include "compiler/npu/emit/schedule.h"
#include "compiler/npu/tile/matrix_tiling.h"

namespace systola::npu {

// The choices that hold for a whole program.
struct Plan {
  // Of the scratchpad, for tensors that stay on chip.
  int64_t resident_sixteenths = 0;
  // In the tile of any product that has no tuned schedule.
  int64_t most_positions = 1;
  // Layers are fused in strips, and the lanes' kernels run beside products, where that pays.
  bool is_pipelined = false;

  tuning::Knobs knobs() const;
  bool operator==(const Plan&) const = default;
};

// An unchecked program.
struct Draft {
  isa::Program program;
  Plan plan;
  ScheduleEstimates estimate;
  std::string tilings;
  std::string memory_map;
  // By kernel. Copies, gathers and layers whose tile a user has chosen have none.
  std::vector<std::optional<tuning::Use>> uses;
};

// What makes a draft one more entry point of a decoder.
struct Linkage {
  const decoder::Entry* entry = nullptr;
  const isa::Program* linked = nullptr;  // its arguments, and the entry points so far
};

// Puts the code after the data. Refuses a program that is too large for DRAM.
void place_code(isa::Program& program, int64_t data_end);
// Gives its tilings to the observer and to the tuner.
void show(const Draft& draft, const CompileOptions& options);
// A fault is then the compiler's own.
void check_compiled(const isa::Program& program);

class Drafter {
 public:
  // All must outlive it. `options.tuning` is not read.
  Drafter(const graph::Graph& graph, const isa::Hardware& hardware, const CompileOptions& options,
          const Linkage& linkage = {});

  // With the guide's plan if it has one, or else the plan with the least estimate. It refuses
  // hardware that is too small, and must be called before the functions below.
  Draft best(const tuning::Guide& guide);

  // The key under which a guide holds the plan.
  const std::string& key() const { return key_; }
  // Nothing if some layer does not fit.
  std::optional<Draft> draft(const Plan& plan, const tuning::Guide& guide);
  // The same for the kernels from `first` up to `last`, as a program that is good only for timing.
  std::optional<Draft> excerpt(const Plan& plan, const tuning::Guide& guide, size_t first,
                               size_t last);

 private:
  Draft first_draft(const tuning::Guide& guide);
  Draft best_residency(Draft best, const tuning::Guide& guide);
  Draft best_plan(Draft first, const tuning::Guide& guide);
  std::optional<ScheduleEstimate> try_excerpt(KernelList list, const Plan& plan);
  std::optional<Draft> best_pipelined(const Plan& plain, const tuning::Guide& guide);
  Draft with_pipeline(Draft plain, const tuning::Guide& guide);
  const KernelList* kernels(const Plan& plan);
  // The list is the graph's, or for a trial some excerpt of it.
  Draft emit(const KernelList& list, const Plan& plan, const tuning::Guide& guide, size_t first = 0,
             size_t last = SIZE_MAX);

  const graph::Graph& graph_;
  const CompileOptions& options_;
  const Linkage linkage_;
  Target target_;
  std::string key_;
  // Before any tensor has its place on chip.
  KernelList plain_;
  std::optional<KernelList> pipelined_;
  // By `is_pipelined` and `resident_sixteenths`. Nothing for a share in which no tensor fits.
  std::map<std::pair<bool, int64_t>, std::optional<KernelList>> lists_;
  bool is_trial_ = false;
  int last_layer_ = 0;  // at which a draft that does not fit has stopped
  std::map<int64_t, MatrixTiler> tilers_;  // by `most_positions`
};

}  // namespace systola::npu
