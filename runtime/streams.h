// Streams whose state passes through the host: on any device but an NPU that runs the whole model.
#pragma once

#include "runtime/backend.h"

namespace systola::runtime {

// The model's ports without those that `states` names.
std::vector<ValueInfo> without_states(std::vector<ValueInfo> ports,
                                      const std::map<std::string, std::string>& states);
// The inputs that a run is given.
std::vector<InputSpec> without_states(std::vector<InputSpec> inputs);
bool is_stream(const Backend& backend);

// A device with the outline's ports, as one without those of its state. Safe from any thread.
std::unique_ptr<Device> keeping_state(std::unique_ptr<Device> device, const Outline& outline,
                                      bool timing_only);

// Takes the samples as consecutive frames, and adds to each the state that the graph then has.
void add_states(const graph::Graph& graph, std::vector<Sample>& frames);

}  // namespace systola::runtime
