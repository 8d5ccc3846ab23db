// Runs ONNX's own backend tests through the importer and a given device.
#pragma once

#include <fnmatch.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <set>

#include "compiler/graph/length_outputs.h"
#include "compiler/graph/verifier.h"
#include "compiler/onnx/import.h"

namespace systola::testing {
namespace onnx_suite {

namespace fs = std::filesystem;
using namespace onnx_import;

using Runner = std::function<std::vector<Tensor>(const graph::Graph&, std::span<const Tensor>)>;

// Patterns of test names in ONNX 1.12 to 1.17, without "test_". Exactly these must be refused.
inline const std::vector<std::string> kRefused{
    // Training and randomness.
    "adagrad*", "adam*", "*momentum", "momentum_multiple", "batchnorm_*_training_mode",
    "training_dropout*", "bernoulli", "bernoulli_double", "bernoulli_seed",
    // Ports that are not tensors of numbers, and Scan's first form.
    "if_seq", "if_opt", "loop13_seq", "loop16_seq_none", "scan_sum", "sequence_*",
    "split_to_sequence*", "optional_get_element", "optional_get_element_*sequence",
    "optional_get_element_optional_tensor", "optional_has_element", "optional_has_element_empty",
    "optional_has_element_empty_optional_input", "optional_has_element_optional_input",
    "optional_has_element_tensor_input", "identity_opt", "identity_sequence", "strnormalizer_*",
    "*STRING*", "*string*", "regex_*", "image_decoder_*",
    // Not implemented.
    "ai_onnx_ml_*", "*deform_conv*", "roialign_mode_max", "det_*", "melweightmatrix",
    "tfidfvectorizer_*",
    // The tests disagree with ONNX's text, or with ONNX Runtime.
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    "maxunpool_export_with_output_shape", "resize_downsample_scales_*_align_corners"};

// No answer can match these: NumPy's own random numbers, bfloat16 that is stored as uint16, and
// what only ONNX 1.17 expects: a cast out of range that saturates, and a quantisation that wraps.
inline const std::vector<std::string> kUnmatched{"bernoulli*_expanded", "*BFLOAT16*",
                                                 "cast_FLOAT*_to_INT4", "qlinearmatmul_?D_int8_*"};

inline bool is_among(const std::string& name, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

// SYSTOLA_ONNX_SUITE names another copy of `onnx/backend/test/data`.
inline const char* other_suite() {
  return std::getenv("SYSTOLA_ONNX_SUITE");
}

inline std::set<fs::path> case_folders() {
  const fs::path root =
      other_suite() != nullptr ? other_suite() : "/usr/share/libonnx-testdata/data";
  std::set<fs::path> folders;
  for (const char* kind : {"node", "pytorch-converted", "pytorch-operator"}) {
    if (!fs::exists(root / kind)) continue;
    folders.insert(fs::directory_iterator(root / kind), fs::directory_iterator());
  }
  return folders;
}

// Empty if they agree.
inline std::string difference(const Tensor& got, const Tensor& want) {
  if (got.type() != want.type()) return got.type().text() + " instead of " + want.type().text();
  if (got == want) return "";
  const double tolerance = want.dtype() == DType::f16 ? 1e-2 : is_float(want.dtype()) ? 1e-3 : 0;
  for (int64_t i = 0; i < want.count(); ++i) {
    const double a = got.number(i);
    const double b = want.number(i);
    const bool close = std::isfinite(b) && std::abs(a - b) <= tolerance * (0.01 + std::abs(b));
    if (!close && a != b && !(std::isnan(a) && std::isnan(b))) {
      return fmt::format("element {} is {} instead of {}", i, a, b);
    }
  }
  return tolerance == 0 ? "the integers differ" : "";
}

// What is wrong with the answers, if anything. A refusal is an InputError.
inline std::string run_case(const fs::path& folder, const Runner& run) {
  const auto tensor = [&](const char* kind, size_t i) {
    return read_tensor_proto(folder / "test_data_set_0" / fmt::format("{}_{}.pb", kind, i));
  };
  const OnnxModel model = OnnxModel::load(folder / "model.onnx");
  ImportOptions options;
  for (const ValueInfo& input : model.inputs()) {
    if (!input.dtype) refuse("input '{}' has an unsupported type", input.name);
    const Tensor value = tensor("input", options.values.size());
    options.values[input.name] = value;
    options.shapes[input.name] = value.shape();
  }
  const graph::Graph graph = model.import(options);
  graph::verify(graph);
  std::vector<Tensor> inputs;
  for (const graph::Port& port : graph.inputs) inputs.push_back(options.values.at(port.name));
  std::vector<std::string> names;
  for (const graph::Port& port : graph.outputs) names.push_back(port.name);
  const std::vector<Tensor> outputs = graph::cut_to_lengths(run(graph, inputs), names);
  if (outputs.size() != model.outputs().size()) return "an output is missing";
  std::string wrong;
  for (size_t i = 0; i < outputs.size(); ++i) wrong += difference(outputs[i], tensor("output", i));
  return wrong;
}

}  // namespace onnx_suite

// Takes one case in `every`.
inline void check_onnx_suite(const onnx_suite::Runner& run, size_t every = 1) {
  using namespace onnx_suite;
  const std::set<fs::path> folders = case_folders();
  ASSERT_FALSE(folders.empty()) << "install libonnx-testdata, or set SYSTOLA_ONNX_SUITE";
  int passed = 0;
  size_t seen = 0;
  for (const fs::path& folder : folders) {
    if (seen++ % every != 0) continue;
    const std::string name = folder.filename().string().substr(std::string_view("test_").size());
    if (is_among(name, kUnmatched)) continue;
    const bool listed = is_among(name, kRefused);
    try {
      const std::string wrong = run_case(folder, run);
      if (!wrong.empty()) ADD_FAILURE() << name << " is wrong: " << wrong;
      if (listed && other_suite() == nullptr) ADD_FAILURE() << name << " is no longer refused";
      passed += wrong.empty() ? 1 : 0;
    } catch (const InputError& error) {
      if (!listed) ADD_FAILURE() << name << " is refused: " << error.what();
    } catch (const InternalError& error) {
      ADD_FAILURE() << name << " hit a bug: " << error.what();
    }
  }
  fmt::print("{} of {} cases pass\n", passed, (folders.size() + every - 1) / every);
}

}  // namespace systola::testing
