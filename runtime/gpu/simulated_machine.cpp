// The launch interface on the PTX simulator.
#include <algorithm>

#include "runtime/gpu/machine.h"

namespace systola::runtime {
namespace {

class SimulatedMachine : public GpuMachine {
 public:
  explicit SimulatedMachine(const std::string& ptx) : machine_(ptx) {}

  bool is_simulated() const override { return true; }

  uint64_t allocate(int64_t size_bytes) override { return machine_.allocate(size_bytes); }

  void upload(uint64_t address, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, machine_.memory(address, std::ssize(bytes)).begin());
  }

  void download(uint64_t address, std::span<std::byte> bytes) override {
    std::ranges::copy(machine_.memory(address, std::ssize(bytes)), bytes.begin());
  }

  size_t record(std::vector<KernelCall> calls) override {
    recordings_.push_back(std::move(calls));
    return recordings_.size() - 1;
  }

  Replay replay(size_t recording, bool /*time_each_call*/) override {
    Replay replay;
    for (const auto& [symbol, blocks, threads, parameters] : recordings_[recording]) {
      replay.call_counts.push_back(machine_.launch(symbol, blocks, threads, parameters));
    }
    return replay;
  }

 private:
  sim::ptx::Machine machine_;
  std::vector<std::vector<KernelCall>> recordings_;
};

}  // namespace

std::unique_ptr<GpuMachine> open_simulated_machine(const std::string& ptx) {
  return std::make_unique<SimulatedMachine>(ptx);
}

}  // namespace systola::runtime
