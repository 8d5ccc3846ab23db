// Reads version 1 of the program file: tagged sections of little-endian fields.
#include <array>

#include "core/io/byte_stream.h"
#include "isa/hardware_state.h"
#include "isa/program/encoding.h"
#include "isa/program/file/versions.h"
#include "isa/spec/literals.h"

namespace systola::isa {
namespace {

TensorType read_type(ByteReader& in) {
  return {stored_dtype(in.text()), stored_shape(in.numbers())};
}

void read_hardware(ByteReader& in, Program& program) {
  const HardwareRecord record{std::string(in.text()), std::string(in.text()),
                              std::string(in.text())};
  program.hardware = restore_hardware(record, "the program");
}

void read_memory(ByteReader& in, Program& program) {
  program.dram_bytes = in.get<int64_t>();
  program.code_address = in.get<int64_t>();
  program.timing_only = in.flag();
}

void read_layers(ByteReader& in, Program& program) {
  for (size_t left = in.count(); left > 0; --left) {
    Layer& layer = program.layers.emplace_back();
    layer.name = in.text();
    layer.kind = in.text();
    layer.macs = in.get<int64_t>();
    for (size_t nodes = in.count(); nodes > 0; --nodes) layer.nodes.emplace_back(in.text());
  }
}

void read_code(ByteReader& in, Program& program) {
  const size_t word_bytes = program.hardware.config().instruction_bytes;
  const size_t count = in.count(word_bytes);
  program.instructions = decode_all(program.hardware, in.take(count * word_bytes));
  for (size_t i = 0; i < count; ++i) program.instruction_layers.push_back(in.get<int32_t>());
}

void read_bindings(ByteReader& in, Program& program) {
  for (auto* bindings : {&program.inputs, &program.outputs}) {
    for (size_t left = in.count(); left > 0; --left) {
      Binding& binding = bindings->emplace_back();
      binding.name = in.text();
      binding.type = read_type(in);
      binding.stored_type = stored_dtype(in.text());
      binding.address = in.get<int64_t>();
      binding.strides = in.numbers();
      if (in.flag()) binding.factor = in.get<float>();
      binding.zero_point = in.get<int32_t>();
    }
  }
}

void read_constants(ByteReader& in, Program& program) {
  for (size_t left = in.count(); left > 0; --left) {
    Segment& segment = program.constants.emplace_back();
    segment.name = in.text();
    segment.address = in.get<int64_t>();
    const TensorType type = read_type(in);
    segment.contents =
        program.timing_only ? absent_contents(type) : contents_of(type, in.take(type.size_bytes()));
  }
}

// A section is its tag, its size and its contents.
struct Section {
  std::string_view tag;
  void (*read)(ByteReader&, Program&);
};

constexpr auto kSections = std::to_array<Section>({
    {"HARD", read_hardware},
    {"DRAM", read_memory},
    {"LAYR", read_layers},
    {"CODE", read_code},
    {"BIND", read_bindings},
    {"DATA", read_constants},
});

}  // namespace

Program read_version_1(std::string_view sections) {
  ByteReader in(sections);
  Program program;
  for (const Section& section : kSections) {
    if (in.take(section.tag.size()) != section.tag) refuse("section {} is missing", section.tag);
    ByteReader contents(in.text());
    section.read(contents, program);
    if (!contents.done()) refuse("section {} has bytes to spare", section.tag);
  }
  if (!in.done()) {
    refuse("the program has a section {} that this release does not know", excerpt(in.take(4)));
  }
  return program;
}

}  // namespace systola::isa
