// JSON that `systola` and the GPU's launcher both write. Scripts rely on its keys.
#pragma once

#include <nlohmann/json.hpp>

#include "compiler/loops/plan.h"
#include "core/io/json_text.h"
#include "runtime/figures/timings.h"

namespace systola::runtime {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;

inline Json launch_json(const loops::Launch& launch) {
  return {{"name", launch.name},
          {"kind", launch.kind},
          {"macs", launch.model_macs},
          {"executed_macs", launch.executed_macs},
          {"bytes", launch.bytes}};
}

inline void add_gpu_times(Json& json, const GpuTimes& times) {
  json["gpu_seconds"] = times.kernel_seconds;
  json["host_ops_seconds"] = times.host_seconds;
  json["upload_seconds"] = times.upload_seconds;
  json["download_seconds"] = times.download_seconds;
}

class Workload;
struct RunResult;
// What `--json` says of any run. Defined in run_json.cpp.
Json run_json(const Workload& workload, const RunResult& result);

struct Precision;
struct WeightLoss;
void add_precision(Json& json, const Precision& precision);
void add_weight_loss(Json& json, const WeightLoss& loss);

struct Training;
Json training_json(const Training& training);

struct OpenDecoder;
struct Generation;
struct Options;
// And of a generation. Defined in generation_json.cpp.
Json generation_json(const OpenDecoder& open, const Generation& generation, const Options& options);

}  // namespace systola::runtime
