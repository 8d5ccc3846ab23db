#include "compiler/quantize/plan/format.h"

namespace systola::quantize {

std::string OperandFormat::text() const {
  if (*this == kFloat) return "float32";
  return fmt::format("{} bits{}", bits,
                     is_by_row()                ? " by row"
                     : scales == Scales::column ? " by column"
                                                : "");
}

}  // namespace systola::quantize
