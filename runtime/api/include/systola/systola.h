// Systola's public C++ API: load or build a Model, open a Session on a device, and run it.
// Every class is safe to use from any thread, and copies of an object share it. Later releases add
// fields to the ends of the structs, so initialise options by name. The manual is docs/cpp-api.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)

// Write `systola::`. This namespace only keeps these names apart from the library's own.
namespace systola_v1 {

// "0.1.0"
std::string_view version();

// The messages are the command line's. What a callback of yours throws reaches you as it is.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};
// A bad model, option or input: exit status 2 on the command line.
struct InputError : Error {
  using Error::Error;
};
// A program that races, is out of bounds or faults: exit status 1.
struct ProgramFault : Error {
  using Error::Error;
};
// A bug in Systola: exit status 70.
struct InternalError : Error {
  using Error::Error;
};

enum class ElementType : uint8_t {
  float32,
  float16,
  float64,
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  boolean
};
// NumPy's names: "float32", "bool".
std::string_view name_of(ElementType type);

// IEEE binary16.
struct Float16 {
  uint16_t bits = 0;
};

template <class T>
constexpr ElementType element_type_of() {
  using enum ElementType;
  if constexpr (std::is_same_v<T, float>)
    return float32;
  else if constexpr (std::is_same_v<T, Float16>)
    return float16;
  else if constexpr (std::is_same_v<T, double>)
    return float64;
  else if constexpr (std::is_same_v<T, bool>)
    return boolean;
  else {
    static_assert(std::is_integral_v<T> && sizeof(T) <= 8, "this is no element of a tensor");
    constexpr bool sign = std::is_signed_v<T>;
    if (sizeof(T) == 1) return sign ? int8 : uint8;
    if (sizeof(T) == 2) return sign ? int16 : uint16;
    if (sizeof(T) == 4) return sign ? int32 : uint32;
    return sign ? int64 : uint64;
  }
}

using Shape = std::vector<int64_t>;

struct [[gnu::visibility("hidden")]] Internals;

// Dense and row-major. It never changes.
class Tensor {
 public:
  // Both copy the values.
  Tensor(ElementType type, Shape shape, const void* data, size_t size_bytes);
  template <class T>
  Tensor(Shape shape, const std::vector<T>& values)
      : Tensor(element_type_of<T>(), std::move(shape), values.data(), values.size() * sizeof(T)) {}

  ElementType type() const;
  const Shape& shape() const;
  // These two are valid while any copy of the tensor lives. `T` must be the tensor's own type.
  std::span<const std::byte> bytes() const;
  template <class T>
  std::span<const T> values() const {
    require(element_type_of<T>());
    return {reinterpret_cast<const T*>(bytes().data()), bytes().size() / sizeof(T)};
  }
  // As ONNX's Cast.
  Tensor cast(ElementType to) const;

 private:
  friend Internals;
  struct State;
  explicit Tensor(std::shared_ptr<const State> state);
  void require(ElementType wanted) const;

  std::shared_ptr<const State> state_;
};

// An input or an output, as a model declares it.
struct Port {
  struct Dim {
    std::optional<int64_t> size;  // absent if open
    std::string name;             // may be empty
  };
  std::string name;
  std::optional<ElementType> type;       // absent if undeclared or unsupported
  std::optional<std::vector<Dim>> dims;  // absent if even the rank is open
};

struct ImageOptions {
  // `crop` takes the largest part in the middle that has the input's proportions.
  enum class Resize : uint8_t { stretch, crop, none };
  enum class Color : uint8_t { rgb, bgr, grey };
  enum class Layout : uint8_t { nchw, nhwc };

  Resize resize = Resize::stretch;
  std::optional<Color> color{};    // else grey for one channel, and RGB for more
  std::optional<Layout> layout{};  // else where the input has 1, 3 or 4 channels
  // A value is (pixel - mean) * scale, where white is 255 at any depth. Each has one number, or
  // one for each of the input's channels in the input's order.
  std::vector<double> mean{0};
  std::vector<double> scale{1};
};

// A PNG or JPEG file. It takes the size, layout and type of the input that it is given for.
class Image {
 public:
  static Image load(const std::filesystem::path& file, const ImageOptions& options = {});
  static Image from_bytes(std::string_view bytes, const ImageOptions& options = {});

 private:
  friend Internals;
  struct State;
  explicit Image(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

using Inputs = std::map<std::string, std::variant<Tensor, Image>>;

// An ONNX model, or a program from `systola compile`.
class Model {
 public:
  static Model load(const std::filesystem::path& file);
  // `name` is for messages. An ONNX model must hold its own weights.
  static Model from_bytes(std::string_view bytes, const std::string& name = "model");

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

 private:
  friend Internals;
  struct State;
  explicit Model(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

using Attribute = std::variant<int64_t, double, std::string, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>, Tensor>;

// An ONNX operator between named tensors. An empty name leaves out an optional input.
struct Node {
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes{};
  std::string name{};  // else "OP:OUTPUT"
};

// Collects a model's parts in any order.
class ModelBuilder {
 public:
  explicit ModelBuilder(int64_t opset);

  // A size of -1 is open.
  ModelBuilder& input(const std::string& name, ElementType type, const Shape& shape);
  ModelBuilder& constant(const std::string& name, const Tensor& value);
  ModelBuilder& node(const Node& node);
  // Float16 is computed in float32, so such an output needs its `type`.
  ModelBuilder& output(const std::string& name, std::optional<ElementType> type = {});
  Model build(const std::string& name = "model") const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Work that a hand-written kernel may do on the CPU. Operands and result are dense. Later releases
// may offer more kinds than these, whose operands are data, weights and perhaps a bias [O]:
//   "matmul"  [batch..., M, K] x [batch..., K, O], of one rank; batch axes of size 1 broadcast
//   "conv"    [N, spatial..., C] * [spatial..., C / groups, O], giving [N, spatial..., O]
struct Operation {
  struct Operand {
    ElementType type = ElementType::float32;
    Shape shape;
    int32_t zero_point = 0;  // to subtract from 8-bit data or weights
  };
  // Output position o reads `o * stride + k * dilation - pad_before` for k < size, where it exists.
  struct WindowAxis {
    int64_t size = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t pad_before = 0;
  };
  std::string kind;
  std::vector<std::string> nodes;  // of the ONNX model, with any that were folded into it
  std::vector<Operand> operands;
  Operand result;
  std::vector<WindowAxis> window;  // of a convolution's spatial axes
  int64_t groups = 1;
};

// Writes the whole result. Runs that overlap call it from several threads at once.
using Kernel = std::function<void(std::span<const void* const> operands, void* result)>;

using Tokens = std::vector<int64_t>;

// Fields without a comment are the command line's options of the same names.
struct SessionOptions {
  std::string device{};  // as `--on`, with the same default
  std::string config{};
  std::vector<std::string> settings{};  // as `--set`: "dram.latency=200"
  std::map<std::string, Shape> shapes{};
  std::map<std::string, int64_t> dims{};
  std::vector<std::string> fetch{};
  std::filesystem::path calibrate{};
  ImageOptions calibrate_images{};    // for the image files in `calibrate`
  std::vector<Inputs> calibration{};  // in place of `calibrate`
  std::optional<int> threads{};
  bool quantized = false;
  bool float16 = false;
  bool timing_only = false;
  bool random_weights = false;
  bool no_host = false;
  // Asked about each operation while compiling for "cpu". An empty answer leaves it to Systola.
  std::function<Kernel(const Operation&)> kernels{};
  // Gets each warning once, and one at a time. Without it, they go to standard error.
  std::function<void(const std::string&)> on_warning{};
  std::string technology{};
  std::filesystem::path tuning{};
  bool no_fusion = false;
  std::map<std::string, Shape> tiles{};  // as `--tile`: three or four sizes for each layer
  std::string triple{};
  std::string cpu{};
  std::string gpu_arch{};
  std::filesystem::path emit{};
  std::filesystem::path waves{};
  // Told of a long wait, such as for a build of the RTL. Without it, that is a warning.
  std::function<void(const std::string&)> on_wait{};
  // Called often while a call calibrates, or compiles for the NPU or simulates it. It may throw to
  // abandon that call.
  std::function<void(std::string_view task, int64_t done, int64_t total)> on_progress{};
  std::string precision{};  // "auto" or "int8"
  std::optional<double> max_error{};
  std::string weights{};  // "int4"
  // These two are for a Generator, or to compile a language model's program.
  std::optional<int64_t> context{};
  std::vector<Tokens> calibration_tokens{};  // in place of `calibrate`
  bool assume_sparse = false;
  std::map<std::string, std::string> state{};  // as `--state`: for each such input, its output
};

// Samples for the scales of new weights, as in SessionOptions.
struct UpdateOptions {
  std::filesystem::path calibrate{};
  ImageOptions calibrate_images{};
  std::vector<Inputs> calibration{};
  std::vector<Tokens> calibration_tokens{};  // for a decoder's program
  std::function<void(const std::string&)> on_warning{};
  std::function<void(std::string_view task, int64_t done, int64_t total)> on_progress{};
};

// The figures of one inference. Each is absent on a device that does not give it.
struct Figures {
  struct Layer {
    std::string name;
    std::string kind;
    int64_t macs = 0;
    std::optional<int64_t> cycles;
    std::optional<double> seconds;
    bool hand_written = false;  // a kernel from `SessionOptions::kernels` computed it
    std::optional<double> energy_mj{};
  };
  std::string device;
  double compile_seconds = 0;
  double run_seconds = 0;  // wall time, which on a simulator is the simulation's
  int64_t macs = 0;
  std::optional<int64_t> cycles;
  std::optional<double> latency_ms;
  std::optional<double> utilization;
  std::optional<int64_t> instructions;
  std::optional<int64_t> dram_read_bytes;
  std::optional<int64_t> dram_write_bytes;
  std::vector<std::string> host_ops;  // ONNX nodes that the device left to the host's interpreter
  std::vector<Layer> layers;
  // Estimates. The breakdowns have the keys that `--json` gives them.
  std::optional<std::string> technology{};
  std::optional<double> energy_mj{};
  std::optional<double> area_mm2{};
  std::map<std::string, double> energy_breakdown_mj{};
  std::map<std::string, double> area_breakdown_mm2{};
  // How many of the program's instructions are each of those that the configuration adds.
  std::map<std::string, int64_t> added_instructions{};
  // Of a quantised model, against float on its calibration samples. Absent if there were none.
  std::optional<double> calibration_error{};
  std::vector<std::string> widened{};    // the ONNX nodes with more than 8 bits, or scales by row
  std::optional<int64_t> host_cycles{};  // an estimate, which the latency and the energy include
  bool overclocked = false;  // the latency assumes a faster clock than the technology supports
  std::optional<int64_t> memory_bytes{};  // of the NPU's DRAM
};

struct Result {
  std::vector<std::string> names;
  std::vector<Tensor> outputs;  // one for each name; a timing-only run has neither
  Figures figures;

  const Tensor& at(std::string_view name) const;
};

// A model, compiled for one device. It does not keep the Model alive. Calls run side by side on
// "cpu", and take turns on the other devices.
class Session {
 public:
  explicit Session(const Model& model, const SessionOptions& options = {});

  const std::vector<Port>& inputs() const;
  const std::vector<Port>& outputs() const;

  // Gives all outputs, or else the named tensors. Other tensors than the session's outputs, and
  // inputs of other shapes, are compiled for when they are first asked for.
  Result run(const Inputs& inputs, const std::vector<std::string>& tensors = {}) const;
  // Begins a new stream: the state is zeros again.
  void reset() const;
  // Takes the weights of a model with the same graph, and keeps the schedule. Without samples it
  // calibrates on the session's own, if it has any. A refusal leaves the session as it was.
  void update(const Model& weights, const UpdateOptions& options = {}) const;

 private:
  friend Internals;
  class State;
  struct Holder;
  std::shared_ptr<Holder> holder_;
};

struct GenerateOptions {
  int64_t tokens = 32;
  Tokens stop_tokens{};  // any of these is the last token
  std::optional<double> temperature{};
  std::optional<int64_t> top_k{};
  uint64_t seed = 0;
  // Gets each token as soon as it is chosen. It may throw to abandon the call.
  std::function<void(int64_t)> on_token{};
  std::optional<Tensor> source{};  // for an encoder-decoder, the encoder's output
};

// Under the names that `generate --json` gives them. What the device does not give is absent.
struct Generation {
  Tokens tokens;
  std::optional<double> perplexity;
  std::optional<int64_t> prefill_cycles;
  std::vector<int64_t> token_cycles;
  std::vector<size_t> interpolated;  // those of `token_cycles` that were not simulated
  std::optional<double> time_to_first_token_ms;
  std::optional<double> tokens_per_second;
  std::optional<double> energy_mj_per_token;  // an estimate
};

// A language model, or its program, on one device. Each call is a new sequence, and calls take
// turns. The first compiles, and so does any that needs another context if the options fix none.
class Generator {
 public:
  explicit Generator(const Model& model, const SessionOptions& options = {});

  // For timing only, the prompt's ids do not matter.
  Generation generate(const Tokens& prompt, const GenerateOptions& options = {}) const;
  // As `--score`.
  Generation score(const std::vector<Tokens>& rows) const;

 private:
  friend Internals;
  struct State;
  std::shared_ptr<State> state_;
};

// The bytes that `systola compile` writes, for `Model::from_bytes` or a file. `options.device` is
// any that runs the program, and may be absent here. `inputs` do what `--input` does.
std::string compile_program(const Model& model, const SessionOptions& options = {},
                            const Inputs& inputs = {});
// As `systola update`: the bytes of the same program with the weights of another model.
std::string update_program(const Model& program, const Model& weights,
                           const UpdateOptions& options = {});

// Fields without a comment are the options of `systola train`.
struct TrainOptions {
  int64_t epochs = 1;
  std::vector<std::string> trainable{};
  std::string loss{};       // "cross-entropy" or "mse"
  std::string optimizer{};  // "adam" or "sgd"
  std::optional<double> learning_rate{};
  bool constant_rate = false;
  std::optional<int64_t> batch_size{};
  std::optional<double> clip{};
  uint64_t seed = 0;
  // It may throw to stop. The output then has the weights of that epoch.
  std::function<void(int64_t epoch, double loss)> on_epoch{};
};

struct Training {
  std::vector<double> losses;  // by epoch
  std::optional<double> initial_loss;
  std::optional<double> learning_rate;
  std::vector<std::string> trainable;
  int64_t steps = 0;
  int64_t batch_size = 0;
  int64_t state_bytes = 0;
  Figures figures;  // of one step
};

// Fine-tunes an ONNX file on `device.device`, by default "cpu", and writes it to `output`. Inputs
// and labels hold all the examples along their first axis. Divergence is a ProgramFault.
Training train(const std::filesystem::path& model, const Inputs& inputs, const Tensor& labels,
               const std::filesystem::path& output, const TrainOptions& options = {},
               const SessionOptions& device = {});
// One step's figures on the NPU, as `train --timing-only`.
Training time_training(const std::filesystem::path& model, const TrainOptions& options = {},
                       const SessionOptions& device = {});
// Writes the mean of ONNX files that differ only in weights, by their `counts` or else evenly.
void average(const std::vector<std::filesystem::path>& models, const std::filesystem::path& output,
             const std::vector<double>& counts = {});

}  // namespace systola_v1

#pragma GCC visibility pop

namespace systola {
using namespace systola_v1;
}
