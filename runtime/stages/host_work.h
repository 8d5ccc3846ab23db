// What the reports say of the stages that run on the host.
#pragma once

#include <string>
#include <vector>

#include "compiler/partition/partition.h"
#include "runtime/stages/stages.h"

namespace systola::runtime {

struct Transfers {
  int64_t to_npu_bytes = 0;
  int64_t from_npu_bytes = 0;
};

struct HostStage {
  int64_t stage = 0;               // among all the stages
  std::vector<std::string> nodes;  // of the ONNX model
  partition::Work work;
  double share = 0;     // of the model's MACs and elements together
  Transfers transfers;  // of its own outputs and inputs
};

// Transfers count tensors as the NPU stores them, and so are known only for compiled stages.
struct HostWork {
  std::vector<HostStage> stages;
  std::vector<std::string> nodes;
  int64_t macs = 0;
  double share = 0;
  int64_t npu_stages = 0;
  int64_t handovers = 0;
  Transfers transfers;  // all that the driver writes and reads, the model's own ports included
};
HostWork host_work(const std::vector<Stage>& stages);
// An estimate, at the NPU's clock, of the host's stages and of every hand-over between two stages.
int64_t host_cycles(const HostWork& work, const isa::HostConfig& host);
// "2 nodes run on the host (a, b): 1.5% of the work"
std::string host_text(const HostWork& work);

}  // namespace systola::runtime
