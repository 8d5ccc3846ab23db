#include "isa/spec/members.h"

#include <type_traits>

#include "core/scalar/lanes.h"

namespace systola::isa {
namespace {

constexpr std::array<std::string_view, 5> kSourceNames = {"immediate", "first", "second", "channel",
                                                          "row"};

constexpr std::array<std::string_view, 11> kAffineFieldNames = {
    "none",   "skip",       "dram_address", "run_bytes", "count0",  "count1",
    "count2", "out_height", "out_width",    "depth",     "channels"};

// In pieces, so that walking the members builds no string.
struct Name {
  std::string_view text;
  std::string_view group;
  int copy = -1;

  std::string joined() const {
    return fmt::format("{}{}{}{}", group, group.empty() ? "" : ".", text,
                       copy < 0 ? "" : std::to_string(copy));
  }
};

// The walkers call `f(name, member, domain)`, on a const or a mutable instruction.
#include "isa/generated/walkers.inc"

void walk(auto& instruction, auto f) {
  f({"opcode"}, instruction.opcode, Domain::natural);
  for (int i = 0; i < kEngineCount; ++i) {
    f({name_of(static_cast<Engine>(i)), "wait"}, instruction.waits[i], Domain::natural);
  }
  for (int i = 0; i < std::ssize(instruction.affines); ++i) {
    walk_affine(instruction.affines[i], f, {}, i);
  }
  if (auto* dma = std::get_if<Dma>(&instruction.fields)) walk_dma(*dma, f);
  if (auto* matrix = std::get_if<Matrix>(&instruction.fields)) walk_matrix(*matrix, f);
  if (auto* vector = std::get_if<Vector>(&instruction.fields)) walk_vector(*vector, f);
}

Instruction blank(Format format) {
  if (format == Format::matrix) return {.fields = Matrix{}};
  if (format == Format::vector) return {.fields = Vector{}};
  return {.fields = Dma{}};
}

std::vector<Member> list_members(Format format) {
  std::vector<Member> result;
  const Instruction instruction = blank(format);
  walk(instruction, [&](const Name& name, auto value, Domain domain) {
    result.push_back({name.joined(), domain, static_cast<int64_t>(value)});
  });
  SYSTOLA_ASSERT(std::ssize(result) <= kMaxSlots);
  return result;
}

}  // namespace

std::string_view name_of(Engine engine) {
  static constexpr std::array<std::string_view, kEngineCount> kNames = {"load", "matrix", "vector",
                                                                        "store"};
  return kNames[static_cast<int>(engine)];
}

std::string_view name_of(Source source) {
  return kSourceNames.at(static_cast<size_t>(source));
}

std::string_view name_of(AffineField field) {
  return kAffineFieldNames.at(static_cast<size_t>(field));
}

const std::vector<Member>& members(Format format) {
  static const std::array kMembers = {list_members(Format::dma), list_members(Format::matrix),
                                      list_members(Format::vector)};
  return kMembers[static_cast<int>(format)];
}

Slots to_slots(const Instruction& instruction) {
  Slots slots;
  int64_t* next = slots.data();
  walk(instruction,
       [&](const Name&, auto value, Domain) { *next++ = static_cast<int64_t>(value); });
  return slots;
}

Instruction from_slots(Format format, const Slots& slots) {
  Instruction instruction = blank(format);
  const int64_t* next = slots.data();
  walk(instruction, [&](const Name&, auto& member, Domain) {
    member = static_cast<std::remove_reference_t<decltype(member)>>(*next++);
  });
  return instruction;
}

std::optional<int64_t> enumerator_named(Domain domain, std::string_view name) {
  if (domain == Domain::dtype) {
    const auto type = dtype_named(name);
    if (type && is_lane_type(*type)) return static_cast<int64_t>(*type);
  }
  std::span<const std::string_view> names;
  if (domain == Domain::source) names = kSourceNames;
  if (domain == Domain::affine_field) names = kAffineFieldNames;
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  return std::nullopt;
}

}  // namespace systola::isa
