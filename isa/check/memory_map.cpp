#include "isa/check/memory_map.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/scalar/lanes.h"
#include "isa/check/instruction_rules.h"
#include "isa/spec/literals.h"

namespace systola::isa {
namespace {

int64_t extent_bytes(const Binding& binding, int64_t dram_bytes) {
  const Dims& shape = binding.type.shape;
  if (binding.strides.size() != shape.size()) {
    refuse("it has {} axes but {} strides", shape.size(), binding.strides.size());
  }
  const auto negative = [](int64_t n) { return n < 0; };
  if (std::ranges::any_of(shape, negative) || std::ranges::any_of(binding.strides, negative)) {
    refuse("it has a negative size or stride");
  }
  const int64_t count = element_count(shape);
  if (count == 0) return 0;
  // Strides of 0 let a tensor outgrow the bytes that it occupies.
  if (count > dram_bytes) refuse("it has {} elements, more than DRAM has bytes", count);
  int64_t elements = 1;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    elements = checked_add(elements, checked_mul(shape[axis] - 1, binding.strides[axis]));
  }
  return checked_mul(elements, size_bytes(binding.stored_type));
}

void check_conversion(const Binding& binding) {
  if (!binding.factor) return;
  if (!is_lane_type(binding.stored_type)) {
    refuse("it has a factor, but the lanes cannot store {}", name_of(binding.stored_type));
  }
  check_zero_point("its zero point", binding.zero_point, binding.stored_type);
}

}  // namespace

MemoryMap::Region MemoryMap::region(std::string name, int64_t address, int64_t size) const {
  if (address < 0 || address > dram_bytes_ || size > dram_bytes_ - address) {
    refuse("{}, {} bytes at address {}, is out of bounds: the program has {} bytes of DRAM", name,
           size, address, dram_bytes_);
  }
  return {std::move(name), address, address + size};
}

MemoryMap::Region MemoryMap::binding_region(const Program& program, const Binding& binding,
                                            std::string name) const {
  int64_t size = 0;
  try {
    size = extent_bytes(binding, program.hardware.config().dram_bytes);
    check_conversion(binding);
  } catch (const InputError& error) {
    refuse("{}: {}", name, error.what());
  }
  return region(std::move(name), binding.address, size);
}

MemoryMap::MemoryMap(const Program& program) : dram_bytes_(program.dram_bytes) {
  const Config& config = program.hardware.config();
  if (dram_bytes_ < 0 || dram_bytes_ > config.dram_bytes) {
    refuse("the program needs {} bytes of DRAM, but dram.mib gives it {}", dram_bytes_,
           config.dram_bytes);
  }
  if (program.code_address % config.instruction_bytes != 0) {
    refuse("the code's address, {}, is not a multiple of {}", program.code_address,
           config.instruction_bytes);
  }
  const Region code = region("the code", program.code_address,
                             std::ssize(program.instructions) * config.instruction_bytes);
  read_only_.push_back(code);
  for (const Segment& segment : program.constants) {
    read_only_.push_back(region("the constant " + excerpt(segment.name), segment.address,
                                segment.contents.type().size_bytes()));
    if (!segment.recipe) continue;
    within("the recipe of " + excerpt(segment.name),
           [&] { check_recipe(*segment.recipe, segment.contents.type()); });
  }
  std::vector<Region> all = read_only_;
  std::vector<Region> kept{code};  // which no input may overwrite
  for (const StateRegion& state : program.state) {
    if (state.size_bytes < 0) refuse("the state {} has a negative size", excerpt(state.name));
    all.push_back(region("the state " + excerpt(state.name), state.address, state.size_bytes));
    kept.push_back(all.back());
  }
  for (std::vector<Region>* regions : {&read_only_, &all}) {
    std::erase_if(*regions, [](const Region& part) { return part.begin == part.end; });
    std::ranges::sort(*regions, {}, &Region::begin);
  }
  for (size_t i = 1; i < all.size(); ++i) {
    if (all[i].begin < all[i - 1].end) refuse("{} overlaps {}", all[i].name, all[i - 1].name);
  }

  const auto check_ports = [&](const auto& owner) {
    for (const Binding& binding : owner.inputs) {
      const Region input = binding_region(program, binding, "the input " + excerpt(binding.name));
      for (const Region& other : kept) {
        if (std::max(input.begin, other.begin) < std::min(input.end, other.end)) {
          refuse("{} overlaps {}", input.name, other.name);
        }
      }
    }
    for (const Binding& binding : owner.outputs) {
      binding_region(program, binding, "the output " + excerpt(binding.name));
    }
  };
  check_ports(program);
  std::ranges::for_each(program.entries, check_ports);
}

void MemoryMap::check_access(const Access& access) const {
  if (access.begin < 0 || access.end > dram_bytes_) {
    refuse("its {} is out of bounds: the program has {} bytes of DRAM", access.text(), dram_bytes_);
  }
  if (!access.writes) return;
  const auto next = std::ranges::upper_bound(read_only_, access.begin, {}, &Region::end);
  if (next != read_only_.end() && next->begin < access.end) {
    refuse("its {} overwrites {}", access.text(), next->name);
  }
}

}  // namespace systola::isa
