#include "runtime/inputs/model_inputs.h"

#include <algorithm>

#include "runtime/inputs/calibration.h"
#include "runtime/npu/driver.h"

namespace systola::runtime {
namespace {

// Empty but for a program for the NPU.
std::vector<const isa::Binding*> input_bindings(const Backend& backend, size_t input) {
  std::vector<const isa::Binding*> found;
  const auto search = [&](const isa::Program& part) {
    const auto binding =
        std::ranges::find(part.inputs, backend.outline().inputs[input].name, &isa::Binding::name);
    if (binding != part.inputs.end()) found.push_back(&*binding);
  };
  if (backend.npu_program() == nullptr) return found;
  search(*backend.npu_program());
  for (const Stage& stage : backend.stages()) {
    if (stage.program) search(*stage.program);
  }
  return found;
}

}  // namespace

void ModelInputs::read(const std::vector<ValueInfo>& declared, onnx_import::ImportOptions& import,
                       const Options& options) {
  declared_ = declared;
  const auto& [files, tensors, image] = options.inputs;
  given_ = read_input_files(files, with_sizes(declared, import), options.notify, image);
  given_.insert(given_.end(), tensors.begin(), tensors.end());
  settle_inputs(given_, declared, import, options.notify);
}

void ModelInputs::require_settings(const InputValues& settings, const InputValues& values) const {
  for (const GivenTensor& given : given_) {
    const auto assumed = settings.find(given.input);
    if (assumed == settings.end() ||
        (values.contains(given.input) && values.at(given.input) == assumed->second))
      continue;
    refuse(
        "it was compiled for {} of input '{}', and is given another; compile the model again for "
        "that",
        assumed->second.count() == 1 ? fmt::format("the value {}", assumed->second.number(0))
                                     : "one value",
        given.input);
  }
}

const Samples& ModelInputs::samples(const Options& options, const Backend* backend) {
  if (samples_) return *samples_;
  if (options.timing_only() || specs.empty()) return samples_.emplace(Samples{{Sample{}}});
  if (are_given()) return samples_.emplace(split_samples(given_, specs));
  options.notify("no --input: using seeded random data");
  Sample sample = random_sample(specs);
  for (size_t i = 0; backend != nullptr && i < sample.size(); ++i) {
    for (const isa::Binding* binding : input_bindings(*backend, i))
      sample[i] = clipped(*binding, sample[i]);
  }
  return samples_.emplace(Samples{{std::move(sample)}});
}

std::vector<Sample> ModelInputs::calibration_samples(const Options& options,
                                                     const Backend* backend) {
  if (!options.has_calibration()) return samples(options, backend).samples;
  const Quantization& asked = *options.quantization();
  if (asked.calibration) return asked.calibration(specs);
  return read_calibration(*asked.calibrate, declared_, specs, options.notify, options.inputs.image);
}

void refuse_clipping(const Backend& backend, const Sample& sample) {
  for (size_t i = 0; i < sample.size(); ++i) {
    for (const isa::Binding* binding : input_bindings(backend, i))
      refuse_clipping(*binding, sample[i]);
  }
}

}  // namespace systola::runtime
