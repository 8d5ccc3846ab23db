// Compiles a model to the bytes of a program file, or gives such a program new weights.
#include "runtime/api/binding.h"
#include "runtime/api/internals.h"
#include "runtime/formats/staged_file.h"
#include "runtime/generate/prepare.h"
#include "runtime/update/update.h"

namespace systola::api {
namespace {

std::string program_bytes(const runtime::Source& source, const v1::SessionOptions& options,
                          const v1::Inputs& inputs) {
  if (source.model() == nullptr) refuse("{}: it is already a compiled program", source.name);
  if (options.kernels) refuse("a saved program cannot hold hand-written kernels");
  if (!options.technology.empty()) refuse("--technology is for a run, and not for a compile");
  if (!options.waves.empty()) refuse("--waves is for a run, and not for a compile");
  if (options.context) {
    runtime::GivenOptions own = bind_decoder_options(options, source);
    own.inputs.tensors = given_tensors(inputs, source.inputs(), own);
    own.compile_only = true;
    const runtime::DecoderUse use{.context = options.context,
                                  .calibration_rows = options.calibration_tokens};
    return runtime::staged_bytes(compile_decoder(source, use, resolve(own)).program, {});
  }
  runtime::GivenOptions own = bind_options(options, source);
  own.compile_only = true;
  own.import.fetch = options.fetch;
  own.inputs.tensors = given_tensors(inputs, source.inputs(), own);
  return runtime::Workload(source, own).backend().program_bytes();
}

std::string updated_bytes(const runtime::Source& program, const runtime::Source& weights,
                          const v1::UpdateOptions& update) {
  const runtime::Origin origin = kept_of(program)->origin;
  v1::SessionOptions options =
      with_samples({.on_warning = update.on_warning, .on_progress = update.on_progress}, update);
  options.state = origin.import.states;
  const auto bind = origin.context > 0 ? bind_decoder_options : bind_options;
  return update_program(program, weights, bind(options, weights), options.calibration_tokens).bytes;
}

}  // namespace
}  // namespace systola::api

namespace systola_v1 {

std::string compile_program(const Model& model, const SessionOptions& options,
                            const Inputs& inputs) {
  return systola::api::guarded(
      [&] { return systola::api::program_bytes(*Internals::of(model).source, options, inputs); });
}

std::string update_program(const Model& program, const Model& weights,
                           const UpdateOptions& options) {
  return systola::api::guarded([&] {
    return systola::api::updated_bytes(*Internals::of(program).source,
                                       *Internals::of(weights).source, options);
  });
}

}  // namespace systola_v1
