#include "explore/sweep/fingerprints.h"

#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <span>

#include "compiler/onnx/file.h"
#include "core/files.h"
#include "core/text.h"
#include "isa/hardware_state.h"
#include "runtime/scalesim/topology.h"

namespace systola::explore {
namespace {

namespace fs = std::filesystem;

std::string digest(std::string_view text) {
  return fmt::format("{:016x}", fingerprint(text));
}

// In pieces, since weights may be larger than memory.
std::string file_digest(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return "absent";
  std::ifstream stream(path, std::ios::binary);
  std::string digests;
  std::string piece(1 << 20, '\0');
  while (stream.read(piece.data(), std::ssize(piece)).gcount() > 0) {
    digests += digest(std::string_view(piece).substr(0, stream.gcount()));
  }
  return digest(digests);
}

// Timing needs no weights, but these files may also hold shapes and scales.
std::set<fs::path> weight_files(const fs::path& model) {
  std::set<fs::path> files;
  if (runtime::scalesim::is_topology(model)) return files;
  const auto add = [&](const onnx_import::StoredTensor& tensor) {
    if (const auto* data = std::get_if<onnx_import::ExternalData>(&tensor.data)) {
      files.insert(data->path());
    }
  };
  const onnx_import::OnnxModel::File file = onnx_import::parse_model(model);
  for (const auto& [name, tensor] : file.initializers) add(tensor);
  for (const onnx_import::OnnxNode& node : file.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* tensor = std::get_if<onnx_import::StoredTensor>(&attribute)) add(*tensor);
    }
  }
  return files;
}

// The linker's notes hold a hash of all its output. Unlike the file, they cannot be replaced by a
// new build while this one runs.
int append_own_notes(dl_phdr_info* module, size_t /*size*/, void* notes) {
  const std::span segments(module->dlpi_phdr, module->dlpi_phnum);
  const uintptr_t own = reinterpret_cast<uintptr_t>(&append_own_notes) - module->dlpi_addr;
  const bool is_ours = std::ranges::any_of(segments, [&](const auto& segment) {
    return segment.p_type == PT_LOAD && own - segment.p_vaddr < segment.p_memsz;
  });
  for (const auto& segment : segments) {
    if (!is_ours || segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* start = reinterpret_cast<const char*>(module->dlpi_addr + segment.p_vaddr);
    static_cast<std::string*>(notes)->append(start, segment.p_memsz);
  }
  return is_ours ? 1 : 0;
}

}  // namespace

std::string model_fingerprint(const ModelEntry& entry) {
  std::string text = file_digest(entry.file);
  for (const fs::path& path : weight_files(entry.file)) text += file_digest(path);
  for (const auto& [name, shape] : entry.shapes) {
    text += fmt::format("\nshape {}={}", name, fmt::join(shape, "x"));
  }
  for (const auto& [name, size] : entry.dims) text += fmt::format("\ndim {}={}", name, size);
  return digest(text);
}

std::string hardware_fingerprint(const isa::Hardware& hardware) {
  isa::Choices choices = hardware.state().choices;
  for (auto& [key, setting] : choices.settings) setting.followed = false;
  return digest(hardware.state().description->text + isa::choices_text(choices));
}

std::string build_fingerprint() {
  std::string notes;
  ::dl_iterate_phdr(append_own_notes, &notes);
  const ElfW(Word) type = NT_GNU_BUILD_ID;
  const std::string marker = std::string(reinterpret_cast<const char*>(&type), sizeof type) + "GNU";
  const bool linked_with_build_id = notes.find(marker) != std::string::npos;
  SYSTOLA_ASSERT(linked_with_build_id);
  return digest(notes);
}

std::string rtl_fingerprint() {
  std::set<fs::path> files;
  for (const char* folder : {"rtl", "simulator/verilator/harness"}) {
    std::error_code ignored;
    files.insert(fs::recursive_directory_iterator(data_directory() / folder, ignored), {});
  }
  std::string text;
  for (const fs::path& path : files) text += path.filename().string() + file_digest(path);
  return digest(text);
}

}  // namespace systola::explore
