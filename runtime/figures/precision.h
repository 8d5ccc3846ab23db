// What a quantised model's operand formats rest on, and how the reports say it.
#pragma once

#include <optional>
#include <string>

#include "compiler/precision/plan.h"
#include "isa/program/program.h"
#include "simulator/profile.h"

namespace systola::runtime {

enum class PrecisionMode : uint8_t { automatic, int8 };
// "auto" or "int8".
PrecisionMode precision_named(const std::string& name);
void check_max_error(double bound);

// Of a model that leaves some format open. Without a report, no samples chose them, and all have 8
// bits.
struct Precision {
  std::optional<precision::Report> report;
};

// One line. `option` is how the user gives samples.
std::string precision_text(const Precision& precision, std::string_view option = "--calibrate");
// If the error is above its bound.
std::optional<std::string> shortfall_text(const Precision& precision);
// Of all the layers that compute a widened node.
int64_t cycles_of(const precision::Widening& widening, const isa::Program& program,
                  const sim::Profile& profile);

}  // namespace systola::runtime
