// Models that `compile --export-c` writes, linked into plain C programs and run.
#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "core/io/process.h"
#include "tests/cli/fixture.h"

namespace systola::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

struct Platform {
  std::string name;
  std::string options;
  std::string compiler = "gcc";
  std::string emulator;
  bool can_run = true;
};

std::ostream& operator<<(std::ostream& stream, const Platform& platform) {
  return stream << platform.name;
}

Tensor seeded(Dims shape, float deviation) {
  std::mt19937 random(element_count(shape));
  std::normal_distribution<float> normal(0, deviation);
  Tensor tensor(DType::f32, std::move(shape));
  for (float& value : tensor.values<float>()) value = normal(random);
  return tensor;
}

class ExportC : public Cli {
 protected:
  ProcessResult start(const std::string& program, const std::string& line) const {
    ProcessRequest request{find_program(program).value_or(program), {}, model_.folder()};
    std::istringstream words(line);
    for (std::string word; words >> word;) request.arguments.push_back(word);
    return run_process(request);
  }

  std::string expect_success(const std::string& program, const std::string& line = "") const {
    const ProcessResult result = start(program, line);
    EXPECT_TRUE(result.succeeded) << program << " " << line << "\n" << result.output;
    return result.output;
  }

  // By default without the compiler's own library, which our objects may not need.
  void link(const std::string& files, const std::string& compiler = "gcc",
            const std::string& libraries = "-nodefaultlibs -lc -lm") const {
    expect_success(compiler, "-std=c99 -pedantic -Wall -Wextra -Wshadow -Wcast-qual -Werror -I. " +
                                 files + " -o main " + libraries);
  }

  std::string run_main() const { return expect_success(path("main")); }

  // y = table[ids], under names that are C's and the header template's markup.
  void export_lookup(const std::string& name, float last_value) {
    const std::string ids = "i*/d\"s\\ ?\?/\n%n @name@ \xc3\xa9";
    TestModel model;
    model.input(ids, {DType::i64, {2}});
    model.constant("table", Tensor::of<float>({3, 2}, {1, 2, 3, 4, 5, last_value}));
    model.node("Gather", {"table", ids}, {"%s */\"@"}).output("%s */\"@");
    succeed(fmt::format("compile {} --target cpu -o lookup.cpu --export-c {}",
                        model.save().string(), name));
  }
};

TEST_F(ExportC, TheExampleKnowsItsDigit) {
  EXPECT_THAT(succeed("compile model.onnx --target cpu -o digits.cpu --export-c .").out,
              HasSubstr("digits.h, digits.o and digits.weights"));
  write_file(path("main.c"), read_file(SYSTOLA_SOURCE_DIR "/examples/c-program/main.c"));
  link("main.c digits.o");
  EXPECT_EQ(run_main(), "digit 7\n");
  expect_success("g++", "-fsyntax-only -Wall -Wextra -Werror -x c++ main.c");
  EXPECT_TRUE(text("digits.weights").starts_with("systola weights 1\n"));
}

TEST_F(ExportC, ReportsBadWeightsAndBadIndices) {
  export_lookup(".", 6);
  export_lookup("other", 7);
  const std::string weights = text("lookup.weights");
  write_file(path("short"), weights.substr(0, weights.size() - 1));
  write_file(path("long"), weights + "x");
  write_file(path("damaged"), std::string(weights).replace(66, 1, "x"));
  write_file(path("main.c"), R"(#include "lookup.h"
    int main(void) {
      static char workspace[LOOKUP_WORKSPACE_BYTES(1)];
      const char* files[] = {"absent", ".", "short", "long", "damaged", "other/lookup.weights"};
      const int64_t good[] = {2, -3}, bad[] = {0, 77}, shape[] = LOOKUP_OUTPUT_0_SHAPE;
      const systola_cpu_threads none = {0, NULL, NULL};
      float y[LOOKUP_OUTPUT_0_COUNT];
      lookup_weights weights, borrowed;
      for (int i = 0; i < 6; ++i) printf("%d ", lookup_load(&weights, files[i]));
      printf("%d\n", lookup_run(&weights, workspace, NULL, good, y));
      if (lookup_load(&weights, "lookup.weights")) return 1;
      printf("%d ", lookup_run(&weights, workspace, &none, good, y));
      printf("%d ", lookup_borrow(&borrowed, weights.data - 63, LOOKUP_WEIGHTS_BYTES));
      printf("%d ", lookup_borrow(&borrowed, weights.data - 64, LOOKUP_WEIGHTS_BYTES));
      printf("%d\n", lookup_run(&borrowed, workspace, NULL, bad, y));
      printf("%s\n", lookup_fault(workspace));
      if (lookup_run(&borrowed, workspace, NULL, good, y)) return 1;
      printf("%dx%d: %g %g %g %g\n", (int)shape[0], (int)shape[1], y[0], y[1], y[2], y[3]);
      fputs(LOOKUP_INPUT_0_NAME, stdout);
      lookup_free(&weights);
      return 0;
    }
  )");
  link("main.c lookup.o");
  EXPECT_THAT(run_main(), AllOf(HasSubstr("1 1 3 3 3 3 4\n4 4 0 5\n"), HasSubstr("%s */\"@_node"),
                                HasSubstr("77"), HasSubstr("2x2: 5 6 1 2\n"),
                                HasSubstr("i*/d\"s\\ ?\?/\n%n @name@ \xc3\xa9")));
  EXPECT_THAT(start("gcc", "main.c other/lookup.o -lm").output, HasSubstr("lookup_kernel_0"));
}

TEST_F(ExportC, TakesSeveralPortsOfAnyRankAndAnyFileName) {
  model_.input("a", {DType::f32, {}}).input("b", {DType::f32, {2}});
  model_.node("Sub", {"a", "b"}, {"difference"}).output("difference");
  model_.node("Less", {"a", "b"}, {"below"}).output("below", DType::boolean).save("two.onnx");
  succeed("compile two.onnx --target cpu -o 2-way.cpu --export-c .");
  write_file(path("main.c"), R"(#include "model_2_way.h"
    int main(void) {
      static char workspace[MODEL_2_WAY_WORKSPACE_BYTES(1)];
      const float a = 3, b[] = {1, 8};
      const int shape[] = MODEL_2_WAY_INPUT_0_SHAPE;
      float difference[2];
      uint8_t below[2];
      model_2_way_weights weights;
      if (model_2_way_load(&weights, "model_2_way.weights")) return 1;
      if (model_2_way_run(&weights, workspace, NULL, &a, b, difference, below)) return 1;
      printf("%d %g %g %d %d", shape[0], difference[0], difference[1], below[0], below[1]);
      model_2_way_free(&weights);
      return 0;
    }
  )");
  link("main.c model_2_way.o");
  EXPECT_EQ(run_main(), "1 2 -5 0 1");
}

TEST_F(ExportC, RefusesWhatItCannotWrite) {
  expect_failure(2, "compile model.onnx -o p.npu --export-c out", "--export-c is for the CPU");
  for (const char* options : {"-o p.cpu --export-c labels.txt", "-o p.o --export-c ."}) {
    EXPECT_EQ(run(std::string("compile model.onnx --target cpu ") + options).status, 2) << options;
  }
}

class ExportCFor : public ExportC, public ::testing::WithParamInterface<Platform> {
 protected:
  struct Case {
    std::string name;
    std::string file;
    Tensor input;
    std::string options;
    double tolerance = 0;  // relative to the largest output; 0 asks for the same bits
  };

  // A product, a norm and the table functions.
  std::string attention() const {
    TestModel model;
    model.input("x", {DType::f32, {1, 9, 24}}).constant("w", seeded({24, 40}, 0.3F));
    model.constant("gain", seeded({40}, 1)).node("MatMul", {"x", "w"}, {"p"});
    model.node("LayerNormalization", {"p", "gain"}, {"n"}).node("Erf", {"n"}, {"e"});
    model.node("Sigmoid", {"p"}, {"s"}).node("Tanh", {"n"}, {"t"}).node("Max", {"s", "t"}, {"m"});
    model.node("Add", {"e", "m"}, {"a"}).node("Softmax", {"a"}, {"y"}).output("y");
    write_file(path("attention.onnx"), read_file(model.save()));
    return "attention.onnx";
  }

  // What differs most between architectures: conversions, and NaN in a maximum.
  std::string conversions() const {
    TestModel model;
    model.input("x", {DType::f32, {16}}).node("Relu", {"x"}, {"relu"});
    std::vector<std::string> parts;
    for (const DType type : {DType::f16, DType::i8, DType::u8, DType::i32, DType::u64}) {
      const std::string name(name_of(type));
      model.node("Cast", {type == DType::f16 ? "relu" : "x"}, {name}, {{"to", onnx_type(type)}});
      model.node("Cast", {name}, {parts.emplace_back(name + "_back")},
                 {{"to", onnx_type(DType::f32)}});
    }
    model.node("Concat", parts, {"y"}, {{"axis", 0}}).output("y");
    write_file(path("conversions.onnx"), read_file(model.save()));
    return "conversions.onnx";
  }

  // One element at a scale of 1, so that neither a vector nor a product quiets it. The guard
  // becomes the conversion to a code, and keeps it from stopping the run.
  Case signalling_nan() const {
    TestModel model;
    model.input("x", {DType::f32, {1, 1}}).constant("w", seeded({1, 4}, 1));
    model.constant("zero", Tensor(DType::f32, {})).node("Equal", {"x", "x"}, {"is_number"});
    model.node("Where", {"is_number", "x", "zero"}, {"guarded"});
    model.node("MatMul", {"guarded", "w"}, {"y"}).output("y");
    write_file(path("single.onnx"), read_file(model.save()));
    write_file(path("range.npy"), to_npy(Tensor::filled(DType::f32, {1, 1}, 255)));
    return {"signalling", "single.onnx",
            Tensor::of<float>({1, 1}, {std::bit_cast<float>(0x7f8000a0)}),
            "--quantized --calibrate range.npy"};
  }

  std::vector<Case> cases() const {
    const Tensor samples = tensor("samples.npy");
    const Tensor image = samples.view(Layout::dense({1, 1, 8, 8})).cast(DType::f32);
    const Tensor tokens = seeded({1, 9, 24}, 1);
    const Tensor awkward =
        Tensor::of<float>({16}, {NAN, INFINITY, -INFINITY, 0, 1e-7F, 3e-5F, 1.00049F, -1.5F, 127.9F,
                                 -200, 65519, 65520, 0x1p31F, -3e9F, 1e19F, 3e38F});
    return {{"plain", "model.onnx", image, "", 1e-5},
            {"half", "model.onnx", image, "--float16", 3e-3},
            {"codes", "model.onnx", image, "--quantized --calibrate calibration.npy"},
            {"tokens", attention(), tokens, "", 1e-5},
            {"token_codes", attention(), tokens, "--quantized --calibrate token_codes.npy"},
            {"casts", conversions(), awkward},
            signalling_nan()};
  }

  void expect_as_reference(const Case& c) const {
    succeed(fmt::format("run {} --on reference --input {}.npy --output-dir out {}", c.file, c.name,
                        c.options == "--float16" ? "" : c.options));
    const Tensor expected = tensor("out/output_0.npy");
    const std::string bytes = text(c.name + ".out");
    ASSERT_EQ(std::ssize(bytes), expected.size_bytes()) << c.name;
    Tensor actual(DType::f32, expected.shape());
    std::memcpy(actual.data(), bytes.data(), bytes.size());
    double largest = 0;
    for (const float value : expected.values<float>())
      largest = std::fmax(largest, std::fabs(value));
    for (int64_t i = 0; i < expected.count(); ++i) {
      if (c.tolerance > 0) {
        ASSERT_NEAR(actual.number(i), expected.number(i), c.tolerance * largest) << c.name << i;
      } else if (std::isnan(expected.number(i))) {
        ASSERT_TRUE(std::isnan(actual.number(i))) << c.name << i;
      } else {
        ASSERT_EQ(std::bit_cast<uint64_t>(actual.number(i)),
                  std::bit_cast<uint64_t>(expected.number(i)))
            << c.name << i;
      }
    }
  }
};

// All the models go into one program.
TEST_P(ExportCFor, GivesTheReferencesResults) {
  const Platform& platform = GetParam();
  const bool is_emulated = !platform.emulator.empty();
  if (is_emulated && !(find_program(platform.compiler) && find_program(platform.emulator))) {
    GTEST_SKIP() << "run scripts/setup cross";
  }
  const std::vector<Case> all = cases();
  std::string includes;
  std::string runs;
  std::string files = "harness.c";
  for (const Case& c : all) {
    write_file(path(c.name + ".npy"), to_npy(c.input));
    write_file(path(c.name + ".in"),
               {reinterpret_cast<const char*>(c.input.data()), size_t(c.input.size_bytes())});
    succeed(fmt::format("compile {} --target cpu -o {}.cpu --export-c . {} {}", c.file, c.name,
                        c.options, platform.options));
    std::string upper = c.name;
    for (char& letter : upper) letter = static_cast<char>(std::toupper(letter));
    includes += fmt::format("#include \"{}.h\"\n", c.name);
    runs += fmt::format(" RUN({}, {})", c.name, upper);
    files += fmt::format(" {}.o", c.name);
  }
  write_file(path("models.h"), includes + "#define RUN_MODELS" + runs + "\n");
  write_file(path("harness.c"),
             read_file(SYSTOLA_SOURCE_DIR "/tests/cli/samples/export_harness.c"));
  link(files + " -pthread", platform.compiler);
  if (!platform.can_run) return;
  if (is_emulated) {
    link(files + " -pthread", platform.compiler, "-static -lm");
    expect_success(platform.emulator, "main");
  } else {
    run_main();
  }
  for (const Case& c : all) expect_as_reference(c);
}

std::vector<Platform> platforms() {
  std::vector<Platform> all{
      {"host"},
      {"aarch64", "--triple aarch64-linux-gnu", "aarch64-linux-gnu-gcc", "qemu-aarch64"},
      {"sdot", "--triple aarch64-linux-gnu --cpu neoverse-n1", "aarch64-linux-gnu-gcc",
       "qemu-aarch64"},
      {"i8mm", "--triple aarch64-linux-gnu --cpu neoverse-v1", "aarch64-linux-gnu-gcc",
       "qemu-aarch64"},
      {"riscv64", "--triple riscv64-linux-gnu", "riscv64-linux-gnu-gcc", "qemu-riscv64"}};
#ifdef __x86_64__
  all.push_back({"sse2", "--cpu x86-64"});
  all.push_back({.name = "avx512",
                 .options = "--cpu x86-64-v4",
                 .can_run = __builtin_cpu_supports("avx512vl") != 0});
#endif
  return all;
}

INSTANTIATE_TEST_SUITE_P(Platforms, ExportCFor, ::testing::ValuesIn(platforms()));

}  // namespace
}  // namespace systola::testing
