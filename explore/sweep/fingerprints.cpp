#include "explore/sweep/fingerprints.h"

#include <fmt/format.h>

#include <fstream>
#include <set>

#include "compiler/onnx/file/file.h"
#include "compiler/scalesim/topology.h"
#include "core/io/files.h"
#include "core/text.h"
#include "isa/hardware_state.h"
#include "runtime/inputs/calibration.h"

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
  if (scalesim::is_topology(model)) return files;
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

}  // namespace

std::string model_fingerprint(const ModelEntry& entry) {
  std::string text = file_digest(entry.file);
  for (const fs::path& path : weight_files(entry.file)) text += file_digest(path);
  for (const auto& [name, shape] : entry.shapes) {
    text += fmt::format("\nshape {}={}", name, fmt::join(shape, "x"));
  }
  for (const auto& [name, size] : entry.dims) text += fmt::format("\ndim {}={}", name, size);
  if (entry.int4_weights) text += "\nweights int4";
  if (entry.assume_sparse) text += "\nassume sparse";
  if (entry.tokens > 0)
    text += fmt::format("\nprompt {} and {}", entry.prompt_length, entry.tokens);
  if (const auto& step = entry.train) {
    text += fmt::format("\ntrain {} by {} and {} in {}", fmt::join(step->trainable, "\n"),
                        step->loss ? runtime::name_of(*step->loss) : "default",
                        runtime::name_of(step->optimizer), step->batch.value_or(0));
  }
  if (entry.calibrate) {
    const std::vector<fs::path> samples =
        entry.tokens > 0 ? std::vector{*entry.calibrate}
                         : runtime::calibration_files(*entry.calibrate, [](const auto&) {});
    for (const fs::path& path : samples) text += "\nsamples " + file_digest(path);
    text += fmt::format("\nwidens {} to {}", entry.precision != runtime::PrecisionMode::int8,
                        entry.max_error.value_or(precision::kDefaultMaxError));
  }
  return digest(text);
}

std::string hardware_fingerprint(const isa::Hardware& hardware) {
  isa::Choices choices = hardware.state().choices;
  // A sparse topology is refused unless `array.sparsity` is set, even to its default.
  for (auto& [key, setting] : choices.settings) setting.followed &= key == "array.sparsity";
  return digest(hardware.state().description->text +
                isa::choices_text(choices, *hardware.state().description));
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
