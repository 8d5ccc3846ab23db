// Runs one node, and states what it should give element by element.
#pragma once

#include <gmock/gmock.h>

#include "compiler/graph/builder.h"
#include "compiler/graph/interpreter.h"
#include "compiler/graph/verifier.h"
#include "tests/compiler/graph/random_values.h"

namespace systola::test {

// The value of a node that depends on no input.
inline Tensor value_of(graph::Builder builder, graph::NodeId node) {
  builder.output("y", node);
  const graph::Graph graph = builder.finish();
  graph::verify(graph);
  return graph::Interpreter(graph).run({}).front();
}

template <class Visit>
void for_each_index(const Dims& shape, Visit visit) {
  Dims index(shape.size());
  for (int64_t left = element_count(shape); left > 0; --left, advance(index, shape)) visit(index);
}

// Axes of size 1 broadcast.
inline double at(const Tensor& tensor, const Dims& index) {
  int64_t flat = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) {
    flat = flat * tensor.shape()[axis] + (tensor.shape()[axis] == 1 ? 0 : index[axis]);
  }
  return tensor.number(flat);
}

inline std::vector<double> numbers(const Tensor& tensor) {
  std::vector<double> values(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) values[i] = tensor.number(i);
  return values;
}

template <class Oracle>
void expect_elements(const Tensor& actual, const Dims& shape, Oracle oracle) {
  ASSERT_EQ(actual.shape(), shape);
  std::vector<double> expected;
  for_each_index(shape, [&](const Dims& index) { expected.push_back(oracle(index)); });
  EXPECT_EQ(numbers(actual), expected);
}

template <class Error = InputError>
auto fails_with(const std::string& text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

}  // namespace systola::test
