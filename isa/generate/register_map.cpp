#include "isa/generate/register_map.h"

#include "isa/generate/package.h"
#include "isa/generate/registers.h"

namespace systola::isa {
namespace {

std::string table(std::string_view title, std::string_view column,
                  std::span<const NamedValue> rows) {
  std::string text =
      fmt::format("\n## {}\n\n| {} | Name | Meaning |\n|---|---|---|\n", title, column);
  for (const NamedValue& row : rows) {
    text += fmt::format("| `{:#04x}` | `{}` | {} |\n", row.value, row.name, row.description);
  }
  return text;
}

}  // namespace

std::string register_map(const Hardware& hardware) {
  return fmt::format(
      R"(# The control registers

They are 32 bits wide, on the `control_*` AXI4-Lite port, and reset to 0, except that the id
registers always hold `{:#018x}`. Other offsets read as 0 and ignore writes. Every access is
answered with OKAY.

To run a program:

1. Check that the id registers hold the program's hardware id.
2. Put its image and its inputs in memory, with zeros in the rest.
3. Write `base`, `code`, `instruction_count`, any arguments and any further cores' `core_start`, and then `start` to `control`.
4. Wait for `done`, by polling `status` or by the interrupt. If `error` is set, read `fault`.
5. Write `done` to `status`, which lowers the interrupt.
{}{}{}{})",
      hardware_id(hardware), table("Registers", "Offset", kRegisters),
      table("Control bits", "Mask", kControlBits), table("Status bits", "Mask", kStatusBits),
      table("Fault codes", "Code", kFaults));
}

}  // namespace systola::isa
