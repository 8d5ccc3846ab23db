// Files, weights, shapes and options: what is accepted, and how the rest is refused.
#include <cmath>
#include <random>

#include "compiler/onnx/file/document.h"
#include "core/io/files.h"
#include "tests/compiler/onnx/helpers.h"

namespace systola::onnx_import {
namespace {

using ::testing::IsEmpty;
using ::testing::Not;

std::string bytes_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data()), static_cast<size_t>(tensor.size_bytes())};
}

TestModel& add_relu(TestModel& model) {
  return model.node("Relu", {"x"}, {"y"}).output("y");
}

// y = x w, with w in an external file.
TestModel& add_external_product(TestModel& model, const std::string& location) {
  model.input("x", DType::f32, {1, 2}).external("w", {DType::f32, {2, 2}}, location, 3);
  return model.node("MatMul", {"x", "w"}, {"y"}).output("y");
}

TEST(Files, OtherThingsAreRefusedAsWhatTheyAre) {
  TestModel model;
  const auto message = [&](const std::string& contents) {
    write_file(model.folder() / "bad.onnx", contents);
    return refusal([&] { OnnxModel::load(model.folder() / "bad.onnx"); });
  };
  EXPECT_THAT(message(""), AllOf(HasSubstr("bad.onnx"), HasSubstr("empty")));
  EXPECT_THAT(message("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("Git LFS"));
  EXPECT_THAT(message("....TFL3...."), HasSubstr("TFLite"));
  EXPECT_THAT(message("PK\x03\x04...."), HasSubstr("PyTorch"));
  const std::string whole = read_file(add_relu(model.input("x", DType::f32, {2})).save());
  for (size_t size = 1; size < whole.size(); ++size) {
    EXPECT_THAT(message(whole.substr(0, size)), AllOf(HasSubstr("bad.onnx"), HasSubstr("cut")));
  }
  EXPECT_THAT(refusal([&] { OnnxModel::load(model.folder() / "no.onnx"); }), HasSubstr("no.onnx"));
  EXPECT_THAT(refusal([&] { OnnxModel::load(model.folder()); }), HasSubstr("not a regular file"));
}

TEST(Files, DamageGivesARefusalOrAValidGraph) {
  TestModel model;
  model.input("x", DType::f32, {1, 2, 4, 4}).constant("w", counting({2, 2, 1, 1}));
  model.constant("shape", int64s({0, -1})).output("y");
  model.node("Conv", {"x", "w"}, {"c"}, {{"pads", Dims{1, 0, 1, 0}}, {"group", 1}});
  model.node("AveragePool", {"c"}, {"p"}, {{"kernel_shape", Dims{2, 2}}, {"strides", Dims{2, 1}}});
  model.node("Reshape", {"p", "shape"}, {"r"}).node("Softmax", {"r"}, {"y"}, {{"axis", 1}});
  const std::string whole = read_file(model.save());
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random() % (trial % 2 == 0 ? 8 : 256));
    write_file(model.folder() / "damaged.onnx", damaged);
    try {
      graph::verify(OnnxModel::load(model.folder() / "damaged.onnx").import({}));
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_THAT(refused, AllOf(::testing::Gt(100), ::testing::Lt(1000)));
}

TEST(Files, ALaterOpsetIsRefused) {
  TestModel model(1000);
  EXPECT_THAT(refusal(add_relu(model.input("x", DType::f32, {1}))), HasSubstr("opset 1000"));
}

TEST(Files, ATensorFileMayHoldTypedFields) {
  TestModel model;
  onnx::TensorProto proto;
  proto.set_data_type(onnx::TensorProto::FLOAT16);
  proto.add_int32_data(0xc000);
  write_file(model.folder() / "t.pb", proto.SerializeAsString());
  EXPECT_EQ(read_tensor_proto(model.folder() / "t.pb"), Tensor::filled(DType::f16, {}, -2));
  proto.add_dims(5);
  write_file(model.folder() / "t.pb", proto.SerializeAsString());
  EXPECT_THAT(refusal([&] { read_tensor_proto(model.folder() / "t.pb"); }),
              AllOf(HasSubstr("t.pb"), HasSubstr("float16[5]")));
}

TEST(Structure, NodesAreSortedAndNameTheirOrigins) {
  TestModel model;
  model.node("Neg", {"t"}, {"y"}).node("Relu", {"x"}, {"t"});
  model.graph().mutable_node(1)->clear_name();
  EXPECT_THAT(numbers(run(model, floats({2}, {-1, 2}))), ElementsAre(0, -2));
  const graph::Graph graph = import(model);
  EXPECT_THAT(graph[1].origins, ElementsAre("Relu:t"));
  EXPECT_THAT(graph[2].origins, ElementsAre("y_node"));
}

TEST(Structure, CyclesAndLooseEndsAreRefused) {
  TestModel cycle;
  add_relu(cycle).node("Neg", {"x"}, {"x"});
  EXPECT_THAT(refusal(cycle),
              AllOf(HasSubstr("model.onnx"), HasSubstr("cycle through node 'x_node'")));
  TestModel loose;
  EXPECT_THAT(refusal(add_relu(loose)), HasSubstr("reads 'x', which nothing defines"));
  TestModel twice;
  add_relu(add_relu(twice.input("x", DType::f32, {1})));
  EXPECT_THAT(refusal(twice), HasSubstr("'y' is defined twice"));
}

TEST(Structure, FetchImportsOnlyWhatItNeeds) {
  TestModel model;
  model.input("x", DType::f32, {1}).node("Neg", {"x"}, {"middle"});
  model.node("Mystery", {"middle"}, {"y"}).output("y");
  EXPECT_THAT(numbers(run(import(model, {.fetch = {"middle"}}), {counting({1})})), ElementsAre(-1));
  EXPECT_THAT(refusal(model, {.fetch = {"midle"}}), HasSubstr("did you mean 'middle'"));
}

TEST(Unsupported, AllAreListedAtOnceAndBeforeOpenDimensions) {
  TestModel model;
  model.input("x", DType::f32, {1, "width"}).node("com.example.Decode", {"x"}, {"a"});
  model.node("Relu", {"a"}, {"b"}, {{"leak", 1}}).node("Det", {"b"}, {"y"}).output("y");
  EXPECT_THAT(refusal(model), AllOf(HasSubstr("com.example.Decode"), HasSubstr("'leak'"),
                                    HasSubstr("'y_node'"), Not(HasSubstr("--shape"))));
  const Survey survey = OnnxModel::load(model.save()).survey({});
  EXPECT_FALSE(survey.flow);
  EXPECT_EQ(survey.unsupported.size(), 3);
}

TEST(Unsupported, ModesAndOutputsAreNamed) {
  TestModel model;
  model.input("x", DType::f32, {2}).node("Gelu", {"x"}, {"y"}, {{"approximate", "quick"}});
  model.node("Relu", {"x"}, {"a", "extra"}).node("Cast", {"x"}, {"b"}, {{"to", 14}}).output("y");
  EXPECT_THAT(refusal(model), AllOf(HasSubstr("approximate 'quick'"), HasSubstr("'extra'"),
                                    HasSubstr("complex64")));
}

TEST(Operands, ThatDoNotFitAreRefusedWithTheirNode) {
  const auto message = [](const char* op, const Tensor& other,
                          const TestModel::Attributes& attributes = {}) {
    TestModel model;
    model.input("x", DType::f32, {1, 2, 4}).constant("k", other).output("y");
    std::string text = refusal(model.node(op, {"x", "k"}, {"y"}, attributes));
    EXPECT_THAT(text, HasSubstr("node 'y_node'"));
    return text;
  };
  EXPECT_THAT(message("Add", int64s({1})), HasSubstr("int64"));
  EXPECT_THAT(message("Conv", counting({1, 3, 1})), HasSubstr("1x3x1"));
  EXPECT_THAT(message("Conv", counting({1, 2, 5})), HasSubstr("does not fit"));
  EXPECT_THAT(message("Conv", counting({1, 2, 1}), {{"strides", Dims{0}}}), HasSubstr("strides"));
  EXPECT_THAT(message("Conv", counting({1, 2, 1}), {{"group", 1.5f}}), HasSubstr("'group'"));
  EXPECT_THAT(message("Gather", int64s({0}), {{"axis", 3}}), HasSubstr("axis 3"));
  EXPECT_THAT(message("Expand", int64s({INT64_MAX, 2, 4})), HasSubstr("too large"));
}

TEST(Shapes, OpenDimensionsAreSettledOrRefused) {
  TestModel model;
  add_relu(model.input("x", DType::f32, {"batch", 3, "width"}).input("z", DType::f32, {"batch"}));
  const auto shape = [&](const ImportOptions& options, int input) {
    const graph::Graph graph = import(model, options);
    return graph[graph.inputs[input].node].type.shape;
  };
  EXPECT_THAT(shape({.dims = {{"width", 5}}}, 0), ElementsAre(1, 3, 5));
  EXPECT_THAT(shape({.shapes = {{"x", {4, 3, 2}}}}, 1), ElementsAre(4));
  EXPECT_THAT(refusal(model), AllOf(HasSubstr("--shape x="), HasSubstr("--dim width=")));
  EXPECT_THAT(OnnxModel::load(model.save()).survey({}).problem, HasSubstr("--shape"));
  EXPECT_THAT(refusal(model, {.dims = {{"widht", 5}}}), HasSubstr("did you mean 'width'"));
  EXPECT_THAT(refusal(model, {.shapes = {{"image", {1}}}}), HasSubstr("no input 'image'"));
  EXPECT_THAT(refusal(model, {.shapes = {{"x", {1, 4, 2}}}}),
              AllOf(HasSubstr("float32[batch x 3 x width]"), HasSubstr("1x4x2")));
  EXPECT_THAT(refusal(model, {.shapes = {{"x", {4, 3, 2}}}, .dims = {{"batch", 2}}}),
              HasSubstr("--dim sets batch to 2"));
}

TEST(Shapes, ABatchSizeThatTheGraphHasBakedInIsRefused) {
  TestModel model;
  model.input("x", DType::f32, {"batch", 6}).constant("shape", int64s({1, 2, 3}));
  model.node("Reshape", {"x", "shape"}, {"y"}).output("y");
  EXPECT_EQ(run(import(model), {counting({1, 6})}), counting({1, 2, 3}));
  EXPECT_THAT(refusal(model, {.dims = {{"batch", 3}}}),
              AllOf(HasSubstr("3x6"), HasSubstr("1x2x3")));
}

TEST(Shapes, ArithmeticOnThemNeedsNoValues) {
  TestModel model;
  model.constant("order", int64s({1, 0})).node("Shape", {"x"}, {"shape"});
  model.node("Gather", {"shape", "order"}, {"swapped"}).node("Reshape", {"x", "swapped"}, {"y"});
  EXPECT_EQ(run(model, counting({2, 3})), counting({3, 2}));
}

TEST(Shapes, AnInputThatDecidesOneBecomesAConstant) {
  TestModel model;
  model.input("shape", DType::i64, {2}).input("x", DType::f32, {6});
  model.node("Reshape", {"x", "shape"}, {"y"}).output("y");
  EXPECT_THAT(refusal(model), HasSubstr("--input shape="));
  EXPECT_THAT(refusal(model, {.values = {{"shape", int64s({6})}}}), HasSubstr("int64[2]"));
  const graph::Graph graph =
      import(model, {.values = {{"shape", int64s({2, 3})}, {"x", Tensor(DType::f32, {6})}}});
  EXPECT_EQ(run(graph, {counting({6})}), counting({2, 3}));
}

TEST(Weights, AnInitializerListedAsAnInputIsAConstant) {
  TestModel model(8);
  model.input("w", DType::f32, {2, 2}).constant("w", counting({2, 2}));
  model.input("b", DType::f32, {2}).constant("b", floats({2}, {10, 20}));
  model.node("Gemm", {"x", "w", "b"}, {"t"}).node("Gemm", {"t", "w", "b"}, {"y"}, {{"transB", 1}});
  // t is (11, 22).
  EXPECT_THAT(numbers(run(model, floats({1, 2}, {1, 0}))), ElementsAre(65, 141));
  EXPECT_EQ(OnnxModel::load(model.save()).inputs().size(), 1);
}

TEST(Weights, DataMustAgreeWithItsShape) {
  TestModel model;
  add_relu(model.constant("x", counting({2}))).graph().mutable_initializer(0)->set_dims(0, 3);
  EXPECT_THAT(refusal(model), AllOf(HasSubstr("tensor 'x'"), HasSubstr("8 bytes")));
}

TEST(Weights, AnExternalFileIsOpenedOnlyForItsValues) {
  TestModel model;
  const OnnxModel loaded = OnnxModel::load(add_external_product(model, "w.data").save());
  EXPECT_THAT(loaded.absent_weight_files(), ElementsAre("w.data"));
  const graph::Graph graph = loaded.import({});
  const auto product = [&] { return numbers(run(graph, {floats({1, 2}, {1, 10})})); };
  EXPECT_THAT(refusal(product), AllOf(HasSubstr("w.data"), HasSubstr("--random-weights")));
  write_file(model.folder() / "w.data", bytes_of(counting({2, 2})));
  EXPECT_THAT(refusal(product), HasSubstr("ends at 19"));
  write_file(model.folder() / "w.data", "..." + bytes_of(counting({2, 2})));
  EXPECT_THAT(product(), ElementsAre(31, 42));
  EXPECT_THAT(loaded.absent_weight_files(), IsEmpty());
}

TEST(Weights, AShortFileIsRefusedAtImportOnlyIfValuesAreWanted) {
  TestModel model;
  add_external_product(model, "w.data");
  write_file(model.folder() / "w.data", bytes_of(counting({2, 2})));
  EXPECT_NO_THROW(import(model));
  EXPECT_THAT(refusal(model, {.check_weights = true}),
              AllOf(HasSubstr("y_node"), HasSubstr("ends at 19")));
}

TEST(Weights, ExternalDataMustLieInTheModelsFolder) {
  TestModel elsewhere;
  const std::filesystem::path data = elsewhere.folder() / "w.data";
  write_file(data, std::string(19, '\0'));
  TestModel absolute;
  EXPECT_THAT(refusal(add_external_product(absolute, data)), HasSubstr("outside"));
  TestModel relative;
  add_external_product(relative, "sub/.." / data.lexically_relative(relative.folder()));
  EXPECT_THAT(refusal(relative), HasSubstr("outside"));
  TestModel linked;
  std::filesystem::create_symlink(data, linked.folder() / "link");
  const graph::Graph graph = import(add_external_product(linked, "link"));
  EXPECT_THAT(refusal([&] { run(graph, {counting({1, 2})}); }), HasSubstr("outside"));
}

TEST(Weights, AnExternalLimitIsNotReadAtImport) {
  TestModel model;
  model.input("x", DType::f32, {2}).external("low", {DType::f32, {}}, "absent.data");
  EXPECT_NO_THROW(import(model.node("Clip", {"x", "low"}, {"y"}).output("y")));
}

TEST(RandomWeights, NeverDecideAShape) {
  TestModel model;
  model.input("x", DType::f32, {2}).external("shape", {DType::i64, {1}}, "absent.data");
  model.node("Reshape", {"x", "shape"}, {"y"}).output("y");
  EXPECT_THAT(refusal(model, {.random_weights = true}), HasSubstr("absent.data"));
}

TEST(RandomWeights, AreRepeatableAndKeepADeepNetworkInRange) {
  TestModel model;
  model.input("x0", DType::f32, {1, 32, 6, 6}).output("x20");
  for (int layer = 0; layer < 20; ++layer) {
    const auto name = [&](const char* stem) { return stem + std::to_string(layer); };
    model.external(name("w"), {DType::f32, {32, 32, 3, 3}}, "absent.data");
    for (const char* stem : {"scale", "bias", "mean", "variance"}) {
      model.external(name(stem), {DType::f32, {32}}, "absent.data");
    }
    model.node("Conv", {name("x"), name("w")}, {name("c")}, {{"auto_pad", "SAME_UPPER"}});
    model.node("BatchNormalization",
               {name("c"), name("scale"), name("bias"), name("mean"), name("variance")},
               {name("n")});
    model.node("Relu", {name("n")}, {"x" + std::to_string(layer + 1)});
  }
  const auto result = [&] {
    return run(import(model, {.random_weights = true}),
               {Tensor::filled(DType::f32, {1, 32, 6, 6}, 1)});
  };
  const Tensor y = result();
  EXPECT_EQ(y, result());
  double squares = 0;
  for (const double value : numbers(y)) squares += value * value;
  EXPECT_THAT(std::sqrt(squares / static_cast<double>(y.count())),
              AllOf(::testing::Gt(0.05), ::testing::Lt(20)));
}

TEST(Document, AModelPastTheLimitKeepsItsWeightsBesideIt) {
  const std::filesystem::path model = SYSTOLA_SOURCE_DIR "/examples/digits/model.onnx";
  const std::filesystem::path folder =
      ::testing::TempDir() + fmt::format("systola-large-{}", getpid());
  make_directory(folder);
  Document(model).write(folder / "apart.onnx", 1000);
  EXPECT_LT(file_size(folder / "apart.onnx"), file_size(model) / 4);
  Document(folder / "apart.onnx").write(folder / "joined.onnx");
  Document(model).write(folder / "same.onnx");
  EXPECT_EQ(read_file(folder / "joined.onnx"), read_file(folder / "same.onnx"));
  remove_all(folder);
}

}  // namespace
}  // namespace systola::onnx_import
