// Makes programs of one graph under different plans and tilings, and chooses among them by their
// estimates. A tuner simulates them instead.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/decoder/entries.h"
#include "compiler/npu/draft.h"

namespace systola::npu {

// What makes a draft one more entry point of a decoder.
struct Linkage {
  const decoder::Entry* entry = nullptr;
  const isa::Program* linked = nullptr;  // its arguments, and the entry points so far
};

class Drafter {
 public:
  // All must outlive it. `options.tuning` is not read.
  Drafter(const graph::Graph& graph, const isa::Hardware& hardware, const CompileOptions& options,
          const Linkage& linkage = {}, std::optional<int64_t> cores = {});
  Drafter(const Drafter&) = delete;
  Drafter& operator=(const Drafter&) = delete;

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
  Draft refined(Draft best, const tuning::Guide& guide);
  const KernelList* kernels(const Plan& plan);

  const graph::Graph& graph_;
  const CompileOptions& options_;
  const Linkage linkage_;
  Target target_;
  DraftWriter writer_;
  std::string key_;
  // Before any tensor has its place on chip.
  KernelList plain_;
  std::optional<KernelList> pipelined_;
  // By `is_pipelined` and `resident_sixteenths`. Nothing for a share in which no tensor fits.
  std::map<std::pair<bool, int64_t>, std::optional<KernelList>> lists_;
};

struct BestDraft {
  std::unique_ptr<Drafter> drafter;
  Draft draft;
};

// On as many of the cores as pay: short layers lose more to hand-overs than they gain.
BestDraft best_draft(const graph::Graph& graph, const isa::Hardware& hardware,
                     const CompileOptions& options, const tuning::Guide& guide);

}  // namespace systola::npu
