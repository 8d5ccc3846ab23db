// One program of a list of kernels: their tiles, their instructions and their schedule.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/npu/compile.h"
#include "compiler/npu/emit/schedule.h"
#include "compiler/npu/rewrite/edit.h"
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
  static std::optional<Plan> with(const tuning::Knobs& knobs);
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
  // By kernel, and null for all but products.
  std::vector<Shortlist*> shortlists;
};

// Puts the code after the data. Refuses a program that is too large for DRAM.
void place_code(isa::Program& program, int64_t data_end);
// Gives its tilings to the observer and to the tuner.
void show(const Draft& draft, const CompileOptions& options);
// A fault is then the compiler's own.
void check_compiled(const isa::Program& program);

// Remembers its tilings from one draft to the next.
class DraftWriter {
 public:
  // `linked` has a decoder's arguments and its entry points so far. All must outlive it.
  DraftWriter(const Target& target, const CompileOptions& options, const isa::Program* linked)
      : target_(target), options_(options), linked_(linked) {}

  // Refuses a layer that does not fit, or throws RowTooLong.
  Draft write(const KernelList& list, const Plan& plan, const tuning::Guide& guide);
  // Of some kernels, and good only for timing. Nothing if one does not fit.
  std::optional<Draft> excerpt(const KernelList& list, const Plan& plan, const tuning::Guide& guide,
                               KernelRange range);
  std::optional<Draft> write_if_it_fits(const KernelList& list, const Plan& plan,
                                        const tuning::Guide& guide);

  // At which a draft that did not fit has stopped.
  int last_layer() const { return last_layer_; }

 private:
  Draft emit(const KernelList& list, const Plan& plan, const tuning::Guide& guide,
             std::optional<KernelRange> excerpt);
  std::optional<Draft> emit_if_it_fits(const KernelList& list, const Plan& plan,
                                       const tuning::Guide& guide,
                                       std::optional<KernelRange> excerpt);

  const Target& target_;
  const CompileOptions& options_;
  const isa::Program* linked_;
  std::map<int64_t, MatrixTiler> tilers_;  // by `most_positions`
  int last_layer_ = 0;
};

}  // namespace systola::npu
