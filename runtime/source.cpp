#include "runtime/source.h"

#include "compiler/graph/length_outputs.h"
#include "compiler/graph/state_ports.h"
#include "compiler/scalesim/model.h"
#include "core/io/checked_read.h"
#include "core/io/text_file.h"
#include "isa/program/program_file.h"
#include "runtime/formats/staged_file.h"
#include "runtime/update/origin.h"

namespace systola::runtime {
namespace {

constexpr int64_t kMostTopologyBytes = 16 << 20;

template <class Port>
std::vector<ValueInfo> declarations_of(const std::vector<Port>& ports) {
  std::vector<ValueInfo> declared;
  for (const Port& port : ports) {
    const auto length = graph::LengthOutput::named(port.name);
    if (!graph::is_length_output(port.name) && !graph::is_state_input(port.name) &&
        !graph::is_next_state(port.name))
      declared.push_back(onnx_import::ValueInfo::of(port.name, port.type));
    for (ValueInfo& cut : declared) {
      if (length && cut.name == length->output && std::cmp_less(length->axis, cut.dims->size()))
        cut.dims->at(length->axis) = {};
    }
  }
  return declared;
}

const loops::Plan& plan_of(const Source& source) {
  const auto* cpu = std::get_if<CpuProgram>(&source.contents);
  return cpu != nullptr ? cpu->code.plan : std::get<GpuProgram>(source.contents).code.plan;
}

Source topology_source(std::string_view text, const std::string& name) {
  scalesim::Topology topology = scalesim::parse_topology(text, name);
  return {name, scalesim::model_of(topology.layers, name), true, std::move(topology.notices),
          std::move(topology.sparse_layer)};
}

}  // namespace

Source Source::load(const std::filesystem::path& file) {
  if (file.native().starts_with("hf://")) {
    refuse("{}: only the Python package fetches such a model; download it, and give its path",
           file.string());
  }
  if (isa::is_program_file(file)) return {file, load_staged(file)};
  if (is_cpu_program_file(file)) return {file, load_cpu_program(file)};
  if (is_gpu_program_file(file)) return {file, load_gpu_program(file)};
  if (scalesim::is_topology(file))
    return topology_source(read_checked(file, kMostTopologyBytes, require_text), file);
  return {file, onnx_import::OnnxModel::load(file)};
}

Source Source::parse(std::string_view bytes, const std::string& name) {
  if (isa::is_program(bytes)) return {name, parse_staged(bytes, name)};
  if (is_cpu_program(bytes)) return {name, within(name, [&] { return parse_cpu_program(bytes); })};
  if (is_gpu_program(bytes)) return {name, within(name, [&] { return parse_gpu_program(bytes); })};
  if (scalesim::is_topology(name)) return topology_source(bytes, name);
  return {name, onnx_import::OnnxModel::parse(bytes, name)};
}

DeviceKind Source::device() const {
  if (const auto* gpu = std::get_if<GpuProgram>(&contents))
    return gpu->code.target.dialect == gpu::Dialect::opencl ? DeviceKind::opencl : DeviceKind::gpu;
  return std::holds_alternative<CpuProgram>(contents) ? DeviceKind::cpu : DeviceKind::systemc;
}

std::vector<ValueInfo> Source::inputs() const {
  if (model() != nullptr) return model()->inputs();
  const auto* npu = std::get_if<StagedProgram>(&contents);
  return npu != nullptr ? declarations_of(npu->whole.inputs)
                        : declarations_of(plan_of(*this).inputs);
}

const InputValues& Source::settings() const {
  static const InputValues kNone;
  if (model() != nullptr) return kNone;
  const auto* npu = std::get_if<StagedProgram>(&contents);
  return npu != nullptr ? npu->whole.settings : plan_of(*this).settings;
}

std::string_view Source::origin() const {
  const auto* npu = std::get_if<StagedProgram>(&contents);
  return npu != nullptr ? npu->whole.origin : plan_of(*this).origin;
}

void Source::repeat_caveats(const Notify& notify) const {
  if (origin().empty()) return;
  for (const std::string& text : within(name, [&] { return parse_origin(origin()).caveats; }))
    notify(fmt::format("when {} was compiled: {}", name, text));
}

std::vector<ValueInfo> Source::outputs() const {
  if (model() != nullptr) return model()->outputs();
  const auto* npu = std::get_if<StagedProgram>(&contents);
  return npu != nullptr ? declarations_of(npu->whole.outputs)
                        : declarations_of(plan_of(*this).outputs);
}

}  // namespace systola::runtime
