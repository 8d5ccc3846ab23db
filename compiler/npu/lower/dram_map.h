// Addresses in DRAM: planned arenas for activations, then constants and state, then code.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/npu/kernel.h"

namespace systola::npu {

class DramMap {
 public:
  // `linked` has the program's earlier entry points, whose constants and state this one shares.
  DramMap(const isa::Config& config, std::vector<Buffer> buffers,
          const isa::Program* linked = nullptr);

  // A constant takes space only once its address is asked for.
  int64_t address(int buffer);
  const std::optional<LazyTensor>& constant(int buffer) const { return buffers_[buffer].constant; }
  const Buffer& buffer(int buffer) const { return buffers_[buffer]; }
  // The parts of a layer get the same buffer for the same step.
  int add_packed(std::string name, int source, const isa::PackingStep& step);

  int64_t end() const { return end_; }
  const std::vector<isa::Segment>& segments() const { return segments_; }
  const std::vector<isa::StateRegion>& state() const { return state_; }
  // Of the segments that one of the graph's numbers fills.
  const std::vector<isa::Relocation>& relocations() const { return relocations_; }
  // A line for each buffer that has a place.
  std::string text() const;

 private:
  struct Packing {
    isa::PackingStep step;
    int buffer = 0;
  };

  int64_t reserve(int64_t size_bytes);
  void place_state();

  int64_t alignment_bytes_;
  std::vector<Buffer> buffers_;
  std::vector<std::optional<int64_t>> addresses_;
  std::vector<isa::Segment> segments_;
  std::multimap<std::string, size_t> shared_;  // the segments of `linked`, by their sources
  std::multimap<int, Packing> packings_;       // by their sources
  std::vector<isa::StateRegion> state_;
  std::vector<isa::Relocation> relocations_;
  int64_t end_ = 0;
};

}  // namespace systola::npu
