#include "runtime/figures/precision.h"

#include <algorithm>
#include <cmath>

#include "core/text.h"
#include "isa/spec/literals.h"

namespace systola::runtime {

PrecisionMode precision_named(const std::string& name) {
  if (name != "auto" && name != "int8")
    refuse("the precision is auto or int8, not {}", isa::excerpt(name));
  return name == "auto" ? PrecisionMode::automatic : PrecisionMode::int8;
}

void check_max_error(double bound) {
  if (!(bound > 0) || std::isinf(bound)) {
    refuse("the largest error must be a number above 0, such as 0.03, not {}", bound);
  }
}

std::string precision_text(const Precision& precision, std::string_view option) {
  if (!precision.report)
    return fmt::format("assumes 8 bits, which may be too few: {} finds out", option);
  const precision::Report& report = *precision.report;
  const std::string error =
      fmt::format("error {:.3g} on {}, {} the bound of {:g}", report.error,
                  counted(report.samples, "calibration sample"),
                  report.is_within_bound() ? "within" : "above", report.goal.max_error);
  if (report.widened.empty()) return "8 bits; " + error;
  if (report.has_kept_formats)
    return fmt::format("{} widened as before; {}", counted(std::ssize(report.widened), "layer"),
                       error);
  int64_t extra_macs = 0;
  for (const precision::Widening& layer : report.widened) extra_macs += layer.extra_macs;
  return fmt::format("{} widened, for {} further MACs; {}; {:.3g} with none",
                     counted(std::ssize(report.widened), "layer"), with_commas(extra_macs), error,
                     report.narrow_error);
}

std::optional<std::string> shortfall_text(const Precision& precision) {
  if (!precision.report || precision.report->is_within_bound()) return std::nullopt;
  const precision::Report& report = *precision.report;
  return fmt::format(
      "the error on the calibration samples is {:.3g}, and {}", report.error,
      report.has_kept_formats
          ? fmt::format("only a new compile can widen more layers to reach {:g}",
                        report.goal.max_error)
      : report.goal.widens
          ? fmt::format("no widening reaches the bound of {:g}", report.goal.max_error)
          : fmt::format("--precision int8 widens nothing to reach {:g}", report.goal.max_error));
}

int64_t cycles_of(const precision::Widening& widening, const isa::Program& program,
                  const sim::Profile& profile) {
  int64_t cycles = 0;
  for (size_t i = 0; i < program.layers.size(); ++i) {
    if (std::ranges::count(program.layers[i].nodes, widening.node) > 0) {
      cycles += profile.layers[i].cycles;
    }
  }
  return cycles;
}

}  // namespace systola::runtime
