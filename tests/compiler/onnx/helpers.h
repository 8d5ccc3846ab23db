// Importing and running a TestModel in one step.
#pragma once

#include <gmock/gmock.h>

#include <numeric>

#include "compiler/graph/interpreter.h"
#include "compiler/graph/verifier.h"
#include "compiler/onnx/import.h"
#include "tests/support/onnx_model.h"

namespace systola::onnx_import {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::TestModel;

inline Tensor floats(Dims shape, const std::vector<float>& values) {
  return Tensor::of(std::move(shape), values);
}

inline Tensor int64s(const Dims& values) {
  return Tensor::of({std::ssize(values)}, values);
}

// 1, 2, 3, ...
inline Tensor counting(Dims shape) {
  Tensor tensor(DType::f32, std::move(shape));
  std::iota(tensor.values<float>().begin(), tensor.values<float>().end(), 1.0f);
  return tensor;
}

inline std::vector<double> numbers(const Tensor& tensor) {
  std::vector<double> all;
  for (int64_t i = 0; i < tensor.count(); ++i) all.push_back(tensor.number(i));
  return all;
}

inline auto Near(const std::vector<double>& expected) {
  return ::testing::Pointwise(::testing::DoubleNear(1e-5), expected);
}

inline graph::Graph import(const TestModel& model, const ImportOptions& options = {}) {
  graph::Graph graph = OnnxModel::load(model.save()).import(options);
  graph::verify(graph);
  return graph;
}

inline Tensor run(const graph::Graph& graph, const std::vector<Tensor>& inputs) {
  return graph::Interpreter(graph).run(inputs).at(0);
}

// Declares the input "x" and the output "y", and runs the model.
inline Tensor run(TestModel& model, const Tensor& x, DType output_type = DType::f32) {
  return run(import(model.input("x", x.type()).output("y", output_type)), {x});
}

// The message with which `action` is refused.
template <class Action>
std::string refusal(const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(not refused)";
}

inline std::string refusal(const TestModel& model, const ImportOptions& options = {}) {
  return refusal([&] { import(model, options); });
}

}  // namespace systola::onnx_import
