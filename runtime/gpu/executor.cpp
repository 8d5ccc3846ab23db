#include "runtime/gpu/executor.h"

#include <algorithm>
#include <utility>

#include "compiler/graph/interpreter.h"
#include "runtime/figures/stopwatch.h"

namespace systola::runtime {

using loops::Region;

GpuExecutor::GpuExecutor(const GpuProgram& program, std::unique_ptr<GpuMachine> machine)
    : program_(program),
      plan_(program.code.plan),
      machine_(std::move(machine)),
      weights_(allocate(plan_.weights.size_bytes())),
      arena_(allocate(plan_.arena_bytes)),
      statuses_(allocate(std::ssize(plan_.launches) * gpu::kStatusBytes)),
      statuses_type_{DType::i64, {std::ssize(plan_.launches), 2}} {
  for (const auto& port : plan_.inputs) inputs_.push_back(allocate(port.type.size_bytes()));
  for (const auto& port : plan_.outputs) outputs_.push_back(allocate(port.type.size_bytes()));
  upload(weights_, plan_.weights);
  record_segments();
}

uint64_t GpuExecutor::allocate(int64_t size_bytes) {
  return machine_->allocate(std::max<int64_t>(size_bytes, 1));
}

void GpuExecutor::upload(uint64_t address, const Tensor& value) {
  const auto size = static_cast<size_t>(value.size_bytes());
  if (size > 0) machine_->upload(address, {value.data(), size});
}

Tensor GpuExecutor::download(uint64_t address, const TensorType& type) {
  Tensor value = Tensor::uninitialized(type.dtype, type.shape);
  const auto size = static_cast<size_t>(value.size_bytes());
  if (size > 0) machine_->download(address, {value.data(), size});
  return value;
}

uint64_t GpuExecutor::address_of(const loops::Address& address) const {
  const auto& [region, port, offset_bytes] = address;
  return offset_bytes + (region == Region::input     ? inputs_[port]
                         : region == Region::output  ? outputs_[port]
                         : region == Region::weights ? weights_
                                                     : arena_);
}

void GpuExecutor::record_segments() {
  std::vector<size_t> launches;
  std::vector<KernelCall> calls;
  const auto end_segment = [&] {
    if (calls.empty()) return;
    segments_.push_back({std::exchange(launches, {}), machine_->record(std::exchange(calls, {}))});
  };
  for (size_t i = 0; i < plan_.launches.size(); ++i) {
    const loops::Launch& launch = plan_.launches[i];
    if (launch.external) {
      end_segment();
      segments_.push_back({{i}});
    } else if (launch.tasks > 0) {
      launches.push_back(i);
      KernelCall& call =
          calls.emplace_back(KernelCall{launch.symbol, launch.tasks, program_.code.threads[i]});
      for (const auto& argument : launch.arguments) call.parameters.push_back(address_of(argument));
      call.parameters.push_back(statuses_ + i * gpu::kStatusBytes);
    }
  }
  end_segment();
}

void GpuExecutor::check_statuses() {
  const Tensor statuses = download(statuses_, statuses_type_);
  const auto words = statuses.values<int64_t>();
  for (size_t i = 0; i < plan_.launches.size(); ++i) {
    const loops::Launch& launch = plan_.launches[i];
    if (words[2 * i] != 0) refuse("{}", launch.fault_text(words[2 * i + 1]));
  }
}

void GpuExecutor::run_kernels(const Segment& segment, bool time_kernels, Inference& inference) {
  const Replay replay = machine_->replay(*segment.recording, time_kernels);
  if (inference.gpu_times) inference.gpu_times->kernel_seconds += replay.seconds;
  for (size_t i = 0; i < replay.call_seconds.size(); ++i) {
    inference.launch_seconds[segment.launches[i]] = replay.call_seconds[i];
  }
  for (size_t i = 0; i < replay.call_counts.size(); ++i) {
    inference.launch_counts[segment.launches[i]] = replay.call_counts[i];
  }
  const Stopwatch stopwatch;
  check_statuses();
  if (inference.gpu_times) inference.gpu_times->download_seconds += stopwatch.seconds();
}

void GpuExecutor::run_on_host(const loops::Launch& launch) {
  std::vector<Tensor> operands;
  for (const TensorType& type : launch.external->operands) {
    operands.push_back(download(address_of(launch.arguments[operands.size()]), type));
  }
  upload(address_of(launch.arguments.back()), graph::evaluate(launch.external->node, operands));
}

void GpuExecutor::download_inputs(std::span<Tensor> last) {
  const std::lock_guard lock(mutex_);
  const auto addresses = std::span(inputs_).last(last.size());
  for (size_t i = 0; i < last.size(); ++i) last[i] = download(addresses[i], last[i].type());
}

Inference GpuExecutor::run(std::span<const Tensor> inputs, bool time_kernels, size_t kept) {
  check_inputs(plan_, inputs);
  check_ranges(program_.arithmetic, plan_, inputs);
  const std::lock_guard lock(mutex_);
  if (!std::exchange(statuses_are_clear_, false)) {
    upload(statuses_, Tensor(statuses_type_.dtype, statuses_type_.shape));
  }
  Inference inference;
  if (machine_->is_simulated()) {
    inference.launch_counts.resize(plan_.launches.size());
  } else {
    inference.gpu_times.emplace();
    if (time_kernels) inference.launch_seconds.resize(plan_.launches.size());
  }
  const auto timed = [&](double GpuTimes::* part, const auto& work) {
    const Stopwatch stopwatch;
    work();
    const double seconds = stopwatch.seconds();
    if (inference.gpu_times) (*inference.gpu_times).*part += seconds;
    return seconds;
  };
  timed(&GpuTimes::upload_seconds, [&] {
    for (size_t i = 0; i + kept < inputs.size(); ++i) upload(inputs_[i], inputs[i]);
  });
  for (const Segment& segment : segments_) {
    if (segment.recording) {
      run_kernels(segment, time_kernels, inference);
      continue;
    }
    const size_t i = segment.launches.front();
    const double seconds = timed(&GpuTimes::host_seconds, [&] { run_on_host(plan_.launches[i]); });
    if (!inference.launch_seconds.empty()) inference.launch_seconds[i] = seconds;
  }
  timed(&GpuTimes::download_seconds, [&] {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      inference.outputs.push_back(download(outputs_[i], plan_.outputs[i].type));
    }
  });
  statuses_are_clear_ = true;
  return inference;
}

}  // namespace systola::runtime
