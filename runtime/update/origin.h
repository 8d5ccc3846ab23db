// What a compile decided that new weights must keep, and what they must agree with.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/quantize/scales/calibrate.h"
#include "core/tuning.h"
#include "isa/program/program.h"
#include "runtime/update/probe.h"

namespace systola::runtime {

struct ImportOptions {
  std::map<std::string, Dims> shapes;
  std::map<std::string, int64_t> dims;
  std::vector<std::string> fetch;
  bool random_weights = false;
  bool int4_weights = false;
  std::map<std::string, std::string> states;  // the output that each such input is fed from
};

// A hash of each node, but for its weights and scales, and then one of the ports.
using Signature = std::vector<uint32_t>;

struct Origin {
  // Of one NPU program or stage.
  struct Linkage {
    std::vector<float> numbers;
    std::vector<isa::Relocation> relocations;
  };

  ImportOptions import;  // with the sizes that the inputs settled
  int64_t context = 0;   // of a decoder
  std::optional<double> max_error;
  std::map<std::string, std::string> tensors;  // the type of each that the file stores
  // Of the graphs as they were imported, as they were calibrated, and as the NPU runs them.
  std::vector<Signature> graphs;
  // By block. Nothing for one that no sample reached.
  std::vector<std::optional<quantize::Calibrated>> calibrations;
  Probe probe;  // of a stored program without blocks
  std::vector<Linkage> linkages;
  std::vector<std::string> caveats;  // why its values may mislead, which each run repeats

  // Of the CPU and the GPU: the fingerprint of the loops that the code was generated from.
  uint64_t code = 0;
  tuning::Choices schedules;
  std::array<bool, 4> cpu_products{};  // the flags of `cpu::Target`
};

std::string origin_bytes(const Origin& origin);
Origin parse_origin(std::string_view bytes);

}  // namespace systola::runtime
