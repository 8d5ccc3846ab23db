#include "isa/program/program_file.h"

#include "core/io/envelope.h"
#include "isa/program/file/versions.h"

namespace systola::isa {
namespace {

// The high byte and the line ends show a transfer in text mode.
constexpr Envelope kEnvelope{"\x89NPU\r\n\x1a\n", 2};

Program parse_sections(std::string_view file) {
  const std::string_view sections = sections_of(file);
  if (sections.starts_with(kStagedTag)) {
    refuse("it has stages on the host, and this needs a program that runs wholly on the NPU");
  }
  Program program =
      kEnvelope.version_of(file) == 1 ? read_version_1(sections) : read_version_2(sections);
  SYSTOLA_ASSERT(program.instruction_layers.size() == program.instructions.size());
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    const int32_t layer = program.instruction_layers[i];
    if (layer < 0 || layer >= std::ssize(program.layers)) {
      refuse("instruction {} is in layer {}, but there are {}", i, layer, program.layers.size());
    }
  }
  return program;
}

}  // namespace

std::string file_of(std::string_view sections) {
  ByteWriter out = kEnvelope.start();
  out.append(sections);
  return Envelope::finish(out);
}

std::string_view sections_of(std::string_view file) {
  return kEnvelope.contents(file);
}

bool is_staged_file(const std::filesystem::path& path) {
  return kEnvelope.starts(path, kStagedTag);
}

std::string program_bytes(const Program& program) {
  ByteWriter out = kEnvelope.start();
  write_version_2(out, program);
  return Envelope::finish(out);
}

Program parse_program(std::string_view bytes, const std::string& file_name) {
  try {
    return parse_sections(bytes);
  } catch (const InputError& error) {
    refuse("{}: {}", file_name, error.what());
  }
}

bool is_program(std::string_view bytes) {
  return bytes.starts_with(kEnvelope.magic);
}

bool is_program_file(const std::filesystem::path& path) {
  return kEnvelope.starts(path);
}

Program load_program(const std::filesystem::path& path) {
  return parse_program(kEnvelope.read(path), path.string());
}

}  // namespace systola::isa
