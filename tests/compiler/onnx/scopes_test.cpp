// Model-local functions, and If.
#include <google/protobuf/unknown_field_set.h>

#include "tests/compiler/onnx/helpers.h"

namespace systola::onnx_import {
namespace {

// The nodes of `body`, as local.NAME(a) -> b.
onnx::FunctionProto& add_function(TestModel& model, const std::string& name, TestModel& body) {
  onnx::FunctionProto& function = *model.proto().add_functions();
  function.set_domain("local");
  function.set_name(name);
  function.add_input("a");
  function.add_output("b");
  *function.mutable_node() = body.graph().node();
  *function.mutable_opset_import() = body.proto().opset_import();
  return function;
}

void refer(onnx::NodeProto& node, const std::string& name, const std::string& to) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(onnx::AttributeProto::FLOAT);
  attribute.set_ref_attr_name(to);
}

void add_branch(TestModel& model, const std::string& name, TestModel& body) {
  onnx::AttributeProto& attribute = *model.graph().mutable_node()->rbegin()->add_attribute();
  attribute.set_name(name);
  attribute.set_type(onnx::AttributeProto::GRAPH);
  *attribute.mutable_g() = body.graph();
}

TEST(Functions, NestAndPassAttributesOn) {
  TestModel model;
  TestModel inner;
  inner.node("LeakyRelu", {"a"}, {"x"}).node("Add", {"x", "x"}, {"b"});
  refer(*add_function(model, "Inner", inner).mutable_node(0), "alpha", "slope");
  TestModel outer;
  outer.node("local.Inner", {"a"}, {"x"}).node("local.Inner", {"x"}, {"b"});
  refer(*add_function(model, "Outer", outer).mutable_node(0), "slope", "first");
  model.node("local.Outer", {"x"}, {"y"}, {{"first", 0.5f}});
  // The second call gives no slope, which leaves LeakyRelu's own 0.01.
  EXPECT_THAT(numbers(run(model, floats({2}, {-10, 3}))), Near({-0.2, 12}));
}

TEST(Functions, HaveDefaultAttributes) {
  TestModel model;
  TestModel body;
  body.node("LeakyRelu", {"a"}, {"b"});
  onnx::FunctionProto& function = add_function(model, "F", body);
  refer(*function.mutable_node(0), "alpha", "slope");
  onnx::AttributeProto fallback;
  fallback.set_name("slope");
  fallback.set_type(onnx::AttributeProto::FLOAT);
  fallback.set_f(0.25f);
  function.mutable_unknown_fields()->AddLengthDelimited(11, fallback.SerializeAsString());
  EXPECT_THAT(numbers(run(model.node("local.F", {"x"}, {"y"}), floats({1}, {-8}))), Near({-2}));
}

TEST(Functions, KeepTheirOwnOpset) {
  TestModel model;
  TestModel body(11);
  add_function(model, "F", body.node("Softmax", {"a"}, {"b"}));
  model.node("local.F", {"x"}, {"y"});
  EXPECT_THAT(numbers(run(model, Tensor(DType::f32, {1, 2, 2}))), Each(0.25));
}

TEST(Functions, MayNotRecurse) {
  TestModel model;
  TestModel body;
  add_function(model, "F", body.node("local.F", {"a"}, {"b"}));
  model.input("x", DType::f32, {1}).node("local.F", {"x"}, {"y"}).output("y");
  EXPECT_THAT(refusal(model), HasSubstr("function 'F' calls itself"));
}

TEST(If, TakesTheBranchThatAShapeChooses) {
  TestModel model;
  model.constant("two", int64s({2})).node("Shape", {"x"}, {"size"});
  model.node("Equal", {"size", "two"}, {"is_pair"}).node("If", {"is_pair"}, {"y"});
  TestModel then_body;
  then_body.constant("k", floats({}, {10})).node("Mul", {"x", "k"}, {"r"}).output("r");
  add_branch(model, "then_branch", then_body);
  TestModel else_body;
  else_body.constant("k", floats({}, {5})).node("Add", {"x", "k"}, {"r"}).output("r");
  add_branch(model, "else_branch", else_body);
  model.input("x", DType::f32, {"n"}).output("y");
  EXPECT_THAT(numbers(run(import(model, {.dims = {{"n", 2}}}), {counting({2})})), Near({10, 20}));
  EXPECT_THAT(numbers(run(import(model), {counting({1})})), Near({6}));
}

TEST(If, AsksForTheSettingThatDecidesIt) {
  TestModel model;
  model.input("x", DType::boolean, {1}).node("If", {"x"}, {"y"}).output("y", DType::boolean);
  TestModel body;
  body.node("Not", {"x"}, {"r"}).output("r", DType::boolean);
  add_branch(model, "then_branch", body);
  add_branch(model, "else_branch", body);
  EXPECT_THAT(refusal(model), AllOf(HasSubstr("--input x=FILE"), HasSubstr("y_node")));
}

TEST(If, SeesTheNamesOfEveryBranchAroundIt) {
  TestModel plain;
  plain.node("Neg", {"x"}, {"r"}).output("r");
  TestModel inner;
  inner.node("Add", {"x", "t"}, {"r"}).output("r");
  TestModel outer;
  outer.node("Mul", {"x", "x"}, {"t"}).node("If", {"yes"}, {"s"}).output("s");
  add_branch(outer, "then_branch", inner);
  add_branch(outer, "else_branch", plain);
  TestModel model;
  model.constant("yes", Tensor::filled(DType::boolean, {}, 1)).node("If", {"yes"}, {"y"});
  add_branch(model, "then_branch", outer);
  add_branch(model, "else_branch", plain);
  EXPECT_THAT(numbers(run(model, floats({1}, {3}))), ElementsAre(12));
}

TEST(If, NestingPastTheLimitIsNotTakenForDamage) {
  for (const int depth : {65, 400}) {
    TestModel model;
    onnx::GraphProto* graph = &model.output("y").graph();
    for (int i = 0; i < depth; ++i) graph = graph->add_node()->add_attribute()->mutable_g();
    EXPECT_THAT(refusal(model), HasSubstr("nested too deeply; the limit is 64")) << depth;
  }
}

}  // namespace
}  // namespace systola::onnx_import
