// The GPU through every command: on the PTX simulator, on a mock driver, and in the launcher.
#include "tests/cli/fixture.h"

namespace systola::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string kLauncher = fs::path(SYSTOLA_PROGRAM).replace_filename("systola-gpu-run");

// For the programs that are started while it lives.
class Variable {
 public:
  Variable(std::string name, const std::string& value) : name_(std::move(name)) {
    if (const char* earlier = std::getenv(name_.c_str())) earlier_ = earlier;
    ::setenv(name_.c_str(), value.c_str(), 1);
  }
  ~Variable() {
    earlier_ ? ::setenv(name_.c_str(), earlier_->c_str(), 1) : ::unsetenv(name_.c_str());
  }

 private:
  std::string name_;
  std::optional<std::string> earlier_;
};

class CliOnPtx : public Cli {
 protected:
  // y = table[ids], which is also the sample program.
  void SetUp() override {
    model_.input("ids", {DType::i64, {2}});
    model_.constant("table", Tensor::of<float>({3, 2}, {1, 2, 3, 4, 5, 6}));
    model_.node("Gather", {"table", "ids"}, {"y"}).output("y").save("lookup.onnx");
    fs::copy(SYSTOLA_SOURCE_DIR "/tests/cli/samples/lookup_v1.gpu", path("lookup.gpu"));
    write_ids(2, 0);
  }
  void write_ids(int64_t first, int64_t second) const {
    write_file(path("ids.npy"), to_npy(Tensor::of<int64_t>({2}, {first, second})));
  }
  void expect_rows_looked_up() const {
    EXPECT_TRUE(tensor("out/output_0.npy") == Tensor::of<float>({2, 2}, {5, 6, 1, 2}));
  }
  // Quantised, it has a host stage between two programs.
  void write_staged() const {
    TestModel model;
    model.input("x", {DType::f32, {2, 3}});
    model.constant("w", Tensor::of<float>({3, 3}, {1, 2, 3, -4, 5, 6, 7, -8, 0.5F}));
    model.node("MatMul", {"x", "w"}, {"a"}).node("Atan", {"a"}, {"b"});
    model.node("MatMul", {"b", "w"}, {"y"}).output("y").save("staged.onnx");
    fs::copy(model.folder() / "staged.onnx", path("staged.onnx"));
  }
};

class CliOnMockGpu : public CliOnPtx {
 protected:
  Outcome launch(const std::vector<std::string>& arguments) const {
    return run_systola(model_.folder(), arguments, {}, kLauncher);
  }
  // How often each of the driver's functions has been called.
  std::map<std::string, int> take_calls() const {
    std::map<std::string, int> calls;
    std::istringstream names(text("calls"));
    for (std::string name; names >> name;) ++calls[name];
    fs::remove(path("calls"));
    return calls;
  }

  Variable library_{"LD_LIBRARY_PATH", fs::path(SYSTOLA_MOCK_CUDA).parent_path()};
  Variable log_{"MOCK_CUDA_LOG", "calls"};
};

TEST_F(CliOnPtx, ReportsCountsAndNoTime) {
  const Outcome outcome = succeed("run model.onnx --on ptx-sim --json run.json");
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("warp instructions"), ContainsRegex("GPU time +none"),
                                 HasSubstr("to simulate"), Not(HasSubstr("GFLOP/s"))));
  const Json figures = json("run.json");
  for (const char* key : {"macs", "warp_instructions", "global_read_bytes"}) {
    int64_t sum = 0;
    for (const Json& layer : figures["layers"]) sum += layer[key].get<int64_t>();
    EXPECT_GT(sum, 0) << key;
    EXPECT_EQ(sum, figures[key]) << key;
  }
  EXPECT_FALSE(figures.contains("gpu_seconds") || figures["layers"][0].contains("seconds"));
  EXPECT_EQ(figures["processor"], "PTX for sm_75");
  EXPECT_EQ(figures["host_ops"], Json::array());
  expect_keys_in_manual({figures, figures["layers"][0]});
}

TEST_F(CliOnPtx, AProgramGivesTheModelsBits) {
  for (const std::string option :
       {"", " --float16 --gpu-arch sm_80", " --quantized --calibrate calibration.npy"}) {
    succeed("run model.onnx --on ptx-sim --output-dir direct" + option);
    succeed("compile model.onnx --target gpu --no-host -o p.gpu" + option);
    succeed("run p.gpu --on ptx-sim --repeat 1 --output-dir saved");
    EXPECT_TRUE(tensor("saved/output_0.npy") == tensor("direct/output_0.npy")) << option;
  }
  EXPECT_THAT(succeed("inspect p.gpu").out, AllOf(HasSubstr("quantised"), HasSubstr("sm_75")));
}

TEST_F(CliOnPtx, RunsTheSampleProgramAndRefusesABadIndex) {
  succeed("run lookup.gpu --on ptx-sim --input ids.npy --output-dir out");
  expect_rows_looked_up();
  write_ids(0, 77);
  expect_failure(2, "run lookup.gpu --on ptx-sim --input ids.npy", "77");
}

TEST_F(CliOnPtx, EmitsItsPtxInTheFolder) {
  succeed("compile lookup.onnx --target gpu --gpu-arch sm_86 -o p.gpu --emit stages");
  std::string ptx;
  for (const auto& file : fs::directory_iterator(path("stages"))) {
    if (file.path().extension() == ".ptx") ptx += read_file(file);
  }
  EXPECT_THAT(ptx, HasSubstr(".target sm_86"));
  EXPECT_THAT(text("p.gpu"), HasSubstr(ptx));
}

TEST_F(CliOnPtx, RefusesWhatWouldMislead) {
  expect_failure(2, "run absent.onnx --on gpu", "'gpu' is absent");
  expect_failure(2, "run lookup.gpu", "'gpu' is absent");
  expect_failure(2, "run lookup.gpu --on cpu", "program for the GPU");
  expect_failure(2, "run lookup.gpu --on ptx-sim --gpu-arch sm_80", "needs the model");
  expect_failure(2, "run model.onnx --on cpu --gpu-arch sm_80", "is for the GPU");
  expect_failure(2, "run model.onnx --on ptx-sim --gpu-arch sm_70", "sm_75");
  expect_failure(2, "run model.onnx --on ptx-sim --threads 2", "is for the CPU");
  expect_failure(2, "run model.onnx --on ptx-sim --config tiny8", "is for the NPU");
  expect_failure(2, "run model.onnx --on ptx-sim --timing-only", "counts cycles");
  expect_failure(2, "compile model.onnx --target gpu -o p --export-c c", "is for the CPU");
  for (const std::string command : {"check", "compare", "disasm -o p.s", "asm -o p.npu"}) {
    expect_failure(2, command + " lookup.gpu", "program for the GPU");
  }
}

TEST_F(CliOnPtx, CompareGivesTheErrorAndNoTime) {
  const Outcome outcome =
      succeed("compare model.onnx --on reference,cpu,gpu,ptx-sim --gpu-arch 80 --json out.json");
  EXPECT_THAT(outcome.out, AllOf(ContainsRegex("gpu +absent"), HasSubstr("No GPU was timed")));
  const Json simulated = json("out.json")["devices"][2];
  EXPECT_EQ(simulated["device"], "ptx-sim");
  EXPECT_LT(simulated["relative_error"], 1e-5);
  EXPECT_FALSE(simulated.contains("latency_ms") || simulated.contains("speed_up"));
}

TEST_F(CliOnPtx, QuantisedItGivesTheNpusBitsThroughHostStagesToo) {
  succeed("compare model.onnx --quantized --calibrate calibration.npy --on functional,ptx-sim");
  write_staged();
  succeed("compare staged.onnx --quantized --on functional,ptx-sim");
  succeed("run staged.onnx --quantized --on ptx-sim --json run.json");
  EXPECT_EQ(json("run.json")["host_ops"], Json::array({"b_node"}));
  expect_failure(2, "run staged.onnx --quantized --on ptx-sim --no-host", "b_node");
  expect_failure(2, "compile staged.onnx --quantized --random-weights --target gpu -o p.gpu",
                 "host's stages");
}

TEST_F(CliOnPtx, EveryReportNamesAPrimitiveThatHasNoKernel) {
  TestModel model;
  model.input("x", {DType::f64, {5}}).node("Tan", {"x"}, {"y"});
  model.output("y", DType::f64).save("tan.onnx");
  fs::copy(model.folder() / "tan.onnx", path("tan.onnx"));
  for (const char* line : {"compile tan.onnx --target gpu -o p.gpu", "inspect p.gpu",
                           "run p.gpu --on ptx-sim --json run.json",
                           "compare tan.onnx --on reference,ptx-sim --json out.json"}) {
    EXPECT_THAT(succeed(line).out, ContainsRegex("y_node, on the host|host[^\n]*y_node")) << line;
  }
  EXPECT_EQ(json("run.json")["host_ops"], Json::array({"y_node"}));
  EXPECT_EQ(json("out.json")["devices"][1]["host_ops"], Json::array({"y_node"}));
  EXPECT_EQ(json("out.json")["devices"][1]["differing_values"], 0);
  expect_failure(2, "run tan.onnx --on ptx-sim --no-host", "y_node");
  expect_failure(2, "run p.gpu --on ptx-sim --no-host", "y_node");
}

TEST_F(CliOnMockGpu, TimesKernelsByEventsAndTransfersApart) {
  const Outcome outcome = succeed("run model.onnx --on gpu --output-dir gpu --json run.json");
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("ms of kernels"), HasSubstr("ms up")));
  succeed("run model.onnx --on ptx-sim --gpu-arch sm_80 --output-dir simulated");
  EXPECT_TRUE(tensor("gpu/output_0.npy") == tensor("simulated/output_0.npy"));
  const Json figures = json("run.json");
  EXPECT_EQ(figures["processor"], "PTX for sm_80 on Mock GPU (sm_80), CUDA 12.4");
  EXPECT_THAT(figures["gpu_seconds"].get<double>(),
              DoubleNear(1e-3 * static_cast<double>(figures["layers"].size()), 1e-9));
  for (const Json& layer : figures["layers"]) EXPECT_EQ(layer["seconds"], 1e-3);
  EXPECT_GT(figures["upload_seconds"], 0);
  EXPECT_FALSE(figures.contains("warp_instructions"));
  expect_keys_in_manual({figures});
}

TEST_F(CliOnMockGpu, ARepeatReplaysTheGraphAndUploadsOnlyTheInput) {
  succeed("run lookup.gpu --input ids.npy");
  std::map<std::string, int> once = take_calls();
  EXPECT_EQ(once["cuGraphLaunch"], 2);  // with the warm-up
  succeed("run lookup.gpu --input ids.npy --repeat 4");
  std::map<std::string, int> calls = take_calls();
  EXPECT_EQ(calls["cuGraphLaunch"], 5);
  // Each repeat also has a turn in the pass that times single kernels.
  EXPECT_EQ(calls["cuMemcpyHtoDAsync_v2"], once["cuMemcpyHtoDAsync_v2"] + 2 * 3);
  EXPECT_EQ(calls["cuMemAlloc_v2"], once["cuMemAlloc_v2"]);
  EXPECT_EQ(calls["cuGraphInstantiate_v2"], 1);
}

TEST_F(CliOnMockGpu, CompareShowsTheMeasuredTime) {
  write_staged();
  const Outcome outcome = succeed("compare staged.onnx --quantized --on cpu,gpu --json out.json");
  EXPECT_THAT(outcome.out, AllOf(ContainsRegex("gpu .*Mock GPU.* measured"),
                                 HasSubstr("leaves out transfers"), Not(HasSubstr("alone"))));
  const Json gpu = json("out.json")["devices"][1];
  EXPECT_GT(gpu["host_ops_seconds"], 0);
  EXPECT_THAT(
      gpu["latency_ms"].get<double>() / 1000,
      DoubleNear(gpu["gpu_seconds"].get<double>() + gpu["host_ops_seconds"].get<double>(), 1e-9));
  EXPECT_GT(gpu["speed_up"], 0);
}

TEST_F(CliOnMockGpu, ALaterGpuGetsTheNewestKnownArchitecture) {
  const Variable arch("MOCK_CUDA_ARCH", "88");
  EXPECT_THAT(succeed("run lookup.onnx --on gpu --input ids.npy").out,
              ContainsRegex("PTX for sm_87 on Mock GPU .sm_88"));
  EXPECT_THAT(succeed("compile lookup.onnx --target gpu -o p.gpu").out, HasSubstr("sm_75"));
}

TEST_F(CliOnMockGpu, NamesEachLimitOfTheDevice) {
  const std::vector<std::array<std::string, 3>> cases{
      {"DEVICES", "0", "'gpu' is absent: the NVIDIA driver finds no device"},
      {"ARCH", "70", "is older than sm_75"},
      {"PTX", "60", "update the driver, or compile for an older --gpu-arch\nUnsupported .version"},
      {"MEMORY", "10", "of 10 are free"},
      {"BLOCKS", "0", "blocks, and Mock GPU allows 0"},
      {"THREADS", "0", "threads in a block, and Mock GPU allows 0"},
      {"SHARED", "49153", "49153 bytes of shared memory, and Mock GPU allows 49152"},
      {"FAIL", "cuInit:1:12345", "cuInit failed with an error (12345)"}};
  for (const auto& [name, value, cause] : cases) {
    const Variable limit("MOCK_CUDA_" + name, value);
    expect_failure(2, "run lookup.gpu --input ids.npy", cause);
  }
  expect_failure(2, "run lookup.onnx --on gpu --gpu-arch sm_90", "needs sm_90 or later");
  const Variable fault("MOCK_CUDA_FAIL", "cuStreamSynchronize:4:700");
  expect_failure(1, "run lookup.gpu --input ids.npy", "--on ptx-sim");
}

TEST_F(CliOnMockGpu, AFailureOfAnyCallIsNamedAndLeaksNothing) {
  const std::vector<std::string> arguments{"lookup.gpu", "--input=ids.npy"};
  ASSERT_EQ(launch(arguments).status, 0);
  for (const auto& [name, count] : take_calls()) {
    for (int nth = 1; nth <= count; ++nth) {
      const std::string failure = fmt::format("{}:{}:999", name, nth);
      const Variable variable("MOCK_CUDA_FAIL", failure);
      const Outcome outcome = launch(arguments);
      const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
      const bool releases = has("Destroy") || has("Free") || has("Unload") || has("Release") ||
                            (has("Current") && nth == count);
      EXPECT_EQ(outcome.status, releases ? 0 : 2) << failure << ' ' << outcome.err;
      if (releases) continue;
      EXPECT_THAT(outcome.err,
                  HasSubstr(name + " failed with CUDA_ERROR_MOCK (999): the mock's text"));
    }
  }
}

TEST_F(CliOnMockGpu, TheLauncherWritesOutputsAndFigures) {
  const Outcome outcome = launch(
      {"lookup.gpu", "--input", "ids.npy", "--output-dir=out", "--json=run.json", "--repeat=3"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  expect_rows_looked_up();
  succeed("run lookup.gpu --input ids.npy --json full.json");
  const Json figures = json("run.json");
  const Json full = json("full.json");
  for (const auto& item : figures.items()) {
    const bool is_wall_time = item.key().ends_with("seconds") && item.key() != "gpu_seconds";
    EXPECT_TRUE(is_wall_time ? full.contains(item.key()) : full.at(item.key()) == item.value())
        << item.key();
  }
}

TEST_F(CliOnMockGpu, TheLauncherRefusesBadInput) {
  write_ids(-9, 0);
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{}, "name one program"},
      {{"lookup.gpu", "--fast"}, "--fast"},
      {{"lookup.gpu", "--repeat=0"}, "--repeat 0"},
      {{"lookup.gpu", "--json=lookup.gpu"}, "would replace"},
      {{"lookup.onnx"}, "not a Systola program"},
      {{"lookup.gpu"}, "takes 1 inputs, but got 0"},
      {{"lookup.gpu", "--input=samples.npy"}, "input 'ids' is"},
      {{"lookup.gpu", "--input=ids.npy"}, "-9"}};
  for (const auto& [arguments, cause] : cases) {
    const Outcome outcome = launch(arguments);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

TEST_F(CliOnPtx, TheLauncherNeedsOnlyTheCLibrary) {
  const Outcome outcome = run_systola(model_.folder(), {kLauncher}, {}, "/usr/bin/ldd");
  ASSERT_THAT(outcome.out, HasSubstr("libc.so"));
  std::istringstream lines(outcome.out);
  for (std::string line; std::getline(lines, line);) {
    EXPECT_THAT(line, ContainsRegex("linux-vdso|ld-linux|lib(c|m|dl|pthread)\\.so"));
  }
}

}  // namespace
}  // namespace systola::testing
