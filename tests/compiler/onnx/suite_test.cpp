// Runs ONNX's own backend tests through the importer and the interpreter.
#include "compiler/graph/interpreter.h"
#include "tests/support/onnx_suite.h"

namespace systola::onnx_import {
namespace {

TEST(OnnxSuite, EveryCaseIsRightOrExpectedToBeRefused) {
  testing::check_onnx_suite([](const graph::Graph& graph, std::span<const Tensor> inputs) {
    return graph::Interpreter(graph).run(inputs);
  });
}

}  // namespace
}  // namespace systola::onnx_import
