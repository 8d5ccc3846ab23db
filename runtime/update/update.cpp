#include "runtime/update/update.h"

#include <algorithm>

#include "runtime/formats/staged_file.h"
#include "runtime/generate/prepare.h"

namespace systola::runtime {

std::shared_ptr<const Kept> kept_of(const Source& program) {
  auto kept = std::make_shared<Kept>();
  kept->settings = program.settings();
  within(program.name, [&] {
    std::visit(
        [&]<class T>(const T& own) {
          if constexpr (std::is_same_v<T, onnx_import::OnnxModel>) {
            refuse("it is a model, and only a compiled program takes new weights");
          } else if constexpr (std::is_same_v<T, StagedProgram>) {
            if (own.whole.timing_only)
              refuse("it was compiled with --timing-only, and has no weights");
            kept->program = own;
          } else {
            kept->program = own;
          }
        },
        program.contents);
    if (program.origin().empty()) {
      refuse(
          "it does not record where its weights lie, since it was written by hand or by an earlier "
          "release; compile its model once more");
    }
    kept->origin = parse_origin(program.origin());
  });
  return kept;
}

std::shared_ptr<const Kept> kept_of(const Workload& workload) {
  const Backend& backend = workload.backend();
  const std::optional<KernelFacts> kernels = backend.kernel_facts();
  const auto* cpu = std::get_if<CpuTarget>(&workload.options().target);
  const bool can_be_stored =
      backend.npu_program() != nullptr ||
      (kernels && backend.stages().empty() && (cpu == nullptr || !cpu->hooks.is_external));
  if (!can_be_stored) return std::make_shared<const Kept>(workload.origin());
  return kept_of(Source::parse(backend.program_bytes(), "the session's program"));
}

Updated update_program(const Source& program, const Source& model, const GivenOptions& given,
                       const std::vector<Dims>& calibration_rows) {
  GivenOptions own;
  static_cast<Messages&>(own) = given;
  own.kept = kept_of(program);
  if (model.model() == nullptr || model.is_topology)
    refuse("{}: the new weights must be in an ONNX model", model.name);
  const Origin& origin = own.kept->origin;
  own.device = program.device();
  own.compile_only = true;
  own.import = origin.import;
  own.inputs = given.inputs;
  own.quantization = given.quantization;
  own.quantization.max_error = origin.max_error;
  const auto take = [&](const Arithmetic& arithmetic) {
    own.quantized = arithmetic.quantized;
    own.float16 = arithmetic.float16;
    if (!own.quantized && given.quantization.has_calibration())
      refuse("{}: it computes in float, so --calibrate does nothing", program.name);
  };
  if (const auto* cpu = std::get_if<CpuProgram>(&program.contents)) take(cpu->arithmetic);
  if (const auto* gpu = std::get_if<GpuProgram>(&program.contents)) {
    take(gpu->arithmetic);
    own.gpu_arch = gpu->code.target.name();
  }
  if (origin.context > 0) {
    auto [decoder, precision] = compile_decoder(
        model, {.context = origin.context, .calibration_rows = calibration_rows}, resolve(own));
    check_stages(decoder, {});
    return {staged_bytes(decoder, {}), std::move(precision)};
  }
  if (!given.inputs.files.empty()) refuse("--input is only for an encoder-decoder's calibration");
  const Workload workload(model, own);
  return {workload.backend().program_bytes(), workload.precision()};
}

}  // namespace systola::runtime
