// systola compare
#include "explore/compare.h"

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/exit_status.h"
#include "cli/print/report.h"
#include "cli/print/terminal.h"
#include "core/io/files.h"
#include "core/text.h"

namespace systola::cli {
namespace {

using explore::Comparison;
using explore::DeviceFigures;
using runtime::DeviceKind;

Row time_cells(const DeviceFigures& figures, bool with_speed_up) {
  const std::optional<explore::Latency>& latency = figures.latency;
  Row row{std::string(name_of(figures.device)), figures.description,
          latency ? timing_text(*latency) : "-",
          latency ? fmt::format("{:.4g}", 1000 * latency->seconds) : "-"};
  if (with_speed_up)
    row.push_back(figures.speed_up ? fmt::format("{:.3g}", *figures.speed_up) : "-");
  row.push_back(figures.cycles ? with_commas(*figures.cycles) : "-");
  row.push_back(fmt::format("{:.3g}", figures.run_seconds));
  return row;
}

Row error_cells(const explore::OutputError& error) {
  return {fmt::format("{} of {}", with_commas(error.differing_values), with_commas(error.values)),
          fmt::format("{:.3g}", error.largest), fmt::format("{:.3g}", error.relative)};
}

void print_devices(const Comparison& comparison, bool with_errors) {
  const bool with_speed_up =
      std::ranges::count(comparison.devices, DeviceKind::cpu, &DeviceFigures::device) > 0;
  Row heading{"device", "", "timing", "latency ms"};
  if (with_speed_up) heading.emplace_back("speed-up");
  heading.insert(heading.end(), {"cycles", "wall seconds"});
  if (with_errors)
    heading.insert(heading.end(), {"values that differ", "largest error", "relative error"});
  Rows rows{heading};
  for (const DeviceFigures& figures : comparison.devices) {
    const bool is_baseline = rows.size() == 1;
    Row& row = rows.emplace_back(time_cells(figures, with_speed_up));
    if (with_errors && !is_baseline)
      std::ranges::move(error_cells(figures.error), std::back_inserter(row));
  }
  for (const explore::AbsentDevice& absent : comparison.absent) {
    rows.push_back({std::string(name_of(absent.device)), "", "absent"});
  }
  print_table(rows, 3);
  for (const auto& [device, reason] : comparison.absent) {
    fmt::print("\n'{}' is absent: {}\n", name_of(device), printable(reason));
  }
}

void print_gpu_note(const Comparison& comparison) {
  const auto gpu =
      std::ranges::find_if(comparison.devices, runtime::has_gpu_times, &DeviceFigures::device);
  if (gpu != comparison.devices.end()) {
    fmt::print("\nThe latency of '{}' leaves out transfers: {}.\n", name_of(gpu->device),
               transfers_text(*gpu->gpu_times));
  } else if (std::ranges::any_of(comparison.devices, runtime::is_gpu, &DeviceFigures::device) ||
             std::ranges::count(comparison.absent, DeviceKind::gpu,
                                &explore::AbsentDevice::device) > 0) {
    fmt::print("\nNo GPU was timed. --on ptx-sim checks its kernels by simulation.\n");
  }
}

void print_agreement(const Comparison& comparison, bool quantized) {
  const auto on_npu =
      std::ranges::count_if(comparison.devices, runtime::is_npu, &DeviceFigures::device);
  const bool has_float = !quantized && on_npu < std::ssize(comparison.devices);
  if (quantized &&
      std::ranges::count(comparison.devices, DeviceKind::cpu, &DeviceFigures::device) > 0) {
    fmt::print(
        "\nThe speed-ups are over the CPU's quantised run, which can be slower than its float "
        "one.\n");
  }
  if (has_float && on_npu > 0) {
    fmt::print("\nThe NPU's errors are those of quantisation; --quantized expects none.\n");
  }
  if ((has_float ? on_npu : std::ssize(comparison.devices)) < 2) return;
  fmt::print("{}No {} differs between the {}devices.\n", has_float ? "" : "\n",
             on_npu > 0 ? "instruction" : "value", has_float ? "NPU's " : "");
}

}  // namespace

void compare(const Arguments& arguments) {
  const Comparison comparison =
      explore::compare(arguments.file, arguments.devices, arguments.options);
  if (arguments.json) write_file(*arguments.json, comparison_json(comparison));

  print_devices(comparison, !arguments.options.run.timing_only);
  for (const DeviceFigures& figures : comparison.devices) {
    if (figures.interpreted.empty()) continue;
    fmt::print("\n'{}' leaves to the host's interpreter: {}\n", name_of(figures.device),
               printable(join(figures.interpreted)));
  }
  print_gpu_note(comparison);
  if (!comparison.host.stages.empty()) {
    fmt::print("\nCycles are the NPU's only; {}.\n", printable(host_text(comparison.host)));
    if (std::ranges::any_of(comparison.devices,
                            [](const DeviceFigures& d) { return d.cycles.has_value(); })) {
      fmt::print("The simulated latency includes an estimate of the host's time.\n");
    }
  }
  for (const std::string& difference : comparison.differences) {
    fmt::print("\n{}\n", printable(difference));
  }
  if (!comparison.differences.empty()) {
    const std::string& first = comparison.differences.front();
    throw ComparisonFailure(first.substr(0, first.find('\n')));
  }
  print_agreement(comparison, arguments.options.quantized);
}

}  // namespace systola::cli
