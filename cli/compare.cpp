// systola compare
#include "explore/compare.h"

#include "cli/commands.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "core/files.h"
#include "core/text.h"

namespace systola::cli {

void compare(const Arguments& arguments) {
  const explore::Comparison comparison =
      explore::compare(arguments.file, arguments.devices, arguments.options);
  if (arguments.json) write_file(*arguments.json, comparison_json(comparison));

  std::vector<std::vector<std::string>> rows{{"device", "cycles", "host seconds",
                                              "values that differ", "largest error",
                                              "relative error"}};
  if (arguments.options.timing_only) rows.front().resize(3);
  for (const auto& [device, cycles, seconds, error] : comparison.devices) {
    const bool is_baseline = rows.size() == 1;
    rows.push_back({std::string(name_of(device)), cycles ? with_commas(*cycles) : "-",
                    fmt::format("{:.3g}", seconds)});
    if (is_baseline || arguments.options.timing_only) continue;
    rows.back().insert(
        rows.back().end(),
        {fmt::format("{} of {}", with_commas(error.differing_values), with_commas(error.values)),
         fmt::format("{:.3g}", error.largest), fmt::format("{:.3g}", error.relative)});
  }
  print_table(rows);
  if (!comparison.host.stages.empty()) {
    fmt::print("\nCycles are the NPU's only; {}.\n", printable(host_text(comparison.host)));
  }
  for (const std::string& difference : comparison.differences) {
    fmt::print("\n{}\n", printable(difference));
  }
  if (!comparison.differences.empty()) {
    const std::string& first = comparison.differences.front();
    throw ComparisonFailure(first.substr(0, first.find('\n')));
  }
  const bool has_float = comparison.devices.front().device == runtime::DeviceKind::reference &&
                         !arguments.options.quantized;
  if (has_float) {
    fmt::print("\nThe errors are those of quantisation; --quantized expects none.\n");
  }
  if (comparison.devices.size() > 2 || !has_float) {
    fmt::print("{}No instruction differs between the {}devices.\n", has_float ? "" : "\n",
               has_float ? "NPU's " : "");
  }
}

}  // namespace systola::cli
