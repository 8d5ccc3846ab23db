#include "runtime/api/binding.h"
#include "runtime/streams.h"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <set>

#include "core/parallel.h"
#include "core/text.h"
#include "runtime/api/internals.h"
#include "runtime/api/option_files.h"
#include "runtime/inputs/calibration.h"

namespace systola::api {
namespace {

using runtime::GivenTensor;
using runtime::Notify;
using runtime::ValueInfo;

Notify shown_once(const Notify& show) {
  struct Shown {
    std::recursive_mutex mutex;
    std::set<std::string> texts;
  };
  return [show, shown = std::make_shared<Shown>()](const std::string& text) {
    const std::lock_guard lock(shown->mutex);
    if (!shown->texts.insert(text).second) return;
    if (show) return show(text);
    std::fprintf(stderr, "systola: warning: %s\n", text.c_str());
  };
}

std::vector<GivenTensor> tensors_of(const v1::Inputs& inputs, const std::vector<ValueInfo>& sized,
                                    const Notify& notify, bool need_all) {
  std::vector<GivenTensor> given;
  for (const auto& [name, value] : inputs) {
    const auto input = std::ranges::find(sized, name, &ValueInfo::name);
    if (input == sized.end()) {
      std::vector<std::string> names;
      std::ranges::transform(sized, std::back_inserter(names), &ValueInfo::name);
      refuse("there is no input '{}', only {}{}", name, join(names), suggestion(name, names));
    }
    if (const auto* tensor = std::get_if<v1::Tensor>(&value)) {
      given.push_back({name, "the tensor for '" + name + "'", v1::Internals::of(*tensor)});
      continue;
    }
    const auto& image = v1::Internals::of(std::get<v1::Image>(value));
    given.push_back({name, image.name, within(image.name, [&] {
                       return runtime::bind_image(image.bytes, *input, image.options, notify);
                     })});
  }
  for (const ValueInfo& input : sized) {
    if (need_all && !inputs.contains(input.name)) {
      refuse("input '{}' has no value; it is {}", input.name, input.type_text());
    }
  }
  return given;
}

runtime::CalibrationSource calibration_of(const std::vector<v1::Inputs>& batches,
                                          const std::vector<ValueInfo>& declared,
                                          const Notify& notify) {
  return [=](const std::vector<runtime::InputSpec>& inputs) {
    const std::vector<ValueInfo> sized = runtime::with_sizes(declared, inputs);
    std::vector<runtime::Sample> samples;
    for (size_t i = 0; i < batches.size(); ++i) {
      within(fmt::format("calibration[{}]", i), [&] {
        const std::vector<GivenTensor> given = tensors_of(batches[i], sized, notify, true);
        std::ranges::move(unstack_calibration(given, declared, inputs, notify),
                          std::back_inserter(samples));
      });
    }
    return samples;
  };
}

void check(const v1::SessionOptions& options, const runtime::GivenOptions& own,
           const runtime::Source& source) {
  if (options.threads && (*options.threads < 1 || *options.threads > kMostThreads)) {
    refuse("threads must be from 1 to {}, not {}", kMostThreads, *options.threads);
  }
  if (own.run.waves && own.device != runtime::DeviceKind::rtl) refuse("--waves needs --on rtl");
  if (own.quantization.calibrate && own.quantization.calibration)
    refuse("give `calibrate` or `calibration`, not both");
  if (options.kernels && own.device != runtime::DeviceKind::cpu) {
    refuse("hand-written kernels are only for 'cpu', and do nothing on '{}'", name_of(own.device));
  }
  if (options.kernels && source.model() == nullptr) {
    refuse("{}: it is a compiled program, and a hand-written kernel needs the model", source.name);
  }
}

runtime::GivenOptions bind_any_options(const v1::SessionOptions& options,
                                       const runtime::Source& source) {
  runtime::GivenOptions own;
  own.device = options.device.empty() ? source.device() : runtime::device_named(options.device);
  if (!options.config.empty()) own.hardware.config = anchored(options.config);
  own.hardware.settings = options.settings;
  if (!options.technology.empty()) own.run.technology = anchored(options.technology);
  own.import.shapes = options.shapes;
  own.import.dims = options.dims;
  own.import.states = options.state;
  own.threads = options.threads;
  own.quantized = options.quantized;
  own.float16 = options.float16;
  own.run.timing_only = options.timing_only;
  own.import.random_weights = options.random_weights;
  own.quantization.no_host = options.no_host;
  own.notify = shown_once(options.on_warning);
  own.no_fusion = options.no_fusion;
  own.assume_sparse = options.assume_sparse;
  for (const auto& [layer, sizes] : options.tiles)
    own.tiles[layer] = runtime::tile_choice(layer, sizes);
  if (!options.triple.empty()) own.triple = options.triple;
  if (!options.cpu.empty()) own.cpu = options.cpu;
  if (!options.gpu_arch.empty()) own.gpu_arch = options.gpu_arch;
  if (!options.emit.empty()) own.emit = stamp_of(options.emit).path;
  if (!options.waves.empty()) own.run.waves = stamp_of(options.waves).path;
  own.announce = options.on_wait ? options.on_wait : own.notify;
  own.progress = options.on_progress;
  if (!options.calibrate.empty()) own.quantization.calibrate = stamp_of(options.calibrate).path;
  if (!options.tuning.empty()) own.tuning = stamp_of(options.tuning).path;
  if (!options.precision.empty())
    own.quantization.precision = runtime::precision_named(options.precision);
  own.quantization.max_error = options.max_error;
  if (!options.weights.empty() && options.weights != "int4") {
    refuse("weights can only be int4, not '{}'", options.weights);
  }
  own.import.int4_weights = !options.weights.empty();
  own.inputs.image = internal(options.calibrate_images);
  if (!options.calibration.empty()) {
    own.quantization.calibration = calibration_of(
        options.calibration, runtime::without_states(source.inputs(), options.state), own.notify);
  }
  check(options, own, source);
  return own;
}

}  // namespace

runtime::GivenOptions bind_decoder_options(const v1::SessionOptions& options,
                                           const runtime::Source& source) {
  if (!options.calibration.empty()) refuse("a decoder is calibrated on `calibration_tokens`");
  if (options.kernels) refuse("a decoder takes no hand-written kernels");
  runtime::GivenOptions own = bind_any_options(options, source);
  own.import.fetch = options.fetch;
  if (options.calibration_tokens.empty()) return own;
  if (own.quantization.calibrate) refuse("give `calibrate` or `calibration_tokens`, not both");
  // The rows go with the decoder's use. This only says that there are some.
  own.quantization.calibration = [](const auto&) { return std::vector<runtime::Sample>(); };
  return own;
}

runtime::GivenOptions bind_options(const v1::SessionOptions& options,
                                   const runtime::Source& source) {
  if (options.context || !options.calibration_tokens.empty()) {
    refuse("`context` and `calibration_tokens` are for a Generator, or for its program");
  }
  return bind_any_options(options, source);
}

v1::SessionOptions with_samples(v1::SessionOptions options, const v1::UpdateOptions& update) {
  if (update.calibrate.empty() && update.calibration.empty() && update.calibration_tokens.empty())
    return options;
  options.calibrate = update.calibrate;
  options.calibrate_images = update.calibrate_images;
  options.calibration = update.calibration;
  options.calibration_tokens = update.calibration_tokens;
  return options;
}

std::vector<GivenTensor> given_tensors(const v1::Inputs& inputs,
                                       const std::vector<ValueInfo>& declared,
                                       const runtime::GivenOptions& options) {
  const onnx_import::ImportOptions import{.shapes = options.import.shapes,
                                          .dims = options.import.dims};
  return tensors_of(inputs, runtime::with_sizes(declared, import), options.notify, false);
}

std::vector<GivenTensor> bind_inputs(const v1::Inputs& inputs,
                                     const std::vector<ValueInfo>& declared,
                                     const runtime::GivenOptions& options) {
  onnx_import::ImportOptions import{.shapes = options.import.shapes, .dims = options.import.dims};
  std::vector<GivenTensor> given = tensors_of(inputs, runtime::with_sizes(declared, import),
                                              options.notify, !options.run.timing_only);
  settle_inputs(given, declared, import, options.notify);
  for (const GivenTensor& tensor : given) {
    const Dims& one = import.shapes.at(tensor.input);
    if (tensor.value.shape() != one) {
      refuse("{}: its shape is {}, but a run takes one sample of {}", tensor.file,
             shape_text(tensor.value.shape()), shape_text(one));
    }
  }
  return given;
}

}  // namespace systola::api
