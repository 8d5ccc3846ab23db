// The public API, through the shared library alone.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "tests/support/api_models.h"

namespace systola::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;

auto refuses(const std::string& text) {
  return ThrowsMessage<InputError>(HasSubstr(text));
}

fs::path source(const std::string& path) {
  return fs::path(SYSTOLA_SOURCE_DIR) / path;
}

std::string contents(const fs::path& file) {
  std::ostringstream text;
  text << std::ifstream(file, std::ios::binary).rdbuf();
  return text.str();
}

Model identity(ElementType type, const Shape& shape) {
  return ModelBuilder(21)
      .input("x", type, shape)
      .node({"Identity", {"x"}, {"y"}})
      .output("y", type)
      .build();
}

class Api : public ::testing::Test {
 protected:
  Api() { fs::create_directories(folder_); }
  ~Api() override {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  Session open(const Model& model, SessionOptions options) {
    options.on_warning = [this](const std::string& text) { warnings_.push_back(text); };
    return Session(model, options);
  }

  // As the command line writes it.
  fs::path compiled(const std::string& options) const {
    fs::path program = folder_ / "program";
    std::ostringstream command;
    command << fs::path(SYSTOLA_PROGRAM) << " compile " << digits_ << " -o " << program << " "
            << options << " >" << folder_ / "log" << " 2>&1";
    EXPECT_EQ(std::system(command.str().c_str()), 0) << contents(folder_ / "log");
    return program;
  }

  const fs::path folder_ = fs::temp_directory_path() / ("systola-api-" + std::to_string(getpid()));
  const fs::path digits_ = source("examples/digits/model.onnx");
  const fs::path calibration_ = source("examples/digits/calibration.npy");
  const Inputs seven_{{"image", Image::load(source("examples/classify-image/seven.png"),
                                            {.mean = {255}, .scale = {-16.0 / 255}})}};
  const TwoLayers net_;
  const Tensor x_ = TwoLayers::input(4);
  std::vector<std::string> warnings_;
};

TEST_F(Api, ATensorChecksItsSizeAndType) {
  const Tensor tensor({2}, std::vector<int16_t>{1, -2});
  EXPECT_EQ(name_of(tensor.type()), "int16");
  EXPECT_EQ(tensor.cast(ElementType::float16).values<Float16>()[1].bits, 0xc000);
  EXPECT_THAT([&] { tensor.values<float>(); }, refuses("int16[2], not float32"));
  EXPECT_THAT([] { Tensor({3}, std::vector<float>(2)); }, refuses("needs 12 bytes"));
  EXPECT_THAT([] { Tensor({-1, -1}, std::vector<float>(1)); }, refuses("the shape -1x-1"));
}

TEST_F(Api, AModelFromAFileOrBytesDeclaresItsPorts) {
  for (const Model& model : {Model::load(digits_), Model::from_bytes(contents(digits_))}) {
    const Port& input = model.inputs().at(0);
    EXPECT_EQ(input.name, "image");
    EXPECT_EQ(input.type, ElementType::float32);
    EXPECT_EQ(input.dims->at(0).name, "batch");
    EXPECT_FALSE(input.dims->at(0).size);
    EXPECT_EQ(input.dims->at(3).size, 8);
    EXPECT_EQ(model.outputs().at(0).name, "scores");
  }
  EXPECT_THAT([&] { Model::load(folder_ / "absent.onnx"); }, refuses("absent.onnx: No such file"));
  EXPECT_THAT([&] { Model::from_bytes(contents(digits_).substr(0, 999), "cut"); },
              refuses("cut: this is not an ONNX model"));
}

TEST_F(Api, ItCompilesTheCommandLinesProgram) {
  const Model model = Model::load(digits_);
  const std::string program = compile_program(
      model, {.config = "{base: tiny8, array: {rows: 4}}", .timing_only = true, .no_fusion = true});
  EXPECT_TRUE(program ==
              contents(compiled("--config tiny8 --set array.rows=4 --timing-only --no-fusion")));
  EXPECT_THAT([&] { compile_program(Model::from_bytes(program)); }, refuses("already a compiled"));
  EXPECT_THAT([&] { compile_program(model, {.technology = "7nm"}); }, refuses("is for a run"));
}

TEST_F(Api, FiguresCountAddedInstructions) {
  const fs::path example = source("examples/custom-instruction");
  const Session session = open(Model::load(example / "model.onnx"),
                               {.config = example / "config.yaml", .timing_only = true});
  EXPECT_GT(session.run({}).figures.added_instructions.at("gelu"), 0);
}

TEST_F(Api, ProgressMayAbandonACall) {
  struct Stop {};
  bool stops = true;
  const auto on_progress = [&](std::string_view task, int64_t /*done*/, int64_t /*total*/) {
    if (stops && task == "simulating") throw Stop();
  };
  const Session session =
      open(Model::load(digits_), {.timing_only = true, .on_progress = on_progress});
  EXPECT_THROW(session.run({}), Stop);
  stops = false;
  EXPECT_GT(session.run({}).figures.cycles, 0);
}

TEST_F(Api, FloatDevicesGiveOutputsAndNamedTensors) {
  const Model model = net_.model(4);
  for (const std::string device : {"reference", "cpu"}) {
    const Session session = open(model, {.device = device});
    const Result all = session.run({{"x", x_}});
    EXPECT_THAT(all.names, ElementsAre("y"));
    EXPECT_EQ(floats(all.at("y")), net_.output(x_));
    EXPECT_EQ(all.figures.device, device);
    EXPECT_EQ(all.figures.macs, 4 * 24 * 32 + 4 * 32 * 8);
    EXPECT_FALSE(all.figures.cycles);

    const Result both = session.run({{"x", x_}}, {"y", "hidden"});
    EXPECT_EQ(floats(both.outputs.at(0)), net_.output(x_));
    EXPECT_EQ(floats(both.outputs.at(1)), net_.hidden(x_));
    EXPECT_EQ(session.run({{"x", x_}}, {"hidden"}).figures.macs, 4 * 24 * 32);
  }
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(Api, QuantisedDevicesGiveTheSameBits) {
  const Model model = net_.model(4);
  const auto run = [&](const std::string& device) {
    return floats(open(model, {.device = device, .calibration = {{{"x", x_}}}, .quantized = true})
                      .run({{"x", x_}})
                      .at("y"));
  };
  const std::vector<float> reference = run("reference");
  EXPECT_THAT(reference, Pointwise(FloatNear(4), net_.output(x_)));
  EXPECT_NE(reference, net_.output(x_));
  for (const char* device : {"cpu", "functional", "systemc", "ptx-sim"}) {
    EXPECT_EQ(run(device), reference) << device;
  }
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(Api, TheGpuAndItsSimulatorAgree) {
  // Once the mock is loaded, it answers to the driver's name.
  ASSERT_NE(::dlopen(SYSTOLA_MOCK_CUDA, RTLD_NOW), nullptr);
  for (const std::string device : {"gpu", "ptx-sim"}) {
    const Result result = open(net_.model(4), {.device = device}).run({{"x", x_}});
    EXPECT_THAT(floats(result.at("y")), Pointwise(FloatNear(1e-3), net_.output(x_)));
    EXPECT_EQ(result.figures.device, device);
    EXPECT_FALSE(result.figures.latency_ms || result.figures.layers.at(0).seconds);
  }
}

TEST_F(Api, FiguresAreTheCommandLines) {
  const Model model = Model::load(digits_);
  SessionOptions options{.config = "tiny8", .calibrate = calibration_};
  const Figures figures = open(model, options).run(seven_).figures;
  EXPECT_EQ(figures.device, "systemc");
  int64_t cycles = 0;
  for (const Figures::Layer& layer : figures.layers) cycles += layer.cycles.value();
  EXPECT_EQ(figures.cycles, cycles);
  EXPECT_DOUBLE_EQ(figures.utilization.value(), figures.macs / 64.0 / cycles);

  options.timing_only = true;
  const Result timed = open(model, options).run({});
  EXPECT_EQ(timed.figures.cycles, cycles);
  EXPECT_THAT(timed.outputs, IsEmpty());
  options.settings = {"dram.latency=400"};
  EXPECT_GT(open(model, options).run({}).figures.cycles, cycles);
}

TEST_F(Api, FiguresHaveEnergyAndArea) {
  const Model model = Model::load(digits_);
  const Figures figures = open(model, {.timing_only = true}).run({}).figures;
  EXPECT_EQ(figures.technology, "45nm");
  double layers_mj = 0;
  for (const Figures::Layer& layer : figures.layers) layers_mj += layer.energy_mj.value();
  EXPECT_NEAR(layers_mj / figures.energy_mj.value(), 1, 1e-12);
  EXPECT_DOUBLE_EQ(figures.energy_breakdown_mj.at("dram"),
                   (*figures.dram_read_bytes + *figures.dram_write_bytes) * 8 * 8e-9);
  EXPECT_DOUBLE_EQ(figures.area_breakdown_mm2.at("sram"), (256 + 64) * 8192 * 0.76e-6);

  const Figures smaller = open(model, {.timing_only = true, .technology = "7nm"}).run({}).figures;
  EXPECT_LT(smaller.area_mm2.value(), figures.area_mm2.value());
  const auto on_cpu = [&] { open(model, {.device = "cpu", .technology = "7nm"}).run(seven_); };
  EXPECT_THAT(on_cpu, refuses("--technology needs a device that counts cycles"));
}

TEST_F(Api, AProgramRunsAsItsModelDoes) {
  const auto scores = [&](const Model& model, const SessionOptions& options) {
    return floats(open(model, options).run(seven_, {"scores"}).outputs.at(0));
  };
  const Model model = Model::load(digits_);
  const fs::path npu = compiled("--calibrate '" + calibration_.string() + "'");
  const std::vector<float> expected = scores(model, {.calibrate = calibration_});
  EXPECT_EQ(scores(Model::load(npu), {}), expected);
  EXPECT_EQ(scores(Model::from_bytes(contents(npu)), {.device = "functional"}), expected);
  EXPECT_THAT([&] { open(Model::load(npu), {.config = "tiny8"}); }, refuses("its own config"));
  EXPECT_THAT([&] { open(Model::load(npu), {}).run(seven_, {"image"}); }, refuses("only scores"));

  const Model cpu = Model::from_bytes(contents(compiled("--target cpu")));
  EXPECT_EQ(scores(cpu, {}), scores(model, {.device = "cpu"}));
  EXPECT_THAT([&] { open(cpu, {.kernels = [](const Operation&) { return Kernel(); }}); },
              refuses("needs the model"));
}

TEST_F(Api, AProgramWithHostStagesIsReadFromBytes) {
  const std::string bytes = contents(source("tests/cli/samples/staged_v1.npu"));
  EXPECT_FALSE(Model::from_bytes(bytes).outputs().empty());
  EXPECT_THAT([&] { Model::from_bytes(bytes.substr(0, 99), "p"); },
              refuses("p: the program is cut"));
}

TEST_F(Api, HostOperatorsAreNamed) {
  const Model model = ModelBuilder(21)
                          .input("x", ElementType::float32, {4, 24})
                          .node({.op = "Tan", .inputs = {"x"}, .outputs = {"y"}, .name = "tan"})
                          .output("y")
                          .build();
  EXPECT_THAT(open(model, {}).run({{"x", x_}}).figures.host_ops, ElementsAre("tan"));
  EXPECT_THAT([&] { open(model, {.no_host = true}).run({{"x", x_}}); }, refuses("tan"));
}

TEST_F(Api, WithoutCalibrationTheFirstInputsServeWithOneWarning) {
  const Session session = open(net_.model(4), {.device = "functional"});
  for (int i = 0; i < 2; ++i) {
    EXPECT_THAT(floats(session.run({{"x", x_}}).at("y")), Pointwise(FloatNear(4), net_.output(x_)));
  }
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("calibrated on these same inputs")));
}

TEST_F(Api, ImagesCalibrateFromAFolderOrFromMemory) {
  fs::copy(source("examples/classify-image/seven.png"), folder_);
  const Model model = Model::load(digits_);
  const Session files = open(
      model, {.calibrate = folder_, .calibrate_images = {.mean = {255}, .scale = {-16.0 / 255}}});
  const Session memory = open(model, {.calibration = {seven_}});
  EXPECT_EQ(floats(files.run(seven_).at("scores")), floats(memory.run(seven_).at("scores")));
  EXPECT_THAT(warnings_, Contains("images for 'image': they are resized to 8 high and 8 wide"));
}

// One row of two pixels: (1, 2, 3) and (4, 5, 6).
TEST_F(Api, AnImageTakesItsInputsTypeAndLayout) {
  const Image image = Image::from_bytes(contents(source("tests/runtime/samples/two_pixels.png")),
                                        {.color = ImageOptions::Color::bgr, .scale = {0.5}});
  const Session session = open(identity(ElementType::float16, {1, 3, -1, -1}), {.device = "cpu"});
  const Tensor y = session.run({{"x", image}}).at("y");
  EXPECT_EQ(y.type(), ElementType::float16);
  EXPECT_THAT(y.shape(), ElementsAre(1, 3, 1, 2));
  EXPECT_THAT(floats(y.cast(ElementType::float32)), ElementsAre(1.5, 3, 1, 2.5, 0.5, 2));
  EXPECT_THAT([&] { session.run({{"x", Image::from_bytes("GIF89a")}}); }, refuses("not a PNG"));
}

TEST_F(Api, OpenShapesFollowTheInputsUnlessTheOptionsSettleThem) {
  const Session session = open(net_.model(-1), {.device = "reference"});
  // More shapes than the session keeps programs for.
  for (int i = 0; i < 30; ++i) {
    const Tensor x = TwoLayers::input(1 + i % 12, i);
    EXPECT_EQ(floats(session.run({{"x", x}}).at("y")), net_.output(x));
  }
  const Session settled = open(net_.model(-1), {.device = "reference", .shapes = {{"x", {2, 24}}}});
  EXPECT_THAT([&] { settled.run({{"x", x_}}); }, refuses("its shape is 4x24"));
}

TEST_F(Api, AnInputThatDecidesAShapeIsCompiledForEachValue) {
  const Session session = open(ModelBuilder(21)
                                   .input("x", ElementType::float32, {4, 24})
                                   .input("to", ElementType::int64, {2})
                                   .node({"Reshape", {"x", "to"}, {"y"}})
                                   .output("y")
                                   .build(),
                               {.device = "cpu"});
  for (const Shape& shape : {Shape{2, 48}, Shape{96, 1}, Shape{2, 48}}) {
    EXPECT_EQ(session.run({{"x", x_}, {"to", Tensor({2}, shape)}}).at("y").shape(), shape);
  }
}

TEST_F(Api, ASessionOutlivesABuiltModelButThenCompilesNoMore) {
  const Session session = open(net_.model(4), {.device = "cpu", .fetch = {"hidden", "y"}});
  EXPECT_EQ(session.outputs().at(0).name, "hidden");
  EXPECT_EQ(floats(session.run({{"x", x_}}, {"hidden"}).outputs.at(0)), net_.hidden(x_));
  EXPECT_THAT([&] { session.run({{"x", x_}}, {"sums"}); }, refuses("keep the Model"));
}

TEST_F(Api, ADroppedModelIsReadAgainFromAFileThatHasNotChanged) {
  const fs::path file = folder_ / "model.onnx";
  fs::copy(digits_, file);
  const Session session = open(Model::load(file), {.device = "reference"});
  EXPECT_THAT(session.run(seven_, {"image"}).at("image").shape(), ElementsAre(1, 1, 8, 8));
  fs::last_write_time(file, fs::last_write_time(file) + std::chrono::seconds(1));
  EXPECT_NO_THROW(session.run(seven_, {"image"}));
  EXPECT_THAT([&] { session.run(seven_, {"image", "scores"}); }, refuses("has changed"));
}

TEST_F(Api, ASessionNeverCompilesForAConfigurationThatHasChanged) {
  std::ofstream(folder_ / "base.yaml") << "array.rows: 4\n";
  std::ofstream(folder_ / "design.yaml") << "base: base.yaml\n";
  const Model model = net_.model(4);
  const Session session = open(model, {.config = folder_ / "design.yaml"});
  const Figures before = session.run({{"x", x_}}).figures;
  EXPECT_EQ(session.run({{"x", x_}}, {"hidden"}).figures.area_mm2, before.area_mm2);
  std::ofstream(folder_ / "base.yaml") << "array.rows: 16\n";
  EXPECT_EQ(session.run({{"x", x_}}).figures.cycles, before.cycles);
  EXPECT_THAT([&] { session.run({{"x", x_}}, {"sums"}); }, refuses("design.yaml: it has changed"));
}

TEST_F(Api, BadOptionsAndInputsAreRefusedByName) {
  const Model model = net_.model(4);
  EXPECT_THAT([&] { open(model, {.device = "cpv"}); }, refuses("did you mean 'cpu'"));
  EXPECT_THAT([&] { open(model, {.config = "tiny9"}); }, refuses("tiny9"));
  EXPECT_THAT([&] { open(model, {.device = "cpu", .threads = 0}); }, refuses("threads"));
  EXPECT_THAT([&] { open(model, {.device = "cpu", .timing_only = true}); }, refuses("cycles"));
  EXPECT_THAT([&] { open(model, {.fetch = {"hiden"}}); }, refuses("did you mean 'hidden'"));
  EXPECT_THAT([&] { open(model, {.calibration = {Inputs()}}); }, refuses("'x' has no value"));
  const Session session = open(model, {.device = "cpu"});
  EXPECT_THAT([&] { session.run({}); }, refuses("'x' has no value"));
  EXPECT_THAT([&] { session.run({{"x", x_}, {"z", x_}}); }, refuses("no input 'z'"));
  EXPECT_THAT([&] { session.run({{"x", small_numbers({2, 4, 24}, 0)}}); }, refuses("one sample"));
  EXPECT_THAT([&] { session.run({{"x", x_}}).at("z"); }, refuses("no tensor 'z'"));
}

TEST_F(Api, ABuiltModelIsChecked) {
  const auto with = [](const Node& node) {
    return ModelBuilder(21).input("x", ElementType::float32, {2}).node(node).output("y").build("m");
  };
  EXPECT_THAT([&] { with({"Relu", {"z"}, {"y"}}); }, refuses("m: node 'Relu:y' reads 'z'"));
  EXPECT_THAT([&] { open(with({"Rleu", {"x"}, {"y"}}), {}); }, refuses("1 unsupported node"));
  const Session leaky =
      open(with({"LeakyRelu", {"x"}, {"y"}, {{"alpha", 0.5}}}), {.device = "cpu"});
  EXPECT_THAT(floats(leaky.run({{"x", Tensor({2}, std::vector<float>{-4, 4})}}).at("y")),
              ElementsAre(-2, 4));
}

TEST_F(Api, AHandWrittenKernelIsUsedAndReported) {
  std::vector<Operation> offered;
  const auto kernels = [&](const Operation& op) -> Kernel {
    offered.push_back(op);
    if (op.nodes.at(0) != "second") return nullptr;
    return [](std::span<const void* const> operands, void* result) {
      std::copy_n(static_cast<const float*>(operands[0]), 4 * 8, static_cast<float*>(result));
    };
  };
  const Result result = open(net_.model(4), {.device = "cpu", .kernels = kernels}).run({{"x", x_}});
  std::vector<float> expected = net_.hidden(x_);
  expected.resize(4 * 8);
  EXPECT_EQ(floats(result.at("y")), expected);
  EXPECT_EQ(offered.back().kind, "matmul");
  EXPECT_THAT(offered.back().operands.at(1).shape, ElementsAre(32, 8));
  EXPECT_THAT(result.figures.host_ops, IsEmpty());
  for (const Figures::Layer& layer : result.figures.layers) {
    EXPECT_EQ(layer.hand_written, layer.name == "second");
    EXPECT_TRUE(layer.seconds);
  }
  EXPECT_THAT([&] { open(net_.model(4), {.kernels = kernels}); }, refuses("only for 'cpu'"));
}

TEST_F(Api, AQuantisedKernelThatFollowsItsOperationGivesTheSameBits) {
  const auto kernels = [](const Operation& op) -> Kernel {
    return [op](std::span<const void* const> operands, void* result) {
      const auto at = [&](int operand, int64_t i) {
        const bool is_signed = op.operands[operand].type == ElementType::int8;
        const int byte = static_cast<const uint8_t*>(operands[operand])[i];
        return (is_signed && byte > 127 ? byte - 256 : byte) - op.operands[operand].zero_point;
      };
      const int64_t depth = op.operands[0].shape.back();
      const int64_t columns = op.result.shape.back();
      for (int64_t i = 0; i < 4 * columns; ++i) {
        int32_t sum =
            operands.size() > 2 ? static_cast<const int32_t*>(operands[2])[i % columns] : 0;
        for (int64_t k = 0; k < depth; ++k) {
          sum += at(0, i / columns * depth + k) * at(1, k * columns + i % columns);
        }
        static_cast<int32_t*>(result)[i] = sum;
      }
    };
  };
  const Inputs inputs{{"x", x_}};
  const Result ours =
      open(net_.model(4), {.device = "cpu", .quantized = true, .kernels = kernels}).run(inputs);
  EXPECT_EQ(floats(ours.at("y")), floats(open(net_.model(4), {}).run(inputs).at("y")));
  EXPECT_EQ(std::ranges::count(ours.figures.layers, true, &Figures::Layer::hand_written), 2);
}

TEST_F(Api, TrainedWeightsAreAveragedAndReachAProgramAndASession) {
  const fs::path model = source("examples/digits/model.onnx");
  const Tensor image({1, 1, 8, 8}, std::vector<float>(64, 5));
  const auto class_in = [&](const Session& session) {
    const std::vector<float> scores = floats(session.run({{"image", image}}).outputs[0]);
    return std::ranges::max_element(scores) - scores.begin();
  };
  const Session session(Model::load(model), {.device = "cpu"});
  const int64_t wanted = (class_in(session) + 1) % 10;
  const Training training = train(model, {{"image", image}}, Tensor({1}, std::vector{wanted}),
                                  folder_ / "a.onnx", {.epochs = 50});
  EXPECT_LT(training.losses.back(), training.initial_loss.value() / 10);
  average({model, folder_ / "a.onnx"}, folder_ / "mean.onnx", {1, 99});
  const Model mean = Model::load(folder_ / "mean.onnx");
  session.update(mean);
  EXPECT_EQ(class_in(session), wanted);
  const Model program = Model::from_bytes(compile_program(Model::load(model), {.device = "cpu"}));
  EXPECT_EQ(class_in(Session(Model::from_bytes(update_program(program, mean)))), wanted);
  EXPECT_GT(time_training(model).figures.cycles,
            time_training(model, {.batch_size = 1}).figures.cycles);
}

TEST_F(Api, AKernelsExceptionReachesTheCallerAndAnUnusedOneWarns) {
  const auto failing = [](const Operation&) -> Kernel {
    return [](auto, void*) { throw std::domain_error("mine"); };
  };
  const Session session = open(net_.model(4), {.device = "cpu", .kernels = failing});
  EXPECT_THROW(session.run({{"x", x_}}), std::domain_error);
  open(net_.model(4), {.device = "cpu", .kernels = [](const Operation&) { return Kernel(); }});
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("no hand-written kernel")));
}

}  // namespace
}  // namespace systola::testing
