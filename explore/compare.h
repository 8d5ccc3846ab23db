// Runs one model or program on several devices, and finds where they first differ.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "runtime/workload.h"

namespace systola::explore {

// Over all outputs and samples, against the comparison's baseline.
struct OutputError {
  int64_t values = 0;
  int64_t differing_values = 0;  // in any bit
  double largest = 0;
  double relative = 0;  // the error's length, over that of the baseline's outputs
};

struct DeviceFigures {
  runtime::DeviceKind device;
  std::optional<int64_t> cycles;
  double run_seconds = 0;  // the mean for one inference
  OutputError error;
};

struct Comparison {
  std::vector<DeviceFigures> devices;  // the baseline first: the reference, if it takes part
  // Each describes two devices that should agree exactly and do not. The model's own arithmetic is
  // not expected to agree with the quantised arithmetic of the NPU.
  std::vector<std::string> differences;
  runtime::HostWork host;  // which no device's cycles count
};

// With no devices named, SystemC is compared with the reference or, for a program, the functional
// model. `options.device` is not used.
Comparison compare(const std::filesystem::path& file, std::vector<runtime::DeviceKind> devices,
                   const runtime::Options& options);

}  // namespace systola::explore
