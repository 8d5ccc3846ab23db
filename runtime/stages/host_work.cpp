#include "runtime/stages/host_work.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/arithmetic.h"
#include "core/text.h"

namespace systola::runtime {
namespace {

constexpr size_t kNodesNamed = 8;

int64_t stored_bytes(const isa::Binding& binding) {
  return TensorType{binding.stored_type, binding.type.shape}.size_bytes();
}

// Charges each tensor that crosses to the host's stage that made it, or that reads it.
void add_transfers(const std::vector<Stage>& stages, HostWork& work) {
  const auto add = [](int64_t& total, int64_t bytes) { total = checked_add(total, bytes); };
  std::map<std::string, HostStage*> makers;
  std::map<std::string, int64_t> npu_bytes;
  auto host = work.stages.begin();
  for (const Stage& stage : stages) {
    if (stage.on_host) {
      for (const graph::Port& port : stage.graph.inputs)
        add(host->transfers.from_npu_bytes, npu_bytes[port.name]);
      for (const graph::Port& port : stage.graph.outputs) makers[port.name] = &*host;
      ++host;
    }
    if (!stage.program) continue;
    for (const isa::Binding& port : stage.program->inputs) {
      add(work.transfers.to_npu_bytes, stored_bytes(port));
      if (HostStage* maker = makers[port.name])
        add(maker->transfers.to_npu_bytes, stored_bytes(port));
    }
    for (const isa::Binding& port : stage.program->outputs)
      add(work.transfers.from_npu_bytes, npu_bytes[port.name] = stored_bytes(port));
  }
}

HostStage describe_host_stage(const std::vector<Stage>& stages, int64_t number) {
  const graph::Graph& graph = stages[number].graph;
  HostStage host{.stage = number, .work = partition::work_of(graph)};
  if (const auto& jump = stages[number].jump) host.nodes.push_back(jump->node);
  const std::vector<bool> varies = graph::find_varying(graph);
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    if (varies[id]) std::ranges::copy(graph[id].origins, std::back_inserter(host.nodes));
  }
  host.nodes = each_once(std::move(host.nodes));
  const int64_t whole = stages[number].model_operations;
  if (whole > 0)
    host.share = static_cast<double>(host.work.operations()) / static_cast<double>(whole);
  return host;
}

}  // namespace

HostWork host_work(const std::vector<Stage>& stages) {
  HostWork work;
  for (int64_t s = 0; s < std::ssize(stages); ++s) {
    if (s > 0 && !(stages[s - 1].on_host && stages[s].on_host)) ++work.handovers;
    if (!stages[s].on_host) {
      ++work.npu_stages;
      continue;
    }
    const HostStage& host = work.stages.emplace_back(describe_host_stage(stages, s));
    std::ranges::copy(host.nodes, std::back_inserter(work.nodes));
    work.macs = checked_add(work.macs, host.work.macs);
    work.share += host.share;
  }
  work.nodes = each_once(std::move(work.nodes));
  add_transfers(stages, work);
  return work;
}

int64_t host_cycles(const HostWork& work, const isa::HostConfig& host) {
  if (work.stages.empty()) return 0;
  const auto number = [](int64_t count) { return static_cast<double>(count); };
  double cycles = number(work.handovers) * host.handover_cycles;
  for (const HostStage& stage : work.stages) {
    cycles += number(stage.work.macs) / host.macs_per_cycle +
              number(stage.work.elements) / host.elements_per_cycle +
              (number(stage.transfers.to_npu_bytes) + number(stage.transfers.from_npu_bytes)) /
                  host.bytes_per_cycle;
  }
  if (!(cycles < 0x1p61))
    refuse("the host's stages would take {:.3g} cycles, which is too many", cycles);
  return static_cast<int64_t>(std::ceil(cycles));
}

std::string host_text(const HostWork& work) {
  std::vector<std::string> names = work.nodes;
  if (names.size() > kNodesNamed) {
    names.resize(kNodesNamed);
    names.emplace_back("...");
  }
  if (work.npu_stages == 0) {
    return fmt::format("the whole model runs on the host ({}), and nothing on the NPU",
                       join(names));
  }
  return fmt::format("{} {} on the host ({}): {:.3g}% of the work", work.nodes.size(),
                     work.nodes.size() == 1 ? "node runs" : "nodes run", join(names),
                     100 * work.share);
}

}  // namespace systola::runtime
