#include "isa/check/argument_rules.h"

#include <set>

#include "isa/program/invocation.h"
#include "isa/semantics/semantics.h"
#include "isa/spec/literals.h"
#include "isa/spec/members.h"

namespace systola::isa {
namespace {

void check_arguments(const Program& program) {
  if (program.arguments.empty()) return;
  if (!program.hardware.has_arguments()) refuse("its ISA has no arguments");
  if (std::ssize(program.arguments) > kArgumentRegisters) {
    refuse("it has {} arguments, and there are {} registers", program.arguments.size(),
           kArgumentRegisters);
  }
  const int64_t most = program.hardware.field_max(Engine::load, "from0");
  std::set<std::string_view> names;
  for (const auto& [name, min, max] : program.arguments) {
    if (!names.insert(name).second) refuse("two arguments are called {}", excerpt(name));
    if (min < 0 || min > max || max > most) {
      refuse("the argument {} runs from {} to {}, but a register holds 0 to {}", excerpt(name), min,
             max, most);
    }
  }
}

// What a reduction leaves in the lanes must not depend on an argument.
void check_running_reduction(const Vector& vector, const Affine& affine, bool may_skip) {
  if (may_skip && vector.suspend != vector.resume) {
    refuse("it begins or ends a long reduction, so no argument may skip it");
  }
  if ((vector.suspend || vector.resume) && !vector.across_channels &&
      affine.sets == AffineField::channels) {
    refuse("it suspends or resumes its channels, so no argument may change their number");
  }
}

void move_address(const Argument& argument, const Affine& affine, std::vector<Access>& accesses) {
  if (affine.from > argument.min) {
    refuse("its address counts from {}, but {} may be {}", affine.from, excerpt(argument.name),
           argument.min);
  }
  for (Access& access : accesses) {
    if (access.space != Space::dram) continue;
    access.begin += (argument.min - affine.from) * affine.scale;
    access.end += (argument.max - affine.from) * affine.scale;
  }
}

}  // namespace

void check_interface(const Program& program) {
  check_arguments(program);
  if (program.entries.empty()) return;
  if (!program.inputs.empty() || !program.outputs.empty()) {
    refuse("it has entry points, so each input and output must belong to one");
  }
  std::set<std::string_view> names;
  for (size_t i = 0; i < program.entries.size(); ++i) {
    const std::string& name = program.entries[i].name;
    const auto [first, end] = range_of(program, i);
    if (name.empty() || !names.insert(name).second) {
      refuse("the name of the entry point {} is empty or taken", excerpt(name));
    }
    if ((i == 0 && first != 0) || first > end) {
      refuse("the entry points must hold all the instructions in order, but {} starts at {}",
             excerpt(name), first);
    }
  }
}

void cover_arguments(const Program& program, Instruction instruction,
                     std::vector<Access>& accesses) {
  const KnownSemantics& known = code_of(program.hardware.spec(instruction).semantics);
  for (const Affine& affine : instruction.affines) {
    const AffineField field = affine.sets;
    if (field == AffineField::none) continue;
    if (affine.argument >= std::ssize(program.arguments)) {
      refuse("it uses argument {}, but the program declares {}", affine.argument,
             program.arguments.size());
    }
    const Argument& argument = program.arguments[affine.argument];
    // A table's entries must stay where their timing is the same, and nibbles come in whole tiles,
    // as do sparse weights, which also come in whole groups.
    const bool cuts_weights = field == AffineField::channels || field == AffineField::depth;
    const bool is_fixed =
        awaited_by(instruction) != nullptr ||
        (cuts_weights && known.matrix != nullptr && known.matrix->sparse) ||
        (field == AffineField::dram_address && known.dma != nullptr && known.dma->dram_step) ||
        (field == AffineField::channels && known.matrix != nullptr && known.matrix->nibbles);
    if (is_fixed || (field != AffineField::skip && field_of(instruction, field) == nullptr)) {
      refuse("no argument can set its {}", name_of(field));
    }
    if (field != AffineField::skip && instruction.affines[0].sets == instruction.affines[1].sets) {
      refuse("two arguments set its {}", name_of(field));
    }
    if (field == AffineField::dram_address) move_address(argument, affine, accesses);
    if (const auto* vector = std::get_if<Vector>(&instruction.fields)) {
      check_running_reduction(*vector, affine, argument.min <= affine.from);
    }
  }
}

}  // namespace systola::isa
