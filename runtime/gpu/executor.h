// Runs a GPU program on a machine. Its weights are uploaded once, and it has one arena.
#pragma once

#include <mutex>

#include "runtime/device.h"
#include "runtime/gpu/machine.h"
#include "runtime/gpu/program_file.h"

namespace systola::runtime {

// Safe from any thread: calls take turns.
class GpuExecutor {
 public:
  // The machine has the program's module. The program must outlive the executor.
  GpuExecutor(const GpuProgram& program, std::unique_ptr<GpuMachine> machine);

  // With `time_kernels`, a GPU launches the kernels one by one, and not as a graph. The last
  // `kept` inputs stay as the run before has left them.
  Inference run(std::span<const Tensor> inputs, bool time_kernels = false, size_t kept = 0);
  // Copies the last inputs from the device.
  void download_inputs(std::span<Tensor> last);

 private:
  // One launch that the host computes, or the kernels between two such.
  struct Segment {
    std::vector<size_t> launches;
    std::optional<size_t> recording;
  };

  uint64_t allocate(int64_t size_bytes);
  void upload(uint64_t address, const Tensor& value);
  Tensor download(uint64_t address, const TensorType& type);
  uint64_t address_of(const loops::Address& address) const;
  void record_segments();
  void run_kernels(const Segment& segment, bool time_kernels, Inference& inference);
  void run_on_host(const loops::Launch& launch);
  void check_statuses();

  const GpuProgram& program_;
  const loops::Plan& plan_;
  std::unique_ptr<GpuMachine> machine_;
  std::vector<uint64_t> inputs_;
  std::vector<uint64_t> outputs_;
  uint64_t weights_ = 0;
  uint64_t arena_ = 0;
  uint64_t statuses_ = 0;
  TensorType statuses_type_;
  bool statuses_are_clear_ = false;
  std::vector<Segment> segments_;
  std::mutex mutex_;
};

}  // namespace systola::runtime
