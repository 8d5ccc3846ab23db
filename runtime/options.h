// What a workload is asked to do. Each target holds only what makes sense for it.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/loops/plan.h"
#include "compiler/npu/compile.h"
#include "isa/program/invocation.h"
#include "runtime/device.h"
#include "runtime/figures/precision.h"
#include "runtime/inputs/samples.h"
#include "runtime/stage_writer.h"
#include "runtime/update/origin.h"

namespace systola::runtime {

constexpr const char* kDefaultConfig = "edge16";

using CalibrationSource = std::function<std::vector<Sample>(const std::vector<InputSpec>&)>;

struct Messages {
  Notify notify = [](const std::string&) {};
  sim::Announce announce;
  Progress progress;
};

struct InputOptions {
  std::vector<std::string> files;
  std::vector<GivenTensor> tensors;  // from a caller in the same process
  ImageOptions image;
};

struct Quantization {
  std::optional<std::filesystem::path> calibrate;
  CalibrationSource calibration;  // from a caller in the same process
  std::optional<PrecisionMode> precision;
  std::optional<double> max_error;
  bool no_host = false;

  bool has_calibration() const { return calibrate || calibration; }
};

// Of the CPU and the GPU.
enum class FloatWeights : uint8_t { float32, float16 };
using KernelArithmetic = std::variant<FloatWeights, Quantization>;

struct HardwareOptions {
  std::optional<std::string> config;
  std::vector<std::string> settings;
};

// Of the devices that count cycles.
struct RunOptions {
  bool timing_only = false;
  std::optional<std::string> technology;
  std::optional<std::filesystem::path> waves;
  isa::Invocation invocation;  // of a program that has entry points or arguments
};

struct ReferenceTarget {
  std::optional<Quantization> quantization;
};

struct NpuTarget {
  DeviceKind device = DeviceKind::systemc;
  HardwareOptions hardware;
  Quantization quantization;
  std::map<std::string, npu::TileChoice> tiles;
  bool no_fusion = false;
  std::optional<std::filesystem::path> tuning;
  RunOptions run;
  bool assume_sparse = false;
};

// Those of `cpu::CompileOptions` and `ExecutorOptions`, for hand-written kernels.
struct KernelHooks {
  std::function<bool(const loops::External&)> is_external;
  std::function<void(const loops::External&, std::span<void* const>)> external;
};

struct CpuTarget {
  KernelArithmetic arithmetic;
  std::optional<std::string> triple;
  std::optional<std::string> cpu;
  std::optional<int> threads;
  bool one_object = false;  // for a C program
  std::optional<std::filesystem::path> tuning;
  tuning::Guide guide;  // without `tuning`
  KernelHooks hooks;
};

struct GpuTarget {
  DeviceKind device = DeviceKind::gpu;
  KernelArithmetic arithmetic;
  std::optional<std::string> arch;
  bool no_host = false;
};

struct Kept;

struct Options : Messages {
  InputOptions inputs;
  ImportOptions import;
  std::variant<NpuTarget, CpuTarget, GpuTarget, ReferenceTarget> target;
  bool compile_only = false;  // no device is opened, so the GPU may be absent
  bool summaries = false;     // keep the quantiser's choices
  StageWriter writer{std::nullopt};
  std::shared_ptr<const Kept> kept;  // of an earlier compile, which then only takes new weights

  DeviceKind device() const;
  // Null for any other target.
  const NpuTarget* npu() const { return std::get_if<NpuTarget>(&target); }
  // Null if it computes in float.
  const Quantization* quantization() const;
  bool timing_only() const { return npu() != nullptr && npu()->run.timing_only; }
  bool has_calibration() const {
    return quantization() != nullptr && quantization()->has_calibration();
  }
  bool needs_weights() const { return !timing_only() || has_calibration(); }
};

inline bool is_float16(const KernelArithmetic& arithmetic) {
  const auto* weights = std::get_if<FloatWeights>(&arithmetic);
  return weights != nullptr && *weights == FloatWeights::float16;
}

// Nothing where the samples' error would say nothing of the model's, and no bound is asked for.
std::optional<precision::Goal> goal_for(const Quantization& quantization, bool is_measurable);

// Gives its notices.
isa::Hardware load_hardware(const HardwareOptions& options, const Notify& notify);

}  // namespace systola::runtime
