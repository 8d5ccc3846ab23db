#include "isa/spec/layout.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/text.h"
#include "isa/spec/literals.h"

namespace systola::isa {
namespace {

// Leaves room to add a few such numbers without overflow.
constexpr int kMaxFieldBits = 48;

void size_field(Field& field, const FieldType& type, const Formula::Scope& parameters) {
  const int64_t bits = Formula::compile(type.bits, parameters).evaluate();
  if (bits < 1 || bits > kMaxFieldBits) {
    refuse_at(type.bits.place, "a field has from 1 to {} bits, but {} has {}", kMaxFieldBits,
              field.name, bits);
  }
  field.width_bits = static_cast<int>(bits);
  field.max = (int64_t{1} << (type.is_signed ? bits - 1 : bits)) - 1;
  field.min = type.is_signed ? -field.max - 1 : type.min;

  int64_t needed = std::ssize(type.values) - 1;
  if (type.holds) needed = std::max(needed, Formula::compile(*type.holds, parameters).evaluate());
  if (needed > field.max) {
    refuse_at(type.bits.place, "{} is too narrow: its {} bits reach {}, but it must hold {}",
              field.name, bits, field.max, needed);
  }
}

void enumerate(Field& field, const FieldType& type, Domain domain) {
  for (const std::string& name : type.values) {
    const auto value = enumerator_named(domain, name);
    if (!value || std::ranges::count(field.names, name) != 0) {
      refuse_at(type.bits.place, "{} is unknown or repeated among the values of {}", excerpt(name),
                field.name);
    }
    field.names.push_back(name);
    field.values.push_back(*value);
  }
  if (!field.values.empty()) field.max = std::ssize(field.values) - 1;
}

bool suits(const Field& field, Domain domain) {
  switch (domain) {
    case Domain::natural: return field.min >= 0;
    case Domain::positive: return field.min >= 1;
    case Domain::integer: return true;
    case Domain::flag: return field.min == 0 && field.max == 1;
    case Domain::dtype:
    case Domain::source:
    case Domain::affine_field: break;
  }
  return field.min == 0 && !field.values.empty();
}

struct LayoutBuilder {
  const Description& isa;
  const Formula::Scope& parameters;
  FieldLayout layout;

  int slot_of(const std::string& name, const Place& place) const {
    const std::vector<Member>& all = members(layout.format);
    const auto member = std::ranges::find(all, name, &Member::name);
    if (member != all.end()) return static_cast<int>(member - all.begin());
    std::vector<std::string> names;
    for (const Member& known : all) names.push_back(known.name);
    refuse_at(place, "the {} engine knows no field {}{}", name_of(layout.engine), excerpt(name),
              suggestion(name, names));
  }

  void add_field(const FieldEntry& entry) {
    const std::string& name = entry.name;
    if (layout.find(name) != nullptr) {
      refuse_at(entry.place, "the layout '{}' has the field {} twice", layout.name, name);
    }
    Field field{name, entry.type, layout.width_bits};
    field.slot = slot_of(name, entry.place);
    const Domain domain = members(layout.format)[field.slot].domain;
    size_field(field, isa.types.at(entry.type), parameters);
    enumerate(field, isa.types.at(entry.type), domain);
    if (!suits(field, domain)) {
      refuse_at(entry.place, "the type '{}' has values that {} cannot take", entry.type, name);
    }
    layout.width_bits += field.width_bits;
    layout.fields.push_back(std::move(field));
  }

  void add_entries(const std::vector<FieldEntry>& entries) {
    for (const FieldEntry& entry : entries) {
      for (const FieldEntry& field : isa.expand(entry)) add_field(field);
    }
  }

  void add_layout(const FieldList& list) {
    if (!list.extends.empty()) add_layout(*isa.layout(list.extends));
    add_entries(list.entries);
  }
};

}  // namespace

const Field* FieldLayout::find(std::string_view field) const {
  const auto found = std::ranges::find(fields, field, &Field::name);
  return found == fields.end() ? nullptr : &*found;
}

FieldLayouts lay_out(const Description& description, const Formula::Scope& parameters) {
  FieldLayouts layouts;
  for (const auto& [semantics, behaviour] : description.behaviours) {
    LayoutBuilder builder{
        description, parameters, {behaviour.layout, behaviour.engine, behaviour.format}};
    builder.add_entries(description.header);
    builder.add_layout(*description.layout(behaviour.layout));
    const std::vector<Member>& all = members(behaviour.format);
    for (int slot = 0; slot < std::ssize(all); ++slot) {
      if (builder.layout.find(all[slot].name) == nullptr) {
        builder.layout.absent_slots.push_back(slot);
      }
    }
    layouts[semantics] = std::move(builder.layout);
  }
  return layouts;
}

int64_t instruction_bytes(const FieldLayouts& layouts) {
  int widest = 0;
  for (const auto& [semantics, layout] : layouts) widest = std::max(widest, layout.width_bits);
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(ceil_div(widest, 8))));
}

}  // namespace systola::isa
