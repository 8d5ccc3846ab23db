#include "runtime/streams.h"

#include <algorithm>
#include <mutex>

#include "compiler/graph/state_ports.h"

namespace systola::runtime {
namespace {

bool is_state(const InputSpec& input) {
  return graph::is_state_input(input.name);
}

class StreamDevice : public Device {
 public:
  StreamDevice(std::unique_ptr<Device> device, Outline outline)
      : device_(std::move(device)), outline_(std::move(outline)), state_(zeros()) {}

  Inference run(std::span<const Tensor> inputs, const Progress& progress) override {
    const std::lock_guard lock(mutex_);
    Sample all(inputs.begin(), inputs.end());
    all.insert(all.end(), state_.begin(), state_.end());
    Inference inference = device_->run(all, progress);
    const std::vector<std::string>& names = outline_.output_names;
    const std::vector<Tensor> outputs = std::exchange(inference.outputs, {});
    for (size_t s = 0; s < state_.size(); ++s) {
      const std::string& name = outline_.inputs.at(inputs.size() + s).name;
      const auto next = std::ranges::find(names, graph::next_state_name(name));
      if (next == names.end() || outputs[next - names.begin()].type() != state_[s].type())
        refuse("no output is the next {}", name);
      state_[s] = outputs[next - names.begin()];
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!graph::is_next_state(names[i])) inference.outputs.push_back(outputs[i]);
    }
    return inference;
  }

  void reset() override {
    const std::lock_guard lock(mutex_);
    state_ = zeros();
  }

  Tensor state(const std::string& name, const TensorType& /*type*/) const override {
    return state_[place_of(name)];
  }
  void set_state(const std::string& name, const Tensor& value) override {
    state_[place_of(name)] = value;
  }
  Sample whole_state() const { return state_; }

 private:
  size_t place_of(const std::string& name) const {
    const auto inputs = std::span(outline_.inputs).last(state_.size());
    return std::ranges::find(inputs, name, &InputSpec::name) - inputs.begin();
  }

  Sample zeros() const {
    Sample all;
    for (const InputSpec& input : outline_.inputs) {
      if (is_state(input)) all.emplace_back(input.type.dtype, input.type.shape);
    }
    return all;
  }

  std::unique_ptr<Device> device_;
  Outline outline_;
  Sample state_;
  std::mutex mutex_;
};

}  // namespace

std::vector<ValueInfo> without_states(std::vector<ValueInfo> ports,
                                      const std::map<std::string, std::string>& states) {
  for (const auto& state : states) {
    std::erase_if(ports, [&](const ValueInfo& port) {
      return port.name == state.first || port.name == state.second;
    });
  }
  return ports;
}

std::vector<InputSpec> without_states(std::vector<InputSpec> inputs) {
  std::erase_if(inputs, is_state);
  return inputs;
}

bool is_stream(const Backend& backend) {
  const isa::Program* program = backend.stored_program();
  return std::ranges::any_of(backend.outline().inputs, is_state) ||
         (program != nullptr && !program->state.empty());
}

std::unique_ptr<Device> keeping_state(std::unique_ptr<Device> device, const Outline& outline,
                                      bool timing_only) {
  if (timing_only || std::ranges::none_of(outline.inputs, is_state)) return device;
  return std::make_unique<StreamDevice>(std::move(device), outline);
}

void add_states(const graph::Graph& graph, std::vector<Sample>& frames) {
  StreamDevice stream(open_reference(graph), outline_of(graph));
  for (Sample& frame : frames) {
    const Sample state = stream.whole_state();
    stream.run(frame, {});
    frame.insert(frame.end(), state.begin(), state.end());
  }
}

}  // namespace systola::runtime
