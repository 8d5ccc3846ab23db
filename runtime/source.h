// An ONNX model, a SCALE-Sim topology or a compiled program, read into memory. Copies share its
// weights.
#pragma once

#include <filesystem>
#include <variant>

#include "compiler/scalesim/topology.h"
#include "runtime/cpu/program_file.h"
#include "runtime/device.h"
#include "runtime/gpu/program_file.h"
#include "runtime/inputs/input_files.h"
#include "runtime/stages/stages.h"

namespace systola::runtime {

struct Source {
  std::string name;  // for messages
  std::variant<onnx_import::OnnxModel, StagedProgram, CpuProgram, GpuProgram> contents;
  bool is_topology = false;
  std::vector<std::string> notices;    // for the user: how a topology was read
  scalesim::SparseLayer sparse_layer;  // as a topology has it

  static Source load(const std::filesystem::path& file);
  static Source parse(std::string_view bytes, const std::string& name);

  // Null for a program.
  const onnx_import::OnnxModel* model() const {
    return std::get_if<onnx_import::OnnxModel>(&contents);
  }
  // The one that runs it unless another is named.
  DeviceKind device() const;
  std::vector<ValueInfo> inputs() const;
  // Of a program. A run may give them again.
  const InputValues& settings() const;
  std::vector<ValueInfo> outputs() const;
  // Of a program: what it records of its compile, which may be nothing, and the warnings in that.
  std::string_view origin() const;
  void repeat_caveats(const Notify& notify) const;
};

}  // namespace systola::runtime
