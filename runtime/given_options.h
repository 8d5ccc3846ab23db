// Options as the command line and the API take them, in any combination, and how they become
// those of a workload. Each target takes its own, and one that is left over is refused, since
// ignoring it would mislead.
#pragma once

#include <span>

#include "runtime/options.h"

namespace systola::runtime {

// The fields are the command line's options of the same names.
struct GivenOptions : Messages {
  DeviceKind device = DeviceKind::systemc;
  InputOptions inputs;
  ImportOptions import;
  HardwareOptions hardware;
  Quantization quantization;
  RunOptions run;
  std::map<std::string, npu::TileChoice> tiles;
  std::optional<std::filesystem::path> tuning;
  std::optional<std::filesystem::path> emit;
  std::optional<std::filesystem::path> export_c;
  std::optional<std::string> triple;
  std::optional<std::string> cpu;
  std::optional<std::string> gpu_arch;
  std::optional<int> threads;
  bool float16 = false;
  bool no_fusion = false;
  bool assume_sparse = false;
  bool quantized = false;
  bool summaries = false;
  bool compile_only = false;
  KernelHooks hooks;
  std::shared_ptr<const Kept> kept;
};

// A compiled program, which has settled the compiler's options.
struct GivenProgram {
  std::string name;
  DeviceKind device = DeviceKind::systemc;
};

// For `given.device`.
Options resolve(const GivenOptions& given, const std::optional<GivenProgram>& program = {});
// For devices that run side by side. An option need suit only one of them.
std::vector<Options> resolve(const GivenOptions& given, std::span<const DeviceKind> devices,
                             const std::optional<GivenProgram>& program);

// From the three or four sizes of `--tile LAYER=...`.
npu::TileChoice tile_choice(const std::string& layer, const Dims& sizes);

}  // namespace systola::runtime
