// Holds the table in docs/operators.md equal to what the compiler does with each operator's cases.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "compiler/npu/lower/lower.h"
#include "compiler/onnx/file/write.h"
#include "compiler/onnx/importer.h"
#include "compiler/onnx/operator_table.h"
#include "compiler/passes/pipeline.h"
#include "compiler/quantize/quantize.h"
#include "core/io/files.h"
#include "core/text.h"

namespace systola::onnx_import {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kHeading =
    "| Family | NPU | NPU or host, by type and mode | Host |\n|---|---|---|---|\n";

struct Tally {
  int npu = 0;
  int host = 0;
};
using Tallies = std::map<std::string, Tally, std::less<>>;

void place(const graph::Graph& imported, Tally& tally) {
  const graph::Graph graph = passes::optimize(imported);
  try {
    npu::lower(quantize::quantize(graph, {}));
    ++tally.npu;
  } catch (const InputError&) {
    ++tally.host;
  }
}

// The cases of ONNX's suite that have one operator, and that are imported.
void place_suite(Tallies& tallies) {
  for (const auto& entry : fs::directory_iterator("/usr/share/libonnx-testdata/data/node")) {
    const fs::path& folder = entry.path();
    // Only later releases have these, and the table should not depend on the system's.
    if (folder.string().find("_empty_set") != std::string::npos ||
        folder.string().ends_with("_bool_inputs"))
      continue;
    try {
      const OnnxModel model = OnnxModel::load(folder / "model.onnx");
      const auto counts = model.operator_counts();
      if (counts.size() != 1) continue;
      ImportOptions options;
      for (const ValueInfo& input : model.inputs()) {
        const Tensor value = read_tensor_proto(folder / "test_data_set_0" /
                                               fmt::format("input_{}.pb", options.values.size()));
        options.values[input.name] = value;
        options.shapes[input.name] = value.shape();
      }
      const graph::Graph graph = model.import(options);
      place(graph, tallies[counts.begin()->first]);
    } catch (const InputError&) {
      continue;
    }
  }
}

// A letter of `operands` for each input. Capitals are the model's inputs, a dash is absent, and
// others are constants.
struct Case {
  std::string op;
  std::string operands;
  std::map<std::string, Attribute, std::less<>> attributes;
};

Tensor operand(char letter) {
  switch (letter) {
    case 'X': return {DType::f32, {1, 4, 8, 8}};
    case 'Q': return {DType::u8, {1, 4, 8, 8}};
    case 'I': return {DType::i32, {8}};
    case 'M': return {DType::u8, {8, 8}};
    case 'A': return {DType::f32, {1, 2, 3}};
    case 'S': return {DType::f32, {1, 8, 32}};
    case 'L': return {DType::i32, {1}};
    case 'N': return {DType::i64, {8, 2}};
    case 'C': return {DType::f32, {1, 16, 9}};
    case 'F': return {DType::f32, {8, 8}};
    case 'f': return Tensor::filled(DType::f32, {2, 8, 4}, 0.5);
    case 'h': return Tensor::filled(DType::f32, {8, 1, 3}, 0.5);
    case 'o': return Tensor::filled(DType::f32, {}, 0);
    case 'e': return Tensor::filled(DType::f32, {1}, 0.5);
    case 'y': return Tensor::filled(DType::u8, {1}, 1);
    case 'w': return Tensor::filled(DType::u8, {1, 32, 128}, 3);
    case '4': return Tensor::filled(DType::i64, {2}, 4);
    case 'p': return Tensor::filled(DType::i64, {2}, 2);
    case 'n': return Tensor::filled(DType::i32, {}, 8);
    case 'b': return Tensor::filled(DType::u8, {8, 1, 16}, 3);
    case 'g': return Tensor::filled(DType::f32, {8, 1}, 2);
    case 'r': return Tensor::filled(DType::f32, {8, 4}, 0.5);
    case 'm': return Tensor::filled(DType::u8, {8, 8}, 3);
    case 'v': return Tensor::filled(DType::f32, {8}, 2);
    case 'c': return Tensor::filled(DType::f32, {4}, 2);
    case 't': return Tensor::filled(DType::f32, {1, 8, 4}, 0.5);
    case 's': return Tensor::filled(DType::f32, {}, 0.5);
    case 'z': return Tensor::filled(DType::u8, {}, 1);
    case '2': return Tensor::filled(DType::f32, {}, 2);
    case '0': return Tensor::filled(DType::i64, {1}, 0);
    case 'k': return Tensor::filled(DType::u8, {4, 4, 1, 1}, 3);
    case 'd': return Tensor::of<int64_t>({4}, {1, 4, 6, 10});
    default: return Tensor::filled(DType::i64, {}, 1);
  }
}

// For the operators that the suite lacks, or has only in types and modes that models seldom use.
std::vector<Case> own_cases() {
  const Dims window{2, 2};
  return {{"AffineGrid", "Ad"},
          {"Attention", "XXX", {{"is_causal", int64_t{1}}}},
          {"BitwiseAnd", "II"},
          {"BitwiseNot", "I"},
          {"BitwiseOr", "II"},
          {"BitwiseXor", "II"},
          {"CausalConvWithState", "Sh"},
          {"CenterCropPad", "Xd"},
          {"Col2Im", "C4p"},
          {"ConvInteger", "Qkz"},
          {"CumProd", "X1"},
          {"Equal", "XX"},
          {"Expm1", "X"},
          {"GeGLU", "XX"},
          {"Gelu", "X"},
          {"GlobalLpPool", "X"},
          {"GroupNormalization", "Xcc", {{"num_groups", int64_t{2}}}},
          {"GroupedMatMul", "FfN"},
          {"LinearAttention",
           "SSS",
           {{"q_num_heads", int64_t{2}}, {"kv_num_heads", int64_t{2}}, {"update_rule", "linear"}}},
          {"Log1p", "X"},
          {"LogCumSumExp", "F"},
          {"LpNormalization", "X"},
          {"LpPool", "X", {{"kernel_shape", window}}},
          {"MatMulInteger", "Mmz"},
          {"Mish", "X"},
          {"Pow", "X2"},
          {"RMSNormalization", "Xv"},
          {"RandomNormal", "", {{"shape", window}}},
          {"RandomNormalLike", "X"},
          {"RandomUniform", "", {{"shape", window}}},
          {"RandomUniformLike", "X"},
          {"RotaryEmbedding", "Xtt"},
          {"SimplifiedLayerNormalization", "Xv"},
          {"SwiGLU", "XX"},
          {"Swish", "X"},
          {"TensorScatter", "XX"},
          {"Trilu", "X"},
          {"com.microsoft.BiasGelu", "Xv"},
          {"com.microsoft.DequantizeLinear", "Qsz"},
          {"com.microsoft.DynamicQuantizeLSTM", "Sww-----eyey", {{"hidden_size", int64_t{32}}}},
          {"com.microsoft.FastGelu", "Xv"},
          {"com.microsoft.Gelu", "X"},
          {"com.microsoft.GatherBlockQuantized", "mIg", {{"block_size", int64_t{16}}}},
          {"com.microsoft.GroupQueryAttention",
           "SSS--Ln",
           {{"num_heads", int64_t{2}}, {"kv_num_heads", int64_t{2}}}},
          {"com.microsoft.MatMulNBits",
           "Sbg",
           {{"K", int64_t{32}}, {"N", int64_t{8}}, {"block_size", int64_t{32}}}},
          {"com.microsoft.MultiHeadAttention", "SSS", {{"num_heads", int64_t{2}}}},
          {"com.microsoft.RotaryEmbedding", "S0rr"},
          {"com.microsoft.QGemm", "Mszmsz"},
          {"com.microsoft.QLinearAdd", "QszQszsz"},
          {"com.microsoft.QLinearAveragePool", "Qszsz", {{"kernel_shape", window}}},
          {"com.microsoft.QLinearConcat", "szQszQsz", {{"axis", int64_t{1}}}},
          {"com.microsoft.QLinearGlobalAveragePool", "Qszsz"},
          {"com.microsoft.QLinearLeakyRelu", "Qszsz"},
          {"com.microsoft.QLinearMul", "QszQszsz"},
          {"com.microsoft.QLinearSigmoid", "Qszsz"},
          {"com.microsoft.QLinearSoftmax", "Qszsz", {{"opset", int64_t{13}}}},
          {"com.microsoft.QuantizeLinear", "Xsz"},
          {"com.microsoft.QuickGelu", "X"},
          {"com.microsoft.SkipLayerNormalization", "XXvvv"},
          {"com.microsoft.SkipSimplifiedLayerNormalization", "XXvv"},
          {"qonnx.custom_op.general.BipolarQuant", "Xs"},
          {"qonnx.custom_op.general.IntQuant", "Xso2"},
          {"qonnx.custom_op.general.Quant", "Xso2"},
          {"qonnx.custom_op.general.Trunc", "Xso22"}};
}

Survey import_case(const Case& test) {
  OnnxModel::File file{.opset = kLatestOpset, .outputs = {{"y"}}};
  const size_t dot = test.op.rfind('.');
  OnnxNode node{.name = "node",
                .domain = dot == std::string::npos ? "" : test.op.substr(0, dot),
                .op = test.op.substr(dot + 1),
                .outputs = {"y"},
                .attributes = test.attributes};
  ImportOptions options;
  for (const char letter : test.operands) {
    const std::string name = std::to_string(node.inputs.size());
    const Tensor value = operand(letter);
    node.inputs.push_back(letter == '-' ? "" : name);
    if (letter >= 'A' && letter <= 'Z') {
      file.inputs.push_back({name, value.dtype()});
      options.shapes[name] = value.shape();
    } else {
      file.initializers[name] = {name, onnx_type_of(value.dtype()), value.shape(), value};
    }
  }
  file.nodes = {node};
  return import_graph(file, options);
}

std::string operator_list(const Tallies& tallies) {
  std::string text(kHeading);
  for (const Family& family : operator_families()) {
    std::array<std::vector<std::string>, 3> columns;
    for (const Operator& op : family.operators) {
      // These leave nothing of their own in the graph.
      if (family.file == "control_flow" || family.file == "sequences") {
        columns[0].emplace_back(op.name);
        continue;
      }
      const auto found = tallies.find(op.name);
      if (found == tallies.end()) {
        ADD_FAILURE() << op.name << " has no case: add one to own_cases";
        continue;
      }
      const auto [npu, host] = found->second;
      columns[host == 0 ? 0 : npu > 0 ? 1 : 2].emplace_back(op.name);
    }
    text += fmt::format("| `{}` | {} | {} | {} |\n", family.file, join(columns[0]),
                        join(columns[1]), join(columns[2]));
  }
  return text;
}

TEST(OperatorManual, SaysWhereEachOperatorRuns) {
  Tallies tallies;
  place_suite(tallies);
  for (const Case& test : own_cases()) {
    const Survey survey = import_case(test);
    EXPECT_TRUE(survey.flow) << test.op << ": " << survey.problem;
    if (survey.flow) place(survey.flow->graph, tallies[test.op]);
  }
  const std::string path = SYSTOLA_SOURCE_DIR "/docs/operators.md";
  const std::string page = read_file(path);
  const size_t start = page.find(kHeading);
  ASSERT_NE(start, std::string::npos);
  const std::string current = std::string(page).replace(start, page.find("\n\n", start) + 1 - start,
                                                        operator_list(tallies));
  if (std::getenv("SYSTOLA_REGENERATE") != nullptr) write_file(path, current);
  EXPECT_EQ(read_file(path), current) << "run this test with SYSTOLA_REGENERATE=manual";
}

}  // namespace
}  // namespace systola::onnx_import
