#include "runtime/given_options.h"

#include <algorithm>

namespace systola::runtime {
namespace {

class Dealer {
 public:
  explicit Dealer(const GivenOptions& given) : left(given), given_(given) {}

  GivenOptions left;  // what no target has taken

  decltype(Options::target) target_for(DeviceKind device) {
    using Given = GivenOptions;
    if (is_npu(device)) {
      take(&Given::summaries);
      return NpuTarget{device,
                       take(&Given::hardware),
                       take(&Given::quantization),
                       take(&Given::tiles),
                       take(&Given::no_fusion),
                       take(&Given::tuning),
                       given_.run,
                       take(&Given::assume_sparse)};
    }
    if (device == DeviceKind::cpu) {
      return CpuTarget{.arithmetic = arithmetic(),
                       .triple = take(&Given::triple),
                       .cpu = take(&Given::cpu),
                       .threads = take(&Given::threads),
                       .one_object = take(&Given::export_c).has_value(),
                       .tuning = take(&Given::tuning),
                       .hooks = given_.hooks};
    }
    if (is_gpu(device)) {
      left.quantization.no_host = false;
      return GpuTarget{device, arithmetic(), take(&Given::gpu_arch), given_.quantization.no_host};
    }
    take(&Given::summaries);
    return given_.quantized ? ReferenceTarget{take(&Given::quantization)} : ReferenceTarget{};
  }

  // The reference accepts the NPU's options, so that one command line serves for both.
  void drop_npu_options() {
    load_hardware(given_.hardware, [](const std::string&) {});
    if (left.quantization.has_calibration())
      given_.notify(
          "the reference computes in float without --quantized, so --calibrate is not used");
    left.hardware = {};
    left.quantization = {};
    left.tiles = {};
    left.no_fusion = false;
  }

 private:
  template <class T>
  T take(T GivenOptions::* option) {
    left.*option = {};
    return given_.*option;
  }

  KernelArithmetic arithmetic() {
    const bool float16 = take(&GivenOptions::float16);
    if (!given_.quantized) return float16 ? FloatWeights::float16 : FloatWeights::float32;
    if (float16) refuse("--float16 is for float weights, and those of --quantized have 8 bits");
    return take(&GivenOptions::quantization);
  }

  const GivenOptions& given_;
};

struct OptionUse {
  const char* option;
  bool is_given;
  const char* owner;  // null for the quantiser's, and empty for those of any target
  bool needs_model;
};

std::vector<OptionUse> uses_of(const GivenOptions& given) {
  const auto& [calibrate, calibration, precision, max_error, no_host] = given.quantization;
  return {{"--threads", given.threads.has_value(), "the CPU", false},
          {"--export-c", given.export_c.has_value(), "the CPU", false},
          {"--triple", given.triple.has_value(), "the CPU", true},
          {"--cpu", given.cpu.has_value(), "the CPU", true},
          {"--gpu-arch", given.gpu_arch.has_value(), "the GPU", true},
          {"--tuning", given.tuning.has_value(), "the NPU and the CPU", true},
          {"--float16", given.float16, "the CPU and the GPU", true},
          {"--config", given.hardware.config.has_value(), "the NPU", false},
          {"--set", !given.hardware.settings.empty(), "the NPU", false},
          {"--tile", !given.tiles.empty(), "the NPU", true},
          {"--no-fusion", given.no_fusion, "the NPU", true},
          {"--assume-sparse", given.assume_sparse, "the NPU", true},
          {"--summaries", given.summaries, "the NPU", true},
          {"--calibrate", calibrate || calibration, nullptr, true},
          {"--precision", precision.has_value(), nullptr, true},
          {"--max-error", max_error.has_value(), nullptr, true},
          {"--no-host", no_host, nullptr, false},
          {"--shape", !given.import.shapes.empty(), "", true},
          {"--dim", !given.import.dims.empty(), "", true},
          {"--fetch", !given.import.fetch.empty(), "", true},
          {"--state", !given.import.states.empty(), "", true},
          {"--weights", given.import.int4_weights, "", true},
          {"--random-weights", given.import.random_weights, "", true}};
}

void refuse_left_over(const GivenOptions& left, DeviceKind device) {
  for (const auto& [option, is_given, owner, needs_model] : uses_of(left)) {
    if (!is_given) continue;
    if (owner == nullptr)
      refuse("{} does nothing on '{}' without --quantized", option, name_of(device));
    if (*owner != '\0')
      refuse("{} is for {}, and does nothing on '{}'", option, owner, name_of(device));
  }
}

void refuse_settled(const GivenOptions& given, DeviceKind device, DeviceKind own) {
  const auto require = [](bool holds, const char* option) {
    if (!holds) refuse("it is a compiled program, and {} needs the model", option);
  };
  require(device != DeviceKind::reference, "--on reference");
  for (const OptionUse& use : uses_of(given))
    require(!use.is_given || !use.needs_model, use.option);
  require(is_npu(device) || !given.quantized, "--quantized");
  require(is_npu(device) || !given.emit, "--emit");
  if (family_name(own) != family_name(device)) {
    refuse("it is a program for the {}, and '{}' needs the model", family_name(own),
           name_of(device));
  }
}

void check_values(const GivenOptions& given, DeviceKind device) {
  if (given.compile_only && given.threads && !given.tuning) {
    refuse("--threads does nothing to a compile without --tuning: a program runs on any number");
  }
  if (given.run.timing_only) require_cycles(device, "--timing-only");
  if (given.assume_sparse && !given.run.timing_only)
    refuse("--assume-sparse needs --timing-only: values come from the weights as they are");
  if (given.run.technology) require_cycles(device, "--technology");
  const std::optional<double>& max_error = given.quantization.max_error;
  if (max_error) check_max_error(*max_error);
  if (max_error && given.run.timing_only && !given.quantization.has_calibration()) {
    refuse("--max-error needs --calibrate with --timing-only, which computes no values of its own");
  }
}

}  // namespace

std::vector<Options> resolve(const GivenOptions& given, std::span<const DeviceKind> devices,
                             const std::optional<GivenProgram>& program) {
  // A wrong ending should not cost the wait for the compiler.
  sim::wave_format_of(given.run.waves);
  const StageWriter writer(given.emit);
  Dealer dealer(given);
  std::vector<Options> all;
  for (const DeviceKind device : devices) {
    if (program) within(program->name, [&] { refuse_settled(given, device, program->device); });
    if (const isa::Invocation& run = given.run.invocation;
        (!run.entry.empty() || !run.arguments.empty()) && !(program && is_npu(device))) {
      refuse("--entry and --argument are for an NPU program");
    }
    check_values(given, device);
    all.push_back({given, given.inputs, given.import, dealer.target_for(device), given.compile_only,
                   given.summaries, writer, given.kept});
  }
  if (devices.size() == 1 && devices.front() == DeviceKind::reference) dealer.drop_npu_options();
  refuse_left_over(dealer.left, devices.back());
  return all;
}

Options resolve(const GivenOptions& given, const std::optional<GivenProgram>& program) {
  return resolve(given, {&given.device, 1}, program).front();
}

npu::TileChoice tile_choice(const std::string& layer, const Dims& sizes) {
  if ((sizes.size() != 3 && sizes.size() != 4) || std::ranges::min(sizes) < 1) {
    refuse("--tile {}={}: expected three or four positive sizes", layer, shape_text(sizes));
  }
  return {sizes[0], sizes[1], sizes[2], sizes.size() > 3 ? std::optional(sizes[3]) : std::nullopt};
}

}  // namespace systola::runtime
